// Package framework is a ZooKeeper client that manages its own sessions: it
// reconnects, retries without repeating a write, opens a new session after a loss,
// and reports each change of state. Docent's recipes are built on it.
//
// Every operation takes a context and belongs to the session in use when it began.
// If that session is lost, the operation fails with [ErrSessionLost] instead of
// running in the next one. Errors are of type [*Error] and match go-zookeeper's,
// such as zk.ErrNoNode, with [errors.Is].
package framework

import (
	"context"
	"fmt"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/session"
)

type (
	// ACL is go-zookeeper's entry of an access control list.
	ACL = zk.ACL
	// Stat is go-zookeeper's metadata of a node.
	Stat = zk.Stat
)

// A Client is a connection to one ZooKeeper ensemble. It is safe for concurrent
// use, and one is enough for a process.
type Client struct{ holder }

// holder is an alias, so that the field which embeds it is not exported.
type holder = session.Holder

func newClient(scope *session.Scope) *Client { return &Client{session.NewHolder(scope)} }

func (c *Client) scope() *session.Scope { return session.ScopeOf(c) }
func (c *Client) pool() *session.Pool   { return c.scope().Pool() }

// New returns a client that connects in the background, so a service can start
// while ZooKeeper is down.
//
// servers is a list such as "zk1:2181,zk2:2181/app". The port defaults to 2181, and
// a path at the end is a chroot: all of the client's paths are below it.
func New(servers string, opts ...Option) (*Client, error) {
	config, err := configure(opts)
	if err != nil {
		return nil, fmt.Errorf("docent: %w", err)
	}
	var chroot string
	if config.Servers, chroot, err = session.ParseServers(servers); err != nil {
		return nil, fmt.Errorf("docent: %w", err)
	}
	return newClient(session.NewScope(session.NewPool(config.Config), chroot, config.acl, config.policy)), nil
}

// Connect is [New] and then [Client.Await]. ctx bounds only the wait.
func Connect(ctx context.Context, servers string, opts ...Option) (*Client, error) {
	c, err := New(servers, opts...)
	if err != nil {
		return nil, err
	}
	if err := c.Await(ctx); err != nil {
		c.pool().Close()
		return nil, err
	}
	return c, nil
}

// Await waits until the client is connected. If ctx ends first, the error matches
// both the context's and lease.ErrUnavailable, and gives the cause for each server.
// Rejected credentials or certificates end the wait at once, with zk.ErrAuthFailed.
func (c *Client) Await(ctx context.Context) error {
	err := c.pool().Follow(ctx, func(*session.Session, *session.Watcher) error { return session.ErrStop })
	if err != nil {
		return fmt.Errorf("docent: connect: %w", err)
	}
	return nil
}

// Close ends every lease and then closes the session, which removes its ephemeral
// nodes. It also removes the parents that it made, if they are empty and unwritten. It
// waits for the client's goroutines, and at most a second for a server; if none answers,
// ephemeral nodes go when the session times out, and parents stay. The error is always nil.
func (c *Client) Close() error {
	c.pool().Close()
	return nil
}

// Namespace returns a view of the client whose paths are all below path. The
// namespace is created with its first node, and removed like those of [Parents]. A view
// shares its client's session, so closing either closes both.
func (c *Client) Namespace(path string) (*Client, error) {
	sub, err := c.scope().Sub(path)
	if err != nil {
		return nil, opError("namespace", path, err)
	}
	return newClient(sub), nil
}

// Compressed returns a view of the client that stores data as gzip, as Curator's
// compressed() does, up to 64 MiB before compression. Reading a node that holds anything
// else is an error. Locks and elections keep their own data plain.
func (c *Client) Compressed() *Client { return newClient(c.scope().Compressed()) }

// SessionID returns the id of the session in use, or 0 until it has connected.
func (c *Client) SessionID() int64 {
	s, _ := c.pool().Session()
	return s.ID()
}

// SessionTimeout returns the timeout that the server granted, which may differ from
// the one asked for. Until the session has connected, it is the one asked for.
func (c *Client) SessionTimeout() time.Duration {
	s, _ := c.pool().Session()
	return s.Timeout()
}
