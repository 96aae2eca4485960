// Package store connects the command to ZooKeeper, Redis or etcd, as its flags say.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/wire"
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
	timeout   time.Duration
	servers   string             // for ZooKeeper
	options   []framework.Option // likewise
	endpoints []*url.URL         // for the others, each with a port
}

// Check finds all that is wrong with the settings short of connecting. Its errors quote no secret.
func (s Settings) Check() (c *Config, err error) {
	c = &Config{Kind: ZooKeeper, timeout: s.SessionTimeout, servers: s.Server}
	if c.timeout < 100*time.Millisecond || c.timeout > 24*time.Hour {
		return nil, fmt.Errorf("--session-timeout %v is not between 100ms and 24h", c.timeout)
	}
	if strings.Contains(s.Server, "?") {
		return nil, errors.New("the server's address takes no parameters; in a password, write ? as %3F")
	}
	scheme, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(s.Server)), "://")
	switch {
	case !strings.Contains(s.Server, "://"):
	case scheme == "redis" || scheme == "rediss":
		c.Kind = Redis
		c.endpoints, err = parseEndpoints(s.Server, scheme, "6379")
	case scheme == "etcd":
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
	path, err := wire.CleanPath(text)
	if strings.HasSuffix(path, " ") {
		path += "/" // This is how the recipes tell a name that ends in a space from a slip.
	}
	if err = cmp.Or(err, wire.CheckShared(text)); err != nil {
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

// parseEndpoints reads a list of URLs, of which only the first needs its scheme.
func parseEndpoints(list, scheme, port string) (endpoints []*url.URL, err error) {
	for i, item := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		if !strings.Contains(item, "://") {
			item = scheme + "://" + item
		}
		u, err := url.Parse(item)
		// What follows an unescaped / or # of a password must not be taken for an address, nor shown.
		if err != nil || u.Hostname() == "" || u.Fragment != "" || strings.Contains(u.Path, "@") {
			hint := ""
			if strings.Contains(list, "@") {
				hint = "; in a password, write all but letters and digits as %XX"
			}
			return nil, fmt.Errorf("server %d is not of the form %s://host:port%s", i+1, scheme, hint)
		}
		if family := strings.NewReplacer("rediss", "redis"); family.Replace(u.Scheme) != family.Replace(scheme) {
			return nil, fmt.Errorf("server %d is not a %s:// server, as the first is", i+1, scheme)
		}
		given := u.Port()
		if given == "" {
			given = port
		}
		number, err := strconv.ParseUint(given, 10, 16)
		if err != nil || number == 0 {
			return nil, fmt.Errorf("server %d has no valid port", i+1)
		}
		u.Host = net.JoinHostPort(strings.ToLower(u.Hostname()), strconv.FormatUint(number, 10))
		u.Path = strings.TrimRight(u.Path, "/")
		endpoints = append(endpoints, u)
	}
	return endpoints, nil
}
