package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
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
// It is revoked when any part is. Its own token is 0: [Lease.Parts] has one for
// each lock.
func All(locks ...NamedLocker) Locker { return all(slices.Clone(locks)) }

// Parts returns the leases that make up a lease from [All], in the order of its
// arguments. For any other lease it returns nil.
func (l *Lease) Parts() []*Lease { return slices.Clone(l.parts()) }

func (l *Lease) parts() []*Lease {
	b, ok := l.grant.hold.(*bundle)
	if !ok {
		return nil
	}
	return b.parts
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
		b, err := a.take(ctx, order, lock)
		if err == nil && !b.lost() {
			return b.lease(ctx), nil
		}
		// A part lost while waiting for the next means starting over, like any waiter.
		_ = b.Release(ctx)
		if err != nil {
			return nil, err
		}
	}
}

// take acquires the locks in order, until one fails or an earlier one is lost. The
// bundle has the parts that were acquired, also with an error.
func (a all) take(ctx context.Context, order []int, lock lockFunc) (*bundle, error) {
	b := &bundle{parts: make([]*Lease, len(a))}
	for _, i := range order {
		part, err := lock(a[i], ctx)
		if err != nil {
			return b, err
		}
		b.parts[i] = part
		if b.lost() {
			break
		}
		// The next locker sees that the caller holds this part. The wait is still
		// bounded by the caller's context alone.
		ctx = carrier{ctx, part}
	}
	return b, nil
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
