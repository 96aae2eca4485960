package queue

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/recipes/internal/znode"
)

// settleLater settles nodes in the background, for as long as the session lasts.
func (c *claim) settleLater(nodes []*node) <-chan error {
	done := make(chan error, 1)
	c.q.dir.Go(func(ctx context.Context) { done <- c.settle(ctx, nodes) })
	return done
}

// settleNow is settleLater, with a wait that ctx bounds.
func (c *claim) settleNow(ctx context.Context, nodes []*node) error {
	return await(ctx, c.settleLater(nodes))
}

// putBack returns an item that was removed before delivery. This is its only copy, so it
// is put in the background, and does not wait for room that only its consumer could make.
func (q *Consumer) putBack(ctx context.Context, stem string, payloads [][]byte) error {
	op, err := q.add(stem, payloads...)
	if err != nil {
		return err
	}
	done := make(chan error, 1)
	q.dir.Go(func(ctx context.Context) {
		done <- q.dir.Run(ctx, func(s *session.Session) error { return q.commitPut(ctx, s, []proto.Op{op}) })
	})
	return await(ctx, done)
}

func await(ctx context.Context, background <-chan error) error {
	select {
	case err := <-background:
		return err
	case <-ctx.Done():
		return fmt.Errorf("%w, and being finished in the background: %w", framework.ErrOutcomeUnknown, ctx.Err())
	}
}

// settle stores what has been done with nodes, and unlocks them.
func (c *claim) settle(ctx context.Context, nodes []*node) (err error) {
	var changed, untouched []*node
	for _, n := range nodes {
		if n.changed || n.requeue {
			changed = append(changed, n)
		} else {
			untouched = append(untouched, n)
		}
	}
	if err = c.commit(ctx, changed); err != nil && len(changed) == 1 {
		untouched = append(untouched, changed...)
	} else if err != nil { // One node must not spoil it for the rest.
		err = nil
		for _, n := range changed {
			if failed := c.commit(ctx, []*node{n}); failed != nil {
				if untouched = append(untouched, n); err == nil || errors.Is(err, ErrLost) {
					err = failed
				}
			}
		}
	}
	c.unsure.Store(true)
	c.s.Unwatch(c.dirWatch)
	if failed := c.unlock(ctx, untouched); err == nil {
		err = failed
	}
	if errors.Is(err, session.ErrSessionLost) {
		return fmt.Errorf("%w: %w", ErrLost, err)
	}
	return err
}

// commit changes nodes and deletes their locks, in one transaction.
func (c *claim) commit(ctx context.Context, nodes []*node) error {
	if len(nodes) == 0 {
		return nil
	}
	var ops []proto.Op
	var remaining []entry
	for _, n := range nodes {
		more, err := c.q.changes(n)
		if err != nil {
			return err
		}
		if ops = append(ops, more...); len(n.payloads) > 0 && !n.requeue {
			remaining = append(remaining, n.entry)
		}
	}
	err := znode.Insist(ctx, c.s, func() error {
		if c.unsure.Load() {
			if r := c.s.Ask(ctx, proto.Exists, c.q.dir.Path); r.Err != nil {
				return r.Err
			} else if r.Stat.Czxid != c.dirZxid {
				return zk.ErrNoNode
			}
		}
		return znode.Write(ctx, c.s, znode.Witness{Path: ops[0].Path, Data: c.token, Deleted: true}, ops...).Err
	})
	if errors.Is(err, zk.ErrNoNode) || errors.Is(err, zk.ErrBadVersion) {
		return fmt.Errorf("%w: someone else removed or changed the item or its lock", ErrLost)
	}
	if err == nil {
		c.q.index.restore(remaining)
	}
	return err
}

// changes returns the operations that settle a node, the first of which unlocks it.
func (q *Consumer) changes(n *node) ([]proto.Op, error) {
	ops := []proto.Op{znode.Delete(q.lockPath(n.name)), {Kind: proto.Delete, Path: q.itemPath(n.name), Version: n.version}}
	if len(n.payloads) == 0 {
		return ops, nil
	}
	rest, err := q.add(q.kind.requeueStem(n.entry), n.payloads...)
	if n.requeue {
		return append(ops, rest), err
	}
	ops[1].Kind, ops[1].Data = proto.Set, rest.Data
	return ops, err
}

// unlock deletes those of the nodes' locks that are this claim's. It reads before every
// attempt, because a delete that was merely repeated could remove the next consumer's lock.
func (c *claim) unlock(ctx context.Context, nodes []*node) error {
	if len(nodes) == 0 {
		return nil
	}
	var free []entry
	err := znode.Insist(ctx, c.s, func() error {
		reads := make([]*session.Call, len(nodes))
		for i, n := range nodes {
			reads[i] = znode.Read(proto.Get, c.q.lockPath(n.name), nil)
		}
		var deletes []*session.Call
		replies := c.s.Do(ctx, reads...)
		for i, r := range replies {
			if r.Err == nil && bytes.Equal(r.Data, c.token) {
				deletes, free = append(deletes, session.Atomic(znode.Delete(reads[i].Path))), append(free, nodes[i].entry)
			}
		}
		return znode.Failure(append(c.s.Do(ctx, deletes...), replies...)...)
	})
	if err == nil {
		c.q.index.restore(free)
	}
	c.q.dir.Abandon(c.s, c.q.lockPath(nodes[0].name), err)
	return err
}
