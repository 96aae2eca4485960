package queue

import (
	"bytes"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/recipes/internal/znode"
)

// A Message is what an item carries. Besides Data, it has the field for its kind of queue.
type Message struct {
	Data     []byte
	Priority int32
	Due      time.Time
	ID       string
}

// An Item is a message that its consumer has claimed. No other gets it until one of Ack,
// Release and Requeue is called, or the session ends. The first of these calls counts, and
// later ones return nil, so Release can be deferred.
//
// Their contexts bound only the wait for the server: the work is finished in the
// background, and the error then matches framework.ErrOutcomeUnknown.
type Item struct {
	Message

	claim   *claim
	removed [][]byte // the payload, if the item has left the queue already
	settled atomic.Bool
}

// Take claims the next item. It waits, through any outage, until there is one or ctx ends.
// [Consumer.Consume] is much faster for a backlog.
func (q *Consumer) Take(ctx context.Context) (*Item, error) { return q.take(ctx, true) }

// TryTake fails with [ErrEmpty] where Take would wait for an item.
func (q *Consumer) TryTake(ctx context.Context) (*Item, error) { return q.take(ctx, false) }

func (q *Consumer) take(ctx context.Context, wait bool) (*Item, error) {
	for {
		c, err := q.obtain(ctx, 1, wait)
		if err != nil {
			return nil, q.dir.Error("take", err)
		}
		item := &Item{Message: c.message(c.nodes[0]), claim: c}
		if !q.atMostOnce {
			return item, nil
		}
		patient, stop := linger(ctx)
		item.removed = c.nodes[0].payloads[:1]
		c.nodes[0].advance()
		err = c.settleNow(patient, c.nodes)
		if stop(); err == nil {
			return item, nil
		} else if !errors.Is(err, ErrLost) {
			return nil, q.dir.Error("take", err)
		}
	}
}

// message returns a node's next. It has a copy of the data, which a requeue must not find changed.
func (c *claim) message(n *node) Message {
	return c.q.kind.message(n.entry, bytes.Clone(n.payloads[0]))
}

// Peek returns the message that Take would, without claiming it, or fails with [ErrEmpty].
func (q *Consumer) Peek(ctx context.Context) (m Message, err error) {
	err = q.dir.Run(ctx, func(s *session.Session) error {
		for {
			picked, err := q.pick(ctx, s, 1, false)
			if err != nil {
				return err
			}
			q.index.resolve(picked, nil, false)
			r := s.Ask(ctx, proto.Get, q.itemPath(picked[0].name))
			if err := znode.Failure(r); err != nil {
				return err
			} else if r.Err != nil {
				q.index.resolve(nil, picked, true)
			} else if payloads, err := q.decode(picked[0], r.Data); len(payloads) > 0 {
				m = q.kind.message(picked[0], payloads[0])
				return nil
			} else if err == nil {
				// An empty putMulti of Curator's, which would otherwise be met again and again.
				if err := session.IgnoreMissing(znode.Send(ctx, s, znode.Delete(q.itemPath(picked[0].name))).Err); err != nil {
					return err
				}
			}
		}
	})
	return m, q.dir.Error("peek", err)
}

// Ack removes the item from the queue. It fails with [ErrLost] if the claim had ended.
func (i *Item) Ack(ctx context.Context) error { return i.settle(ctx, acknowledge) }

// Release gives the item back, in its place.
func (i *Item) Release(ctx context.Context) error { return i.settle(ctx, release) }

// Requeue gives the item back, behind the others of its priority or that are due. It keeps its id.
func (i *Item) Requeue(ctx context.Context) error { return i.settle(ctx, requeue) }

type verdict string

const (
	acknowledge verdict = "acknowledge"
	release     verdict = "release"
	requeue     verdict = "requeue"
)

func (i *Item) settle(ctx context.Context, mark verdict) error {
	if i.settled.Swap(true) {
		return nil
	}
	q, n := i.claim.q, i.claim.nodes[0]
	if i.removed != nil {
		if mark == acknowledge {
			return nil
		}
		return q.dir.Error(string(mark), q.putBack(ctx, q.kind.requeueStem(n.entry), i.removed))
	}
	if n.requeue = mark == requeue; mark == acknowledge {
		n.advance()
	}
	return q.dir.Error(string(mark), i.claim.settleNow(ctx, i.claim.nodes))
}

// Lost returns a channel that is closed when the claim's session has ended. Another
// consumer may have the item by then.
func (i *Item) Lost() <-chan struct{} { return i.claim.s.Done() }

// linger returns a context that ends a little after ctx, so that a consumer which is told
// to stop can still record what it has finished.
func linger(ctx context.Context) (context.Context, func()) {
	const grace = time.Second
	patient, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return patient, func() {
		stop()
		cancel()
	}
}
