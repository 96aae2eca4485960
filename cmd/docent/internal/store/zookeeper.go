package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/framework/sasl"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/mutex"
)

// An Ensemble is the [Store] of kind ZooKeeper.
type Ensemble struct{ Client *framework.Client }

// Mutex returns the mutex at path.
func (e Ensemble) Mutex(path string) lease.Locker { return mutex.New(e.Client, path) }

// Timeout returns the session timeout that the server granted.
func (e Ensemble) Timeout() time.Duration { return e.Client.SessionTimeout() }

// Close ends the session.
func (e Ensemble) Close() { _ = e.Client.Close() }

func (c *Config) openZooKeeper(ctx context.Context) (Store, error) {
	client, err := framework.Connect(ctx, c.servers, c.options...)
	switch {
	case err == nil:
		return Ensemble{client}, nil
	case zooKeeperDenied(err):
		return nil, fmt.Errorf("%w: %w", ErrDenied, err)
	}
	return nil, fmt.Errorf("%w: %s: %w", lease.ErrUnavailable, c.servers, err)
}

func (c *Config) checkZooKeeper(s Settings) error {
	if strings.Contains(s.Server, "@") {
		return errors.New("a ZooKeeper address takes no credentials; use --user, and " + PasswordAdvice)
	}
	servers, chroot, err := session.ParseServers(s.Server)
	if err != nil {
		return err
	}
	c.servers = strings.Join(servers, ",") + chroot
	if err := paired(c.user, c.password); err != nil {
		return err
	}
	c.options = []framework.Option{framework.WithSessionTimeout(c.timeout)}
	switch {
	case s.SASL && c.user == "":
		return errors.New("--sasl needs --user and a password")
	case s.SASL:
		c.options = append(c.options, framework.WithSASL(sasl.DigestMD5(c.user, c.password)))
	case c.user != "":
		c.options = append(c.options, framework.WithDigestAuth(c.user, c.password))
	}
	if c.tls != nil {
		c.options = append(c.options, framework.WithTLS(c.tls))
	}
	certified := c.tls != nil && len(c.tls.Certificates) > 0
	acl, err := parseACL(s.ACL, certified || c.user != "")
	// The client makes nodes private to a login by itself. The command does so for a certificate too.
	if len(acl) == 0 && certified {
		acl = zk.AuthACL(zk.PermAll)
	}
	c.options = append(c.options, framework.WithACL(acl...))
	return err
}

// parseACL reads --acl: entries separated by semicolons, since an X.509 name has commas.
// No entries leave the choice to the client.
func parseACL(text string, identified bool) (acl []framework.ACL, err error) {
	text = strings.Trim(text, "; ")
	if text == "" {
		return nil, nil
	}
	for entry := range strings.SplitSeq(text, ";") {
		entry = strings.TrimSpace(entry)
		switch word := strings.ToLower(entry); {
		case word == "open":
			acl = append(acl, zk.WorldACL(zk.PermAll)...)
		case (word == "private" || word == "readable") && !identified:
			return nil, fmt.Errorf("--acl %s needs --user or --tls-cert", word)
		case word == "private":
			acl = append(acl, zk.AuthACL(zk.PermAll)...)
		case word == "readable":
			acl = append(acl, zk.AuthACL(zk.PermAll)[0], zk.WorldACL(zk.PermRead)[0])
		default:
			one, ok := parseEntry(entry)
			if !ok {
				return nil, errors.New("--acl takes private, readable, open or scheme:id:rights, with rights from cdrwa")
			}
			acl = append(acl, one)
		}
	}
	return acl, nil
}

func parseEntry(entry string) (acl framework.ACL, ok bool) {
	first, last := strings.Index(entry, ":"), strings.LastIndex(entry, ":")
	if first <= 0 || first == last {
		return acl, false
	}
	acl.Scheme, acl.ID = strings.ToLower(entry[:first]), entry[first+1:last]
	for _, right := range strings.ToLower(entry[last+1:]) {
		bit := strings.IndexRune("rwcda", right) // In the order of zk.PermRead and its kin.
		if bit < 0 {
			return acl, false
		}
		acl.Perms |= 1 << bit
	}
	return acl, acl.Perms != 0
}

func zooKeeperDenied(err error) bool {
	return errors.Is(err, zk.ErrNoAuth) || errors.Is(err, zk.ErrAuthFailed) || errors.Is(err, zk.ErrInvalidACL)
}
