package line

import "fmt"

// A sharedLimit is an acquisition's copy of a limit that can change. It is the zero value for other claims.
//
// The machine reads the copy under the engine's mutex, where the user's function must not be
// called. Only the waiting goroutine writes it.
type sharedLimit struct {
	get   func() (int, <-chan struct{})
	stale func() (<-chan struct{}, error)

	value int
	// changed is closed when value is out of date.
	changed <-chan struct{}
	// doubted tells the waiting goroutine that the machine has found the limit stale.
	doubted chan struct{}
	// confirmed, if not nil, is closed when a stale limit is worth asking for again.
	confirmed <-chan struct{}
}

func newSharedLimit(claim *Claim) sharedLimit {
	if claim.SharedLimit == nil {
		return sharedLimit{}
	}
	l := sharedLimit{get: claim.SharedLimit, stale: claim.LimitStale, doubted: make(chan struct{}, 1)}
	if l.stale == nil {
		l.stale = func() (<-chan struct{}, error) { return nil, nil }
	}
	l.value, l.changed = l.get()
	return l
}

func (a *acquisition) SharedLimit() (limit int, current bool) {
	l := &a.limit
	if confirmed, err := l.stale(); confirmed != nil || err != nil {
		select {
		case l.doubted <- struct{}{}:
		default:
		}
		return l.value, false
	}
	// This comes second, since a limit that has just been confirmed may be a new one.
	select {
	case <-l.changed:
		return l.value, false
	default:
		return l.value, true
	}
}

// refreshLimit copies the limit again, and tells the machine unless it is stale.
func (a *acquisition) refreshLimit() error {
	l := &a.limit
	var err error
	l.confirmed, err = l.stale()
	if err != nil {
		return fmt.Errorf("its limit is no longer kept up to date: %w", err)
	}
	if l.confirmed != nil {
		return nil
	}
	value, changed := l.get()
	a.engine.step(func() {
		l.value = value
		l.changed = changed
		a.engine.machine.LimitChanged(a.ticket)
	})
	return nil
}

// outdated returns a channel that is closed when refreshLimit has something to do.
func (l *sharedLimit) outdated() <-chan struct{} {
	if l.confirmed != nil {
		return l.confirmed
	}
	return l.changed
}
