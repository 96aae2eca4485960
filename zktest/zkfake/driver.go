package zkfake

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/docent-go/docent/internal/zkmodel"
)

// A driver keeps the model's clock in step with package time. It has no goroutine: events run
// on whichever goroutine next uses the model, or on a timer if none does.
type driver struct {
	// mu guards the model, and everything else in this package that changes.
	mu      sync.Mutex
	clock   *zkmodel.Clock
	timer   *time.Timer // is set for the clock's next event
	waiters []*waiter
	closed  bool
}

// A waiter is a goroutine that waits for the model to be in some state.
type waiter struct {
	holds func() bool
	done  chan error // has room for the one result
}

// do runs the events that are due, then action, and then what that has made due.
func (d *driver) do(action func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		action()
		return
	}
	d.clock.Advance(time.Since(d.clock.Now()))
	action()
	d.clock.Advance(0)
	d.releaseWaiters()

	next, scheduled := d.clock.Next()
	switch {
	case !scheduled:
	case d.timer == nil:
		d.timer = time.AfterFunc(time.Until(next), func() { d.do(func() {}) })
	default:
		d.timer.Reset(time.Until(next))
	}
}

// await returns once holds has returned true. It is called with mu held, and again whenever
// the model may have changed.
func (d *driver) await(ctx context.Context, holds func() bool) error {
	w := &waiter{holds: holds, done: make(chan error, 1)}
	d.do(func() {
		if d.closed {
			w.done <- net.ErrClosed
		} else {
			d.waiters = append(d.waiters, w)
		}
	})
	stop := context.AfterFunc(ctx, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		i := slices.Index(d.waiters, w)
		if i >= 0 {
			d.waiters = slices.Delete(d.waiters, i, i+1)
			w.done <- ctx.Err()
		}
	})
	defer stop()
	return <-w.done
}

func (d *driver) releaseWaiters() {
	d.waiters = slices.DeleteFunc(d.waiters, func(w *waiter) bool {
		if !w.holds() {
			return false
		}
		w.done <- nil
		return true
	})
}

// stop ends all events and all waits. The caller holds mu.
func (d *driver) stop() {
	d.closed = true
	if d.timer != nil {
		d.timer.Stop()
	}
	for _, w := range d.waiters {
		w.done <- net.ErrClosed
	}
	d.waiters = nil
}
