// Package store connects the command to ZooKeeper, Redis or etcd, as its flags say.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/lease"
)

// ErrDenied means that credentials or certificates were refused, by either side, or fall short.
var ErrDenied = errors.New("not permitted")

// A Kind is a type of store.
type Kind string

// The kinds, by the names that users know.
const (
	ZooKeeper Kind = "ZooKeeper"
	Redis     Kind = "Redis"
	Etcd      Kind = "etcd"
)

// Settings are the flags that say where and how to connect.
type Settings struct {
	Server         string
	SessionTimeout time.Duration
	RestartWait    *time.Duration // for Redis; nil for the default

	TLS                                bool
	CAFile, CertFile, KeyFile, TLSName string
	User, Password, PasswordFile, ACL  string
	SASL                               bool
}

// A Store grants exclusive locks.
type Store interface {
	Mutex(name string) lease.Locker
	// Timeout is the session timeout or expiry in force.
	Timeout() time.Duration
	Close()
}

// A Config is settings that have been checked, and the files they name.
type Config struct {
	Kind Kind

	credentials
	timeout     time.Duration
	restartWait *time.Duration
	servers     string             // for ZooKeeper, in the clean form, which is safe to show
	options     []framework.Option // for ZooKeeper
	endpoints   []*url.URL         // for the others, each with a port
}

// Check finds all that is wrong with the settings short of connecting. Its errors quote no secret.
func (s Settings) Check() (c *Config, err error) {
	c = &Config{Kind: ZooKeeper, timeout: s.SessionTimeout, restartWait: s.RestartWait}
	if c.timeout < 100*time.Millisecond || c.timeout > 24*time.Hour {
		return nil, fmt.Errorf("--session-timeout %v is not between 100ms and 24h", c.timeout)
	}
	scheme := schemeOf(s.Server)
	switch scheme {
	case "redis", "rediss":
		c.Kind = Redis
		c.endpoints, err = parseEndpoints(s.Server, scheme, "6379")
	case "etcd":
		c.Kind = Etcd
		c.endpoints, err = parseEndpoints(s.Server, scheme, "2379")
	}
	if err != nil {
		return nil, err
	}
	if c.credentials, err = s.credentials(); err != nil {
		return nil, err
	}
	switch {
	case c.Kind == ZooKeeper:
		return c, c.checkZooKeeper(s)
	case s.SASL:
		return nil, c.Refuse("--sasl")
	case s.ACL != "":
		return nil, c.Refuse("--acl")
	case c.Kind == Redis:
		return c, c.checkRedis()
	}
	return c, c.checkEtcd()
}

// Refuse returns an error unless the store is ZooKeeper, which alone has the feature.
func (c *Config) Refuse(feature string) error {
	if c.Kind == ZooKeeper {
		return nil
	}
	return fmt.Errorf("%s needs ZooKeeper: on %s there is only the exclusive lock", feature, c.Kind)
}

// Path returns the clean form of a lock's path or name.
func (c *Config) Path(text string) (string, error) {
	if c.Kind != ZooKeeper {
		path := strings.TrimRight(strings.TrimSpace(text), "/")
		if path == "" {
			return "", errors.New("the lock's name is empty")
		}
		return path, nil
	}
	// A server's address in the path's place is not quoted, since it may hold a password.
	if !strings.HasPrefix(strings.TrimSpace(text), "/") && strings.ContainsAny(text, ":@=") {
		return "", errors.New("the path must start with /; give servers by --server or DOCENT_SERVER")
	}
	path, err := proto.CleanPath(text)
	if strings.HasSuffix(path, " ") {
		path += "/" // This is how the recipes tell a name that ends in a space from a slip.
	}
	if err = cmp.Or(err, proto.CheckShared(text)); err != nil {
		return "", fmt.Errorf("path %q: %w", text, err)
	}
	return path, nil
}

// Open connects. It keeps trying until ctx ends, and then the error matches
// [lease.ErrUnavailable]; a refusal ends it at once.
func (c *Config) Open(ctx context.Context) (Store, error) {
	switch c.Kind {
	case Redis:
		return c.openRedis(ctx)
	case Etcd:
		return c.openEtcd(ctx)
	}
	return c.openZooKeeper(ctx)
}
