package session

import (
	"context"
	"iter"
	"sync"
)

// A State is the condition of a pool's connection. Package framework documents them.
type State uint8

// The states.
const (
	Connecting State = iota
	Connected
	Suspended
	Reconnected
	Lost
	Closed
)

// backlog is how many states a subscriber may fall behind before it skips some.
const backlog = 64

// states is a log of the latest states. Subscribers only read it, so a slow one
// holds up nobody.
type states struct {
	observe func(State)

	mu       sync.Mutex
	log      [backlog]State
	latest   int // the number of the current state; 0 is Connecting
	lastLost int
	changed  chan struct{}
}

// publish appends a state. Connected stands for Reconnected too.
func (f *states) publish(s State) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.log[f.latest%backlog] == Closed {
		return
	}
	if s == Connected && f.latest > 0 {
		s = Reconnected
	}
	f.latest++
	f.log[f.latest%backlog] = s
	if s == Lost {
		f.lastLost = f.latest
	}
	close(f.changed)
	f.changed = make(chan struct{})
	f.observe(s)
}

// State returns the current state.
func (p *Pool) State() State {
	f := &p.states
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log[f.latest%backlog]
}

// States yields the state at the time of this call, unless that is Connecting, and each later one.
func (p *Pool) States(ctx context.Context) iter.Seq[State] {
	f := &p.states
	f.mu.Lock()
	first := max(f.latest, 1)
	f.mu.Unlock()
	return func(yield func(State) bool) {
		for next := first; ctx.Err() == nil; {
			s, after, changed := f.read(next)
			if changed != nil {
				select {
				case <-changed:
				case <-ctx.Done():
				}
			} else if !yield(s) || s == Closed {
				return
			}
			next = after
		}
	}
}

// read returns state number n and the number to read after it, or a channel to
// wait on. A reader too far behind skips to the latest, but never over every loss.
func (f *states) read(n int) (s State, next int, changed <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case n > f.latest:
		return 0, n, f.changed
	case n > f.latest-backlog:
		return f.log[n%backlog], n + 1, nil
	case n <= f.lastLost:
		return Lost, f.lastLost + 1, nil
	}
	return f.log[f.latest%backlog], f.latest + 1, nil
}
