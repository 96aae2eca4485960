package framework

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

// A Node is a znode as it stood at one moment. Stat is nil if it did not exist.
type Node struct {
	Data []byte
	Stat *Stat
}

// Watch yields a node as it is now and again whenever it has been created, written
// or deleted. It reads again after every reconnect, also into a new session, so it
// always reaches the latest state, though it may skip some on the way.
//
// The sequence ends with an error: the context's, [ErrClosed], or a permanent one
// such as zk.ErrNoAuth.
func (c *Client) Watch(ctx context.Context, path string) iter.Seq2[Node, error] {
	return watch(ctx, c, proto.Get, path,
		func(r *session.Reply) Node { return Node{r.Data, r.Stat} },
		func(s *Stat) int64 { return s.Mzxid })
}

// WatchChildren is like [Client.Watch] for the sorted names of a node's children. A
// missing node has none.
func (c *Client) WatchChildren(ctx context.Context, path string) iter.Seq2[[]string, error] {
	return watch(ctx, c, proto.Children, path,
		func(r *session.Reply) []string {
			names := session.WithoutPin(r.Children)
			slices.Sort(names)
			return names
		},
		func(s *Stat) int64 { return s.Pzxid })
}

// watch yields value for each reading whose changed zxid differs from the last.
func watch[T any](ctx context.Context, c *Client, kind proto.Kind, path string,
	value func(*session.Reply) T, changed func(*Stat) int64,
) iter.Seq2[T, error] {
	const unread, missing = -2, -1
	return func(yield func(T, error) bool) {
		full, err := c.scope().Resolve(path)
		if err == nil {
			last := int64(unread)
			err = c.pool().Follow(ctx, func(s *session.Session, w *session.Watcher) error {
				r, now := s.ReadWatched(ctx, kind, full, w), int64(missing)
				if r.Err == nil {
					now = changed(r.Stat)
				} else if !errors.Is(r.Err, zk.ErrNoNode) {
					return r.Err
				}
				if now == last {
					return nil
				}
				last = now
				if r.Data, r.Err = c.scope().Decode(r.Data); r.Err == nil && !yield(value(r), nil) {
					return session.ErrStop
				}
				return r.Err
			})
		}
		if err != nil {
			var none T
			yield(none, opError("watch", path, err))
		}
	}
}
