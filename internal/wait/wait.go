// Package wait has the ways in which Docent's goroutines wait for time or for each other.
// A context can end every one of them.
package wait

import (
	"context"
	"sync"
	"time"
)

// Sleep waits for d, or fails with the context's error.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A Signal tells one goroutine that it has something to do. Notifications that it has not
// received yet count as one.
type Signal chan struct{}

// NewSignal returns a Signal that has not been notified.
func NewSignal() Signal { return make(Signal, 1) }

// Notify never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// A Mutex is granted in order of arrival. Its zero value is unlocked.
type Mutex struct {
	setUp sync.Once
	held  chan struct{} // is full while the mutex is locked
}

// Lock waits for the mutex, or fails with the context's error. A mutex that is free is
// granted even if ctx has ended.
func (m *Mutex) Lock(ctx context.Context) error {
	m.setUp.Do(func() { m.held = make(chan struct{}, 1) })
	select {
	case m.held <- struct{}{}:
		return nil
	default:
	}
	select {
	case m.held <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Unlock may be called by any goroutine.
func (m *Mutex) Unlock() { <-m.held }
