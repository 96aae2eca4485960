// Package leasetest provides an in-memory [lease.Locker] for unit tests. It
// starts no goroutine and does no I/O, so it works under testing/synctest.
package leasetest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/docent-go/docent/lease"
)

// A Locker is a fair, exclusive lock whose tokens count up from 1. The zero value
// is a free lock.
type Locker struct {
	// Path is what Name returns, for use with [lease.All].
	Path string

	mu      sync.Mutex
	busy    bool
	token   int64
	holder  *hold
	waiting []*hold
}

// Name returns l.Path.
func (l *Locker) Name() string { return l.Path }

// Lock waits for the lock.
func (l *Locker) Lock(ctx context.Context) (*lease.Lease, error) { return l.acquire(ctx, true) }

// TryLock fails with [lease.ErrBusy] if the lock is held or was made busy.
func (l *Locker) TryLock(ctx context.Context) (*lease.Lease, error) { return l.acquire(ctx, false) }

// SetBusy acts as another process. Given true, it takes the lock as soon as that
// is free; given false, it lets go.
func (l *Locker) SetBusy(busy bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.busy = busy
	l.admit()
}

// Lose ends the current lease with [lease.ErrLost] and passes the lock on. It
// reports whether there was a lease to lose.
func (l *Locker) Lose() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.holder
	if h != nil {
		h.end(errors.New("leasetest: Lose was called"))
		l.remove(h)
	}
	return h != nil
}

// Held reports whether a lease is live.
func (l *Locker) Held() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.holder != nil
}

func (l *Locker) acquire(ctx context.Context, wait bool) (*lease.Lease, error) {
	key := lease.Key{Store: l}
	if _, held, err := lease.Reenter(ctx, key, false); held {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	h := &hold{locker: l, granted: make(chan struct{})}
	granted, end := lease.New(ctx, key, h)
	h.end = end

	l.mu.Lock()
	if !wait && (l.busy || l.holder != nil) {
		l.mu.Unlock()
		return nil, lease.ErrBusy
	}
	l.waiting = append(l.waiting, h)
	l.admit()
	l.mu.Unlock()

	select {
	case <-h.granted:
		return granted, nil
	case <-ctx.Done():
		_ = h.Release(ctx)
		return nil, ctx.Err()
	}
}

func (l *Locker) remove(h *hold) {
	if l.holder == h {
		l.holder = nil
	}
	l.waiting = slices.DeleteFunc(l.waiting, func(other *hold) bool { return other == h })
	l.admit()
}

func (l *Locker) admit() {
	if l.busy || l.holder != nil || len(l.waiting) == 0 {
		return
	}
	l.token++
	l.holder, l.waiting = l.waiting[0], l.waiting[1:]
	l.holder.token = l.token
	close(l.holder.granted)
}

type hold struct {
	locker  *Locker
	token   int64
	granted chan struct{}
	end     func(error)
}

func (h *hold) Token() int64 { return h.token }

// ValidUntil stays far ahead of the clock, as for a lease that is always renewed.
func (h *hold) ValidUntil() time.Time { return time.Now().Add(time.Hour) }

func (h *hold) Release(context.Context) error {
	h.locker.mu.Lock()
	defer h.locker.mu.Unlock()
	h.locker.remove(h)
	return nil
}
