// Package lease is the contract that all of Docent's locks share: acquiring
// yields a [Lease], whose context ends before anyone else can be granted the lock.
//
// Most callers need only [Do]. [Hold], [New] and [Reenter] are for those who
// implement a [Locker].
package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

var (
	// ErrBusy means that an attempt that may not wait saw another holder or an earlier waiter.
	ErrBusy = errors.New("lease: held by another")
	// ErrUnavailable means that the store could not be reached, so nothing is known
	// about holders. It comes only from an acquire: a hold that an outage ends is [ErrLost].
	ErrUnavailable = errors.New("lease: store unavailable")
	// ErrLost means that a hold ended without being released.
	ErrLost = errors.New("lease: lost")
	// ErrReleased is the cause of a lease's context after Release.
	ErrReleased = errors.New("lease: released")
	// ErrAlreadyHeld means that the caller would wait for itself: its context
	// derives from a live lease on the same lock.
	ErrAlreadyHeld = errors.New("lease: the context already holds this lock")

	errOverdue = errors.New("its deadline passed before it was released")
	// ErrIncompatible means that the lock's name is in use by a kind of lock that
	// would not wait for this one. The error names that kind and the remedy.
	ErrIncompatible = errors.New("lease: shared with an incompatible lock")
)

// A Locker grants leases. The context bounds the wait, not the hold; its values
// carry over to the lease's context. A call that fails holds nothing.
type Locker interface {
	// Lock waits for the lock.
	Lock(ctx context.Context) (*Lease, error)
	// TryLock fails with [ErrBusy] where Lock would wait for another holder.
	TryLock(ctx context.Context) (*Lease, error)
}

// A Lease is one hold on a lock. It is safe for concurrent use.
type Lease struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	grant  *grant
	outer  *Lease // the innermost lease that ctx was derived from, if any

	released bool // guarded by grant.mu
}

// Context returns a context that ends when the hold does. Its [context.Cause]
// matches [ErrLost] or [ErrReleased].
func (l *Lease) Context() context.Context { return l.ctx }

// ValidUntil returns the time by which the lease will end unless it is renewed.
// Renewal is automatic, so the time keeps moving while the store can be reached.
// For a lease that has ended it is the zero time.
func (l *Lease) ValidUntil() time.Time {
	if l.ctx.Err() != nil {
		return time.Time{}
	}
	return l.grant.hold.ValidUntil()
}

// Token returns the fencing token, which grows strictly from one exclusive
// holder of a lock to the next. It is 0 for a hold that is not exclusive and on
// a store that cannot fence.
func (l *Lease) Token() int64 { return l.grant.hold.Token() }

// Node returns the server's path, chroot and namespace included, of a znode that
// exists as long as the hold does. A version check on it makes any ZooKeeper
// client's transaction conditional on the lease. Node returns "" on other
// stores, and may do so once the lease has ended.
func (l *Lease) Node() string {
	if h, ok := l.grant.hold.(interface{ Node() string }); ok {
		return h.Node()
	}
	return ""
}

// Revoked returns a channel that is closed when someone asks the holder to let
// go. The request does not end the hold. Only ZooKeeper's leases can be asked,
// and those from [All] that have one as a part; for others the channel is nil.
func (l *Lease) Revoked() <-chan struct{} {
	if h, ok := l.grant.hold.(interface{ Revoked() <-chan struct{} }); ok {
		return h.Revoked()
	}
	return nil
}

// Release ends the lease's context and then frees the lock. ctx bounds only the
// wait for the store's confirmation: if it has ended, or the store is out of
// reach, the release is finished in the background and that is no error.
//
// The error matches [ErrLost] if the hold had been lost. Later calls return nil.
func (l *Lease) Release(ctx context.Context) error {
	// A process that wakes from a pause can get here before the store's timer does.
	if until := l.ValidUntil(); !until.IsZero() && time.Now().After(until) {
		l.grant.end(errOverdue)
	}
	first, last := l.grant.leave(l)
	if !first {
		return nil
	}
	var err error
	if last {
		err = l.grant.hold.Release(ctx)
	}
	return cmp.Or(l.loss(), err)
}

// loss returns the cause of l's end if it was lost, and else nil.
func (l *Lease) loss() error {
	if cause := context.Cause(l.ctx); errors.Is(cause, ErrLost) {
		return cause
	}
	return nil
}

// WithMargin returns a context that ends with the lease, or as soon as less than
// margin is left until [Lease.ValidUntil]. Use it for work that needs time to
// stop. An early end has a cause that matches [ErrLost], although the lease itself
// may yet be renewed. On ZooKeeper, keep margin under a third of the session
// timeout, or a healthy lease can come that close.
func (l *Lease) WithMargin(margin time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(l.ctx)
	left := func() time.Duration {
		wait := time.Until(l.grant.hold.ValidUntil()) - margin
		if wait <= 0 {
			cancel(fmt.Errorf("%w: not renewed %v before its deadline", ErrLost, margin))
		}
		return wait
	}
	timer := time.NewTimer(left())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ctx.Err() == nil {
			select {
			case <-timer.C:
				timer.Reset(left())
			case <-ctx.Done():
			}
		}
	}()
	return ctx, func() {
		cancel(nil)
		<-done
	}
}

// FromContext returns the innermost lease that ctx derives from, live or not.
// Inside [Do] it gives the token, and a loss signal that still works after the
// caller has cancelled.
func FromContext(ctx context.Context) (*Lease, bool) {
	l, ok := ctx.Value(innermost{}).(*Lease)
	return l, ok
}
