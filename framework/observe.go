package framework

import (
	"time"

	"github.com/docent-go/docent/internal/session"
)

// An EventKind says what an [Event] reports.
type EventKind uint8

const (
	// Waited ends an acquire. Duration is the wait, and Err is nil for a grant.
	Waited = EventKind(session.Waited)
	// Held ends a hold. Duration is its length, and Err matches lease.ErrLost for a loss.
	Held = EventKind(session.Held)
	// Retried begins another attempt at an operation, or a waiter's new place in
	// line. Err is what ended the last.
	Retried = EventKind(session.Retried)
	// StateChanged reports a new State.
	StateChanged = EventKind(session.StateChanged)
)

// An Event is one thing that a client did or suffered.
type Event struct {
	Kind EventKind
	// Name is the operation, such as "create", or the kind of lock: "mutex", "read",
	// "write", "semaphore" or "election".
	Name     string
	Path     string
	Duration time.Duration
	Err      error
	State    State
}

// WithObserver calls observe with the client's events, in order, from one goroutine.
// The client never waits for it, except in Close, which it therefore must not call;
// if it falls 4,096 events behind, further ones are dropped.
func WithObserver(observe func(Event)) Option {
	return func(c *config) {
		if c.Observe = nil; observe != nil {
			c.Observe = func(o session.Observation) {
				observe(Event{EventKind(o.Kind), o.Name, o.Path, o.Duration, o.Err, State(o.State)})
			}
		}
	}
}
