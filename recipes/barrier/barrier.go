// Package barrier holds processes back until a signal, or until enough of them have
// arrived. It shares a path with Curator's DistributedBarrier and DistributedDoubleBarrier.
//
// Waits last through any outage or lost session, until their context ends.
//
// Waiting at a [Barrier] needs the right to read its node, and setting or removing it the
// rights to create and delete in its parent. A [Double] needs the rights to read, create and
// delete at its path, and to read and write the nodes below. Both create missing parents.
// Setting a Barrier on a node that was made as a parent needs the rights to read and write
// that node, and to create and delete below it.
package barrier

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/recipes/internal/znode"
)

// An Option configures a [Barrier] or a [Double].
type Option func(*options)

type options struct {
	acl        []framework.ACL
	persistent bool
}

// WithACL gives the barrier's nodes, and parents created for them, this ACL in place of the client's.
func WithACL(acl ...framework.ACL) Option { return func(o *options) { o.acl = acl } }

// WithPersistentDirectory creates the directory of a [Double], if missing, as an ordinary
// node that stays. The default is a container, which the server removes once it is empty.
func WithPersistentDirectory() Option { return func(o *options) { o.persistent = true } }

func configure(opts []Option) (o options) {
	for _, opt := range opts {
		opt(&o)
	}
	return o
}

func newRef(c *framework.Client, path string, o options) znode.Ref {
	ref := znode.New(c, path, o.acl)
	if ref.IsRoot() {
		ref.Refuse("a barrier needs a path below the root")
	}
	return ref
}

// A Barrier holds waiters back for as long as its node exists. The node is persistent, so
// it outlives the process that set it.
type Barrier struct{ node znode.Ref }

// New returns the barrier at path. It does no I/O; a bad path fails the first call.
func New(c *framework.Client, path string, opts ...Option) *Barrier {
	return &Barrier{newRef(c, path, configure(opts))}
}

// Set raises the barrier, unless it is up. Like Remove, it takes effect once even if its
// reply is lost, so a retry cannot undo what another client did in between. An error means
// that it had no effect, unless it matches framework.ErrOutcomeUnknown.
func (b *Barrier) Set(ctx context.Context) error {
	found := false
	err := b.node.Run(ctx, func(s *session.Session) error {
		// The data keeps anyone from taking the node for an unused parent.
		data, err := b.node.Scope.Encode([]byte("up"))
		if err != nil {
			return err
		}
		parent, _ := proto.Split(b.node.Path)
		switch err := b.node.Once(ctx, s, parent, b.node.Create(b.node.Path, data, zk.FlagPersistent)).Err; {
		case errors.Is(err, zk.ErrNoNode):
			return b.node.MakeParents(ctx, s)
		case errors.Is(err, zk.ErrNodeExists):
			found = true
			return b.adopt(ctx, s)
		default:
			return err
		}
	})
	interrupted := ctx.Err() != nil || errors.Is(err, framework.ErrClosed)
	if err != nil && found && interrupted && !errors.Is(err, framework.ErrOutcomeUnknown) {
		// The node that was found may have been made to stay.
		err = fmt.Errorf("%w: %w", framework.ErrOutcomeUnknown, err)
	}
	return b.node.Error("set barrier", err)
}

// Remove lets the waiters through. It is no error if the barrier is not up.
func (b *Barrier) Remove(ctx context.Context) error {
	return b.node.Error("remove barrier", b.node.Run(ctx, func(s *session.Session) error {
		parent, _ := proto.Split(b.node.Path)
		remove := znode.Delete(b.node.Path)
		o := b.node.Once(ctx, s, parent, remove)
		if !errors.Is(o.Err, zk.ErrNotEmpty) {
			return session.IgnoreMissing(o.Err)
		}
		pinned := b.node.Once(ctx, s, parent, session.Unpin(b.node.Path), remove)
		if pinned.Refused < 0 {
			return pinned.Err
		}
		// Another client may have removed the barrier, pin and all, since the first attempt.
		return session.IgnoreMissing(b.node.Once(ctx, s, parent, remove).Err)
	}))
}

// Wait returns once the barrier has been down at some moment since the call, even if it was
// set again before this client could look.
func (b *Barrier) Wait(ctx context.Context) error {
	var raised int64 // a zxid at which the barrier was up
	return b.node.Error("wait at barrier", b.node.Follow(ctx, func(s *session.Session, w *session.Watcher) error {
		// A server that lags, or is cut off, may not know of the barrier yet. A transaction
		// is judged by the leader, and the session's later reads are no older than it.
		if raised == 0 {
			o := znode.Send(ctx, s, znode.Check(b.node.Path))
			if o.Err != nil {
				return session.IgnoreMissing(o.Err)
			}
			raised = o.Zxid
		}
		r := s.Do(ctx, znode.Read(proto.Get, b.node.Path, w))[0]
		if r.Err != nil {
			return znode.Failure(r)
		}
		// A Set that replaces a container with an ordinary node does not lower the barrier.
		if session.Replacement(r.Stat) {
			raised = max(raised, r.Stat.Czxid)
		}
		if r.Stat.Czxid > raised {
			return nil
		}
		return znode.ErrWait
	}))
}
