// Package queue holds distributed work queues: first in, first out; by priority; delayed;
// and with ids by which items can be removed. They share their paths with Curator's
// DistributedQueue, DistributedPriorityQueue, DistributedDelayQueue, DistributedIdQueue and
// SimpleDistributedQueue.
//
// Delivery is at least once. A consumer claims an item with an ephemeral node in the lock
// directory, and the item stays in the queue until it is acknowledged, so a crash loses
// nothing. A put adds its items once, even if its reply is lost.
//
// It needs the rights to create, read, write and delete below the queue's path and below
// the lock directory, to read both, and to create them and their parents where they are
// missing. [WithLimit] also needs the right to write the queue's own node.
package queue

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/recipes/internal/znode"
)

var (
	// ErrEmpty means that no item is both unclaimed and due.
	ErrEmpty = errors.New("no item is ready")
	// ErrLost means that a claim ended before its item was settled, so another consumer
	// may have the item.
	ErrLost = errors.New("the claim on the item was lost")
	// ErrRequeue is what a handler returns to [Consumer.Consume], as it is or wrapped, to
	// send its item to the back of the queue and carry on.
	ErrRequeue = errors.New("requeue the item")
)

// An Option configures a queue.
type Option func(*options)

type options struct {
	acl        []framework.ACL
	lockDir    string
	limit      int
	limited    bool
	atMostOnce bool
	persistent bool // the directories are made to stay
}

// WithLockPath sets the lock directory, Curator's lockPath. All of a queue's consumers must
// use the same one, and no other queue may. The default is the queue's path plus "-locks".
func WithLockPath(path string) Option { return func(o *options) { o.lockDir = path } }

// WithLimit makes a put wait while the queue has no room within n items, claimed ones
// included. Go producers that all have the option never pass the limit.
func WithLimit(n int) Option { return func(o *options) { o.limit, o.limited = n, true } }

// WithAtMostOnce removes each item before it is delivered, so a crash can lose it. Use it
// beside Curator consumers that have no lockPath, who see no claims: each item then goes to
// one consumer only. An item's Ack then does nothing, and Release and Requeue put it anew.
func WithAtMostOnce() Option { return func(o *options) { o.atMostOnce = true } }

// WithPersistentDirectory makes [NewSimple] create its directories, if missing, as ordinary
// nodes that stay, as the other queues do. Its default is containers, which the server
// removes once they are empty.
func WithPersistentDirectory() Option { return func(o *options) { o.persistent = true } }

// WithACL gives the queue's nodes, and parents created for them, this ACL in place of the client's.
func WithACL(acl ...framework.ACL) Option { return func(o *options) { o.acl = acl } }

// A Queue delivers items in the order in which they were put.
type Queue struct{ *Consumer }

// New returns the queue at path. It does no I/O; a bad path or option fails the first call.
func New(c *framework.Client, path string, opts ...Option) *Queue {
	return &Queue{newConsumer(c, path, fifo, opts)}
}

// NewSimple is like [New], in the layout of Curator's SimpleDistributedQueue and of
// ZooKeeper's own recipe. Their consumers see no claims; see [WithAtMostOnce].
func NewSimple(c *framework.Client, path string, opts ...Option) *Queue {
	return &Queue{newConsumer(c, path, simple, opts)}
}

// Put adds items in one transaction, trying through any outage until ctx ends. An error
// means that none was added, unless it matches framework.ErrOutcomeUnknown: the session or
// ctx ended with the write under way. The items must fit in one request, by default 1 MB.
func (q *Queue) Put(ctx context.Context, items ...[]byte) error {
	return q.put(ctx, q.kind.prefix(), items)
}

// A Priority queue delivers the lowest number first, and equal ones in the order put.
type Priority struct{ *Consumer }

// NewPriority is like [New].
func NewPriority(c *framework.Client, path string, opts ...Option) *Priority {
	return &Priority{newConsumer(c, path, byPriority, opts)}
}

// Put is like [Queue.Put].
func (q *Priority) Put(ctx context.Context, priority int32, items ...[]byte) error {
	return q.put(ctx, priorityStem(priority), items)
}

// A Delay queue delivers each item once it is due by the consumer's clock, earliest first.
type Delay struct{ *Consumer }

