package framework

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/framework/sasl"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/retry"
)

// An Option configures a [Client].
type Option func(*config)

type config struct {
	session.Config
	acl    func(string) []ACL
	policy retry.Policy
}

func configure(opts []Option) (*config, error) {
	c := &config{
		Config: session.Config{SessionTimeout: 15 * time.Second, MaxRequest: 1<<20 - 1},
		policy: retry.Exponential(5*time.Millisecond, time.Second, 5),
	}
	for _, opt := range opts {
		opt(c)
	}
	if c.acl == nil && c.logsIn() {
		WithACL(zk.AuthACL(zk.PermAll)...)(c)
	}
	switch {
	case c.SessionTimeout < 100*time.Millisecond || c.SessionTimeout > 24*time.Hour:
		return nil, fmt.Errorf("session timeout %v is not between 100ms and 24h", c.SessionTimeout)
	case c.MaxRequest < 1<<10 || c.MaxRequest > 1<<28:
		return nil, fmt.Errorf("maximum request size %d is not between 1 KiB and 256 MiB", c.MaxRequest)
	case c.policy == nil:
		return nil, errors.New("the retry policy is nil")
	}
	return c, nil
}

// logsIn reports whether the server is sure to know the client by an identity. Other
// schemes, such as "ip", may give none, and then it would refuse to create a private node.
func (c *config) logsIn() bool {
	return c.SASL != nil || slices.ContainsFunc(c.Credentials, func(c session.Credential) bool { return c.Scheme == "digest" })
}

// WithSessionTimeout sets the timeout to ask for; the default is 15 s. It is how
// long a dead holder blocks others, and three times the outage that a lease is sure
// to survive. Servers keep it within their own bounds, by default 4 s to 40 s.
func WithSessionTimeout(timeout time.Duration) Option {
	return func(c *config) { c.SessionTimeout = timeout }
}

// WithRetryPolicy sets how often an operation is tried again after its connection
// broke. Each attempt waits up to the session timeout for a connection. The default
// is five retries with exponential backoff from 5 ms. Recipes that wait are bounded
// by their context alone.
func WithRetryPolicy(policy retry.Policy) Option {
	return func(c *config) { c.policy = policy }
}

// WithDigestAuth presents a user name and password on every connection. New nodes are
// then private to that identity; see [WithACL].
func WithDigestAuth(user, password string) Option {
	return WithAuth("digest", []byte(user+":"+password))
}

// WithAuth presents a credential of any scheme on every connection. It may be given
// more than once. The scheme "digest" makes new nodes private, as [WithDigestAuth] does.
func WithAuth(scheme string, secret []byte) Option {
	credential := session.Credential{Scheme: scheme, Secret: slices.Clone(secret)}
	return func(c *config) { c.Credentials = append(c.Credentials, credential) }
}

// WithSASL authenticates every connection by a mechanism such as [sasl.DigestMD5].
// New nodes are then private to that identity; see [WithACL].
func WithSASL(mechanism sasl.Mechanism) Option {
	return func(c *config) { c.SASL = mechanism.Authenticate }
}

// WithFixedServers keeps the client to the servers that it was given. By default it also
// uses those that a reconfiguration adds to the ensemble, once it has reached them.
func WithFixedServers() Option { return func(c *config) { c.Fixed = true } }

// WithACL sets the ACL of every node that the client creates, parents included.
// With no entries it selects the default, which gives all rights to the client's own
// identity if it has a digest or SASL login, and otherwise to anyone.
func WithACL(acl ...ACL) Option {
	if len(acl) == 0 {
		return WithACLFunc(nil)
	}
	acl = slices.Clone(acl)
	return WithACLFunc(func(string) []ACL { return acl })
}

// WithACLFunc chooses the ACL of each new node, parents included, by its path. The
// path has the namespace but not the chroot, nor a sequence number. An empty result
// gives anyone all rights, even with a login. The function must not block or use the client.
func WithACLFunc(acl func(path string) []ACL) Option {
	return func(c *config) { c.acl = acl }
}

// WithDialer replaces the TCP dialer. dial is given each server as written, with its
// name unresolved, and must return when ctx ends. It may be called again while it is still at work.
func WithDialer(dial func(ctx context.Context, network, address string) (net.Conn, error)) Option {
	return func(c *config) { c.Dial = dial }
}

// WithTLS connects over TLS. Unless tlsConfig names a server, each one's certificate
// must match its name in the connect string. A nil tlsConfig trusts the system's roots.
func WithTLS(tlsConfig *tls.Config) Option {
	return func(c *config) {
		if c.TLS = tlsConfig.Clone(); c.TLS == nil {
			c.TLS = new(tls.Config)
		}
	}
}

// WithLogger logs connections, disconnections and losses. The default is silence.
func WithLogger(logger *slog.Logger) Option {
	return func(c *config) { c.Log = logger }
}

// WithMaxRequestSize sets the size above which a request is refused unsent. It must
// not exceed the servers' jute.maxbuffer, whose default of 1,048,575 it shares.
//
// It is also how many bytes the paths of a session's ephemeral nodes may take in all,
// except that this limit is never under 80 KiB.
func WithMaxRequestSize(bytes int) Option {
	return func(c *config) { c.MaxRequest = bytes }
}
