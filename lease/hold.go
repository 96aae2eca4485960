package lease

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"
)

// A Hold is a store's side of a lease. It may also have the methods Node and
// Revoked, which the [Lease] then passes on.
type Hold interface {
	Token() int64
	// ValidUntil must never move backwards.
	ValidUntil() time.Time
	// Release frees the lock as [Lease.Release] describes. It is called at most
	// once, after the lease's context has ended, also when the hold was lost.
	Release(ctx context.Context) error
}

// A Key identifies a lock, so that a caller who already holds it is recognised.
type Key struct {
	// Store is a comparable value, usually the client, that tells apart equal
	// names on different stores.
	Store any
	Name  string
}

// New returns a lease on hold, whose context has the values of ctx.
//
// The store must call end before the lock can pass to anyone else, with the
// reason; the context's cause then matches both it and [ErrLost]. Passing
// [ErrReleased] instead ends the lease as released, and hold.Release is never
// called. end does not block and may be called more than once.
func New(ctx context.Context, key Key, hold Hold) (l *Lease, end func(reason error)) {
	g := &grant{key: key, hold: hold}
	return g.enter(ctx), g.end
}

// Held returns the hold behind the live lease on key that ctx derives from.
func Held(ctx context.Context, key Key) (Hold, bool) {
	l, ok := ctx.Value(key).(*Lease)
	if !ok {
		return nil, false
	}
	return l.grant.hold, true
}

// Holds yields the holds behind all the live leases that ctx derives from. A lease from
// [All] stands for its parts, and those that All has taken count while it asks for the next.
// A [Locker] can thus tell what its caller keeps others from while it waits.
func Holds(ctx context.Context) iter.Seq[Hold] {
	return func(yield func(Hold) bool) {
		l, _ := FromContext(ctx)
		for l != nil && l.yieldHolds(yield) {
			l = l.outer
		}
	}
}

// yieldHolds yields l's hold or those of its parts, and reports whether to go on.
func (l *Lease) yieldHolds(yield func(Hold) bool) bool {
	parts := l.parts()
	if parts == nil {
		return l.ctx.Err() != nil || yield(l.grant.hold)
	}
	for _, part := range parts {
		if !part.yieldHolds(yield) {
			return false
		}
	}
	return true
}

// Reenter is the first step of a Lock. If ctx derives from a live lease on key,
// held is true and Lock should return the other results: a further lease on the
// same hold if the lock is re-entrant, else [ErrAlreadyHeld]. A hold is freed when
// the last of its leases is released.
func Reenter(ctx context.Context, key Key, reentrant bool) (l *Lease, held bool, err error) {
	outer, ok := ctx.Value(key).(*Lease)
	if !ok {
		return nil, false, nil
	}
	if !reentrant {
		return nil, true, ErrAlreadyHeld
	}
	if err := ctx.Err(); err != nil {
		return nil, true, err
	}
	g := outer.grant
	g.mu.Lock()
	defer g.mu.Unlock()
	if outer.ctx.Err() != nil {
		return nil, false, nil
	}
	return g.enter(ctx), true, nil
}

// A grant is a hold and the leases on it, of which re-entry makes more than one.
type grant struct {
	key  Key
	hold Hold

	mu     sync.Mutex
	leases []*Lease // not yet released
}

func (g *grant) enter(ctx context.Context) *Lease {
	l := &Lease{grant: g}
	l.outer, _ = FromContext(ctx)
	l.ctx, l.cancel = context.WithCancelCause(carrier{context.WithoutCancel(ctx), l})
	g.leases = append(g.leases, l)
	return l
}

// leave ends l. It reports whether this was l's first release, and whether it
// was the last lease on the hold.
func (g *grant) leave(l *Lease) (first, last bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if l.released {
		return false, false
	}
	l.released = true
	l.cancel(ErrReleased)
	g.leases = slices.DeleteFunc(g.leases, func(other *Lease) bool { return other == l })
	return true, len(g.leases) == 0
}

func (g *grant) end(reason error) {
	released := errors.Is(reason, ErrReleased)
	if !released && !errors.Is(reason, ErrLost) {
		reason = fmt.Errorf("%w: %w", ErrLost, reason)
	}
	if errors.Is(reason, ErrUnavailable) {
		reason = outageError{reason}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, l := range g.leases {
		l.cancel(reason)
		l.released = l.released || released
	}
}

// An outageError is a loss that an outage caused. It matches all that its reason does
// except [ErrUnavailable], from which a caller of [Do] would conclude that nothing ran.
type outageError struct{ error }

func (e outageError) Is(target error) bool {
	return target != ErrUnavailable && errors.Is(e.error, target)
}
func (e outageError) As(target any) bool { return errors.As(e.error, target) }

// innermost is the context key of [FromContext].
type innermost struct{}

// carrier adds a lease to a context's values: always as the innermost lease, and
// under its Key while it is live.
type carrier struct {
	context.Context
	lease *Lease
}

func (c carrier) Value(key any) any {
	switch key := key.(type) {
	case innermost:
		return c.lease
	case Key:
		if key == c.lease.grant.key && c.lease.ctx.Err() == nil {
			return c.lease
		}
		for _, part := range c.lease.parts() {
			if l := (carrier{context.Background(), part}).Value(key); l != nil {
				return l
			}
		}
	}
	return c.Context.Value(key)
}
