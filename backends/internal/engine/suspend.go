package engine

import (
	"errors"
	"maps"
	"slices"

	"github.com/docent-go/docent/internal/suspend"
)

// Deadlines are kept on a clock that stands still during a suspend, while the store
// goes on counting. So a suspend ends every hold that was asked for before it.

var errSuspended = errors.New("the machine was suspended")

// watchForSuspend makes sure that every suspend from now on is noticed, for as long as
// the engine has claims. One goroutine serves them all. The caller must be a claim
// that has not left.
func (e *Engine) watchForSuspend() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.watching {
		return
	}
	e.watching = true
	mark := suspend.Now()
	e.Go(func() {
		for Sleep(e.open, suspend.PollInterval) && !e.stopWatchingIfIdle() {
			if suspend.Since(mark) {
				mark = suspend.Now()
				e.loseSuspended()
			}
		}
	})
}

func (e *Engine) stopWatchingIfIdle() (stopped bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.watching = len(e.claims) > 0
	return !e.watching
}

func (e *Engine) loseSuspended() {
	// A claim takes the engine's mutex under its own, so the two are not held together here.
	e.mu.Lock()
	claims := slices.Collect(maps.Keys(e.claims))
	e.mu.Unlock()
	for _, c := range claims {
		c.loseIfSuspended()
	}
}

// loseIfSuspended ends the claim's leases if it was granted on a request from before a suspend.
func (c *claim) loseIfSuspended() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.loseIfSuspendedLocked()
}

func (c *claim) loseIfSuspendedLocked() {
	if c.end != nil && !c.over && suspend.Since(c.asked) {
		c.lose(errSuspended)
	}
}
