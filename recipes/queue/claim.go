package queue

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/recipes/internal/znode"
)

// A claim is the locks on some items, taken in one transaction.
type claim struct {
	q     *Consumer
	s     *session.Session
	token []byte // in each lock; it tells this claim from others of the same session
	nodes []*node

	// Names start over in a directory that has been replaced, so an item may be deleted by
	// name only while the directory is known to be the one in which it was read.
	dirZxid  int64
	dirWatch *session.Watcher
	unsure   atomic.Bool
}

// A node is a claimed znode. It has one payload, unless Curator's putMulti made it.
type node struct {
	entry
	version  int32
	payloads [][]byte // those not yet done with
	changed  bool     // some are done with, or there were none
	requeue  bool
}

func (n *node) advance() { n.payloads, n.changed = n.payloads[1:], true }

func (q *Consumer) lock(name string, token []byte) proto.Op {
	return q.dir.Create(q.lockPath(name), token, zk.FlagEphemeral)
}

// obtain claims from 1 to n items. Without wait it fails with ErrEmpty if there are none.
func (q *Consumer) obtain(ctx context.Context, n int, wait bool) (c *claim, err error) {
	collisions := 0
	err = q.dir.Run(ctx, func(s *session.Session) error {
		picked, err := q.pick(ctx, s, n, wait)
		if err != nil {
			return err
		}
		start := time.Now()
		c = &claim{q: q, s: s, token: []byte(rand.Text())}
		switch err = c.take(ctx, picked, wait); {
		case errors.Is(err, session.ErrTooLarge) && len(picked) > 1:
			n = len(picked) / 2
		case errors.Is(err, errTaken):
			collisions++
			znode.Pause(ctx, time.Since(start)*time.Duration(min(2*collisions, 16)))
		default:
			return err
		}
		return znode.ErrAgain
	})
	return c, err
}

func (q *Consumer) pick(ctx context.Context, s *session.Session, n int, wait bool) ([]entry, error) {
	if wait {
		return q.index.await(ctx, s, n)
	}
	picked, _, err := q.index.pick(ctx, s, n, time.Now(), nil)
	if err != nil || len(picked) > 0 {
		return picked, err
	}
	if n := q.index.shunned(); n > 0 {
		return nil, fmt.Errorf("%w, but for %d that cannot be decoded", ErrEmpty, n)
	}
	return nil, ErrEmpty
}

var errTaken = errors.New("another consumer has the item")

// unlessTaken returns the error of a transaction that locks an item, or nil if it failed
// because the item is claimed or gone.
func (q *Consumer) unlessTaken(ctx context.Context, s *session.Session, o znode.Outcome, atLock bool) error {
	missing := errors.Is(o.Err, zk.ErrNoNode)
	if missing && atLock {
		return q.dir.MakeDir(ctx, s, q.locks, q.persistent)
	}
	if o.Refused >= 0 && (missing || errors.Is(o.Err, zk.ErrNodeExists)) {
		return nil
	}
	return o.Err
}

// take locks and reads all of picked. If it fails, it holds none or soon will not. With
// wait, it waits for the session to have room for the locks.
func (c *claim) take(ctx context.Context, picked []entry, wait bool) error {
	q := c.q
	c.dirWatch = &session.Watcher{Notify: func(proto.Event) { c.unsure.Store(true) }}
	ops := make([]proto.Op, 0, 2*len(picked))
	for _, e := range picked {
		ops = append(ops, znode.Check(q.itemPath(e.name)), q.lock(e.name, c.token))
		c.nodes = append(c.nodes, &node{entry: e})
	}
	calls := []*session.Call{session.Atomic(ops...)}
	calls[0].Patient = wait
	if len(picked) == 1 { // Reading ahead saves a round trip, and wastes little if the claim fails.
		calls = append(calls, c.reads()...)
	}
	replies := c.s.Do(ctx, calls...)
	o := znode.Resolve(ctx, c.s, znode.Witness{Path: q.lockPath(picked[0].name), Data: c.token}, replies[0])

	err := o.Err
	switch {
	case err == nil:
		q.index.resolve(picked, picked, false)
		if err = c.load(ctx, replies[1:]); err != nil {
			c.settleLater(c.nodes)
		}
		return err
	case errors.Is(err, framework.ErrOutcomeUnknown):
		c.settleLater(c.nodes)
		if err = c.s.Err(); err == nil { // Either way the caller has no item, and may try again.
			err = ctx.Err()
		}
		if err == nil {
			err = o.Err
		}
	default:
		err = q.unlessTaken(ctx, c.s, o, o.Refused%2 == 1)
	}
	c.s.Unwatch(c.dirWatch)
	if err != nil {
		q.index.resolve(picked, nil, false)
		return err
	}
	q.index.resolve(picked, picked[o.Refused/2:][:1], true)
	return errTaken
}

// reads returns the calls for the directory's Stat and for each node's data.
func (c *claim) reads() []*session.Call {
	calls := []*session.Call{znode.Read(proto.Exists, c.q.dir.Path, c.dirWatch)}
	for _, n := range c.nodes {
		calls = append(calls, znode.Read(proto.Get, c.q.itemPath(n.name), nil))
	}
	return calls
}

// load fills in the nodes from the replies to reads, if there are any yet, and settles
// those that have nothing to deliver.
func (c *claim) load(ctx context.Context, replies []*session.Reply) error {
	if len(replies) == 0 || znode.Failure(replies...) != nil {
		err := znode.Insist(ctx, c.s, func() error {
			replies = c.s.Do(ctx, c.reads()...)
			return znode.Failure(replies...)
		})
		if err != nil {
			return err
		}
	}
	if replies[0].Err != nil {
		return znode.ErrAgain
	}
	c.dirZxid = replies[0].Stat.Czxid
	var barren []*node
	for i, r := range replies[1:] {
		n := c.nodes[i]
		if r.Err == nil {
			var err error
			n.payloads, err = c.q.decode(n.entry, r.Data)
			n.version, n.changed = r.Stat.Version, err == nil && len(n.payloads) == 0
		}
		if len(n.payloads) == 0 {
			barren = append(barren, n)
		}
	}
	if len(barren) == 0 {
		return nil
	}
	c.nodes = slices.DeleteFunc(c.nodes, func(n *node) bool { return len(n.payloads) == 0 })
	if err := c.settleNow(ctx, barren); err != nil && !errors.Is(err, ErrLost) {
		return err
	}
	if len(c.nodes) == 0 {
		return znode.ErrAgain
	}
	return nil
}

// decode shuns an item that it cannot read. Deleting it, as Curator does, would let one
// consumer with the wrong settings destroy the whole queue.
func (q *Consumer) decode(e entry, stored []byte) (payloads [][]byte, err error) {
	data, err := q.dir.Scope.Decode(stored)
	if err == nil {
		payloads, err = q.kind.decode(data)
	}
	if err != nil {
		q.index.shun(e)
		q.dir.Scope.Pool().Log().Error("passing over a queue item", "path", q.itemPath(e.name), "error", err)
	}
	return payloads, err
}
