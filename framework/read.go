package framework

import (
	"context"
	"errors"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

// Get returns a node's data.
func (c *Client) Get(ctx context.Context, path string) ([]byte, *Stat, error) {
	r, err := c.read(ctx, "get", proto.Get, path)
	return r.Data, r.Stat, err
}

// Exists reports whether a node exists, and if so returns its Stat.
func (c *Client) Exists(ctx context.Context, path string) (bool, *Stat, error) {
	r, err := c.read(ctx, "exists", proto.Exists, path)
	if errors.Is(err, zk.ErrNoNode) {
		return false, nil, nil
	}
	return err == nil, r.Stat, err
}

// Children returns the names of a node's children, in no particular order. The root
// of a namespace that has not been created yet has none. The child by which Docent keeps
// a value on a container is left out, though the Stat counts it.
func (c *Client) Children(ctx context.Context, path string) ([]string, *Stat, error) {
	r, err := c.read(ctx, "children", proto.Children, path)
	if errors.Is(err, zk.ErrNoNode) {
		if clean, _ := proto.CleanPath(path); clean == "/" {
			return nil, new(Stat), nil
		}
	}
	return session.WithoutPin(r.Children), r.Stat, err
}

// GetACL returns a node's ACL.
func (c *Client) GetACL(ctx context.Context, path string) ([]ACL, *Stat, error) {
	r, err := c.read(ctx, "get ACL", proto.GetACL, path)
	return r.ACL, r.Stat, err
}

// Sync makes the client's server catch up with the leader, so that later reads see
// what other clients had written before.
func (c *Client) Sync(ctx context.Context, path string) error {
	_, err := c.read(ctx, "sync", proto.Sync, path)
	return err
}

// read never returns a nil reply.
func (c *Client) read(ctx context.Context, name string, kind proto.Kind, path string) (r *session.Reply, err error) {
	full, err := c.scope().Resolve(path)
	if err == nil {
		err = c.scope().Retry(ctx, name, path, func(s *session.Session) error {
			r = s.Ask(ctx, kind, full)
			return r.Err
		})
	}
	if err == nil {
		r.Data, err = c.scope().Decode(r.Data)
	}
	if err != nil {
		return new(session.Reply), opError(name, path, err)
	}
	return r, nil
}
