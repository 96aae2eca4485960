package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// A NamedLocker is a Locker that every process knows by the same name. All of
// Docent's lockers are.
type NamedLocker interface {
	Locker
	// Name is the lock's full path or key on its store.
	Name() string
}

// All returns a Locker that takes every one of the locks or none. It takes them
// in the order of their names, so callers that list them differently cannot
// deadlock. Names must differ.
//
// Its lease is lost when any part is; the other parts stay held until Release.
// Its own token is 0: [Lease.Parts] has one for each lock.
func All(locks ...NamedLocker) Locker { return all(slices.Clone(locks)) }

// Parts returns the leases that make up a lease from [All], in the order of its
// arguments. For any other lease it returns nil.
func (l *Lease) Parts() []*Lease { return slices.Clone(l.parts()) }

func (l *Lease) parts() []*Lease {
	if parts, ok := l.grant.hold.(bundle); ok {
		return parts
	}
	return nil
}

type all []NamedLocker

func (a all) Lock(ctx context.Context) (*Lease, error)    { return a.acquire(ctx, Locker.Lock) }
func (a all) TryLock(ctx context.Context) (*Lease, error) { return a.acquire(ctx, Locker.TryLock) }

type lockFunc func(Locker, context.Context) (*Lease, error)

func (a all) acquire(ctx context.Context, lock lockFunc) (*Lease, error) {
	order, err := a.order()
	if err != nil {
		return nil, err
	}
	for {
		parts := make(bundle, len(a))
		for _, i := range order {
			if parts[i], err = lock(a[i], ctx); err != nil || parts.lost() {
				break
			}
		}
		if err == nil && !parts.lost() {
			l, end := New(ctx, Key{}, parts)
			for _, part := range parts {
				part.grant.onEnd(part, end)
			}
			return l, nil
		}
		// A part lost while waiting for the next means starting over, like any waiter.
		_ = parts.Release(ctx)
		if err != nil {
			return nil, err
		}
	}
}

// order returns the indexes of the locks, sorted by name.
func (a all) order() ([]int, error) {
	if len(a) == 0 {
		return nil, errors.New("lease: All needs at least one lock")
	}
	order := make([]int, len(a))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return cmp.Compare(a[i].Name(), a[j].Name()) })
	for i := 1; i < len(order); i++ {
		if name := a[order[i]].Name(); name == a[order[i-1]].Name() {
			return nil, fmt.Errorf("lease: All was given %q twice", name)
		}
	}
	return order, nil
}

// A bundle is the Hold of a lease from All. Parts not yet acquired are nil.
type bundle []*Lease

func (b bundle) Token() int64 { return 0 }

func (b bundle) ValidUntil() time.Time {
	return slices.MinFunc(b, func(x, y *Lease) int { return x.ValidUntil().Compare(y.ValidUntil()) }).ValidUntil()
}

func (b bundle) Release(ctx context.Context) error {
	errs := make([]error, len(b))
	var wg sync.WaitGroup
	for i, part := range b {
		if part != nil {
			wg.Go(func() { errs[i] = part.Release(ctx) })
		}
	}
	wg.Wait()
	return errors.Join(errs...)
}

func (b bundle) lost() bool {
	return slices.ContainsFunc(b, func(part *Lease) bool { return part != nil && part.ctx.Err() != nil })
}

// onEnd makes part's end call end in the same step, so that the whole lease is
// told before the part's lock can pass on.
func (g *grant) onEnd(part *Lease, end func(error)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	cancel := part.cancel
	part.cancel = func(cause error) {
		if errors.Is(cause, ErrReleased) {
			end(errPartReleased)
		} else {
			end(cause)
		}
		cancel(cause)
	}
	if part.ctx.Err() != nil {
		end(context.Cause(part.ctx))
	}
}

var errPartReleased = errors.New("one of its parts was released")