// NewDelay is like [New].
func NewDelay(c *framework.Client, path string, opts ...Option) *Delay {
	return &Delay{newConsumer(c, path, byTime, opts)}
}

// Put is like [Queue.Put]. due is rounded up to a millisecond.
func (q *Delay) Put(ctx context.Context, due time.Time, items ...[]byte) error {
	return q.put(ctx, delayStem(due), items)
}

// An ID queue delivers items in the order put, and can remove them by id.
type ID struct{ *Consumer }

// NewID is like [New].
func NewID(c *framework.Client, path string, opts ...Option) *ID {
	return &ID{newConsumer(c, path, withID, opts)}
}

// Put is like [Queue.Put]. Ids need not be unique. One that is empty, or has a slash, a bar
// or a character that ZooKeeper forbids, is refused.
func (q *ID) Put(ctx context.Context, id string, items ...[]byte) error {
	stem, err := idStem(id)
	if err != nil {
		return q.dir.Error("put", err)
	}
	return q.put(ctx, stem, items)
}

// Remove deletes the items with this id that no consumer has claimed, and returns how many
// it is sure to have deleted.
func (q *ID) Remove(ctx context.Context, id string) (removed int, err error) {
	stem, err := idStem(id)
	if err != nil {
		return 0, q.dir.Error("remove", err)
	}
	err = q.dir.Run(ctx, func(s *session.Session) error {
		listing := znode.Latest(ctx, s, proto.Children, q.dir.Path)
		for _, name := range listing.Children {
			if !strings.HasPrefix(name, stem) {
				continue
			}
			// A lock that comes and goes within the transaction shows that nobody has a claim.
			o := q.dir.Once(ctx, s, q.locks, q.lock(name, nil), znode.Delete(q.lockPath(name)), znode.Delete(q.itemPath(name)))
			if o.Err == nil {
				removed++
			} else if err := q.unlessTaken(ctx, s, o, o.Refused == 0); err != nil {
				return err
			}
		}
		return znode.Failure(listing)
	})
	return removed, q.dir.Error("remove", err)
}

// A Consumer is the receiving side of every kind of queue. Goroutines that share one also
// share its knowledge of the queue, so keep it for as long as the queue is in use.
type Consumer struct {
	options
	kind  kind
	dir   znode.Ref
	locks string // the server's path
	index *index
}

func newConsumer(c *framework.Client, path string, kind kind, opts []Option) *Consumer {
	q := &Consumer{kind: kind}
	// Curator's other queues make their directories only at the start, so those must stay.
	q.persistent = kind != simple
	for _, opt := range opts {
		opt(&q.options)
	}
	q.dir = znode.New(c, path, q.acl)
	q.locks = q.dir.Path + "-locks"
	if q.lockDir != "" {
		locks := znode.New(c, q.lockDir, nil)
		if q.locks = locks.Path; q.dir.Invalid == nil && locks.Invalid != nil {
			q.dir.Invalid = fmt.Errorf("lock path %q: %w", q.lockDir, locks.Invalid)
		}
	} else if q.dir.IsRoot() {
		q.dir.Refuse("a queue needs a path below the root")
	}
	if strings.HasPrefix(q.locks+"/", proto.Join(q.dir.Path, "")) {
		q.dir.Refuse("the lock path must be outside the queue's")
	}
	if q.limited && q.limit < 1 {
		q.dir.Refuse("the limit is %d", q.limit)
	}
	q.index = newIndex(kind, q.dir.Path, q.locks)
	return q
}

func (q *Consumer) itemPath(name string) string { return proto.Join(q.dir.Path, name) }
func (q *Consumer) lockPath(name string) string { return proto.Join(q.locks, name) }

// Len returns the number of items, with those that are claimed or not yet due. It lists the
// queue. The items of one putMulti by Curator count as one.
func (q *Consumer) Len(ctx context.Context) (n int, err error) {
	err = q.dir.Run(ctx, func(s *session.Session) error {
		listing := znode.Latest(ctx, s, proto.Children, q.dir.Path)
		n = len(q.kind.items(listing.Children))
		return znode.Failure(listing)
	})
	return n, q.dir.Error("length", err)
}
