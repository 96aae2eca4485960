package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/docent-go/docent/internal/suspend"
	"github.com/docent-go/docent/lease"
)

// A Contender is a store's side of one acquire and of the hold that may follow.
// Only ValidUntil is called concurrently with other methods.
type Contender interface {
	// Try makes one attempt, and returns promptly when ctx ends. Its error matches
	// lease.ErrBusy or lease.ErrUnavailable, or else is permanent. It may be called
	// again after it has succeeded. The deadline of a hold must not rest on a request
	// from before a suspend that preceded the call.
	Try(ctx context.Context) (token int64, err error)
	// Wait follows a busy Try and returns when another is worth making, or when ctx
	// ends. Its error says that the store is known to be out of reach.
	Wait(ctx context.Context) error
	// ValidUntil is the deadline of the hold.
	ValidUntil() time.Time
	// Keep looks after a hold until ctx ends or the hold is lost, and says why.
	Keep(ctx context.Context) error
	// Leave is the last call. It removes every trace of the contender in the
	// background. When a first attempt at that is over, the channel yields nil, or
	// an error if that attempt found the contender's key gone.
	Leave() <-chan error
}

// A Mutex is a [lease.NamedLocker] on an engine.
type Mutex struct {
	// Reentrant lets a context that holds the lock take it again.
	Reentrant bool

	engine  *Engine
	name    string
	contend func(name string, wait bool) Contender
}

// NewMutex returns the lock called name, without spaces around it or slashes after it.
func NewMutex[Option ~func(*Mutex)](e *Engine, name string, contend func(name string, wait bool) Contender, opts []Option) *Mutex {
	m := &Mutex{engine: e, name: strings.TrimRight(strings.TrimSpace(name), "/"), contend: contend}
	for _, opt := range opts {
		opt(m)
	}
	return m
}

// Name returns the lock's name.
func (m *Mutex) Name() string { return m.name }

// Lock waits for the lock, through outages.
func (m *Mutex) Lock(ctx context.Context) (*lease.Lease, error) { return m.acquire(ctx, true) }

// TryLock makes one attempt.
func (m *Mutex) TryLock(ctx context.Context) (*lease.Lease, error) { return m.acquire(ctx, false) }

func (m *Mutex) acquire(ctx context.Context, wait bool) (_ *lease.Lease, err error) {
	e := m.engine
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: lock %q: %w", e.name, m.name, err)
		}
	}()
	key := lease.Key{Store: e, Name: m.name}
	hold, _ := lease.Held(ctx, key)
	if outer, ok := hold.(*claim); ok {
		outer.loseIfSuspended() // The watcher may not have looked since the machine resumed.
	}
	if l, held, err := lease.Reenter(ctx, key, m.Reentrant); held {
		return l, err
	}
	switch {
	case e.invalid != nil:
		return nil, e.invalid
	case m.name == "":
		return nil, errors.New("the name is empty")
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}

	waiting, stop := context.WithCancel(ctx)
	defer stop()
	c := &claim{engine: e, stopWaiting: stop}
	if !e.add(c) {
		return nil, ErrClosed
	}
	c.Contender = m.contend(m.name, wait)
	if c.token, err = e.await(waiting, c, wait); err == nil {
		if l := c.grant(ctx, key); l != nil {
			return l, nil
		}
	}
	if left := c.leave(); errors.Is(err, lease.ErrBusy) {
		_ = e.confirm(ctx, left) // or the next TryLock might find this one in its way
	}
	if e.open.Err() != nil {
		return nil, ErrClosed
	}
	return nil, err
}

// firstAnswer is how long a first attempt must have gone unanswered, when the
// caller gives up, for the store to be called unavailable.
const firstAnswer = 100 * time.Millisecond

// Overdue returns an outage if a store that has been answering should have answered
// a request sent at that time. It allows for a slow link, so that the end of a wait
// for a holder is not blamed on the store.
func (e *Engine) Overdue(sent time.Time) error { return overdue(sent, max(firstAnswer, e.Timeout/4)) }

func overdue(sent time.Time, allowed time.Duration) error {
	if silence := time.Since(sent); silence >= allowed {
		return Unavailable(fmt.Errorf("no answer for %v", silence.Round(time.Millisecond)))
	}
	return nil
}

// await tries until c holds the lock.
func (e *Engine) await(ctx context.Context, c *claim, wait bool) (int64, error) {
	var outage error
	var answered bool
	for failures := 0; ctx.Err() == nil; {
		c.asked = suspend.Now()
		sent := time.Now()
		token, err := c.Try(ctx)
		busy := errors.Is(err, lease.ErrBusy)
		switch {
		case ctx.Err() != nil:
			switch {
			case err == nil || busy:
				outage = nil
			case answered:
				outage = cmp.Or(outage, e.Overdue(sent))
			default:
				outage = cmp.Or(outage, overdue(sent, firstAnswer))
			}
		case err == nil && suspend.Since(c.asked):
			// The grant may have expired during the suspend, so ask again.
			outage = nil
		case err == nil || !wait:
			return token, err
		case busy:
			answered, failures, outage = true, 0, c.Wait(ctx)
		case errors.Is(err, lease.ErrUnavailable):
			outage = err
			e.Pause(ctx, failures)
			failures++
		default:
			return 0, err
		}
	}
	if outage != nil {
		return 0, fmt.Errorf("%w: %w", ctx.Err(), outage)
	}
	return 0, ctx.Err()
}

// confirm waits, briefly, for a contender to have left.
func (e *Engine) confirm(ctx context.Context, left <-chan error) error {
	if len(left) > 0 {
		return <-left
	}
	patience := time.NewTimer(e.Timeout / 2)
	defer patience.Stop()
	select {
	case err := <-left:
		return err
	case <-ctx.Done():
	case <-patience.C:
	}
	return nil
}
