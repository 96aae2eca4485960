package line

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/lease"
)

// A hold is the lease.Hold of one grant. A ticket that is downgraded has two, one after the other.
type hold struct {
	acquisition *acquisition
	name        string // the kind of lock, for errors and observers
	node        string
	token       int64
	since       time.Time
	lease       *lease.Lease
	end         func(error)

	// These are guarded by the engine's mutex.
	ended   bool
	revoked chan struct{} // made on demand
}

func newHold(a *acquisition, node string, token int64) *hold {
	h := &hold{acquisition: a, name: a.name, node: node, token: token, since: time.Now()}
	h.lease, h.end = lease.New(a.ctx, a.line.key(), h)
	return h
}

// finish ends the lease, if Release has not done so already, and reports the hold.
func (h *hold) finish(reason error) {
	line := h.acquisition.line
	h.ended = true
	var loss error
	if !errors.Is(reason, lease.ErrReleased) {
		loss = line.Error(h.name, fmt.Errorf("%w: %w", lease.ErrLost, reason))
		reason = loss
	}
	h.end(reason)
	if h.name != "" { // A semaphore's gate has none, and is not the user's hold.
		line.scope.Pool().Observe(session.Observation{Kind: session.Held, Name: h.name, Path: line.path, Duration: time.Since(h.since), Err: loss})
	}
}

func (h *hold) Token() int64 { return h.token }

func (h *hold) ValidUntil() time.Time { return h.acquisition.engine.session.ValidUntil() }

func (h *hold) Release(ctx context.Context) error {
	a := h.acquisition
	live := false
	a.engine.step(func() {
		live = !h.ended
		if live {
			a.engine.machine.Leave(a.ticket)
		}
	})
	if !live {
		return nil
	}
	return a.line.Error("release", a.awaitRemoval(ctx))
}

// Node withholds the path if it is too late for it to make a sound guard.
func (h *hold) Node() string {
	a := h.acquisition
	sound := false
	a.engine.step(func() { sound = a.engine.machine.Expose(a.ticket) })
	if !sound {
		return ""
	}
	return proto.Join(a.line.dir, h.node)
}

func (h *hold) Revoked() <-chan struct{} {
	a := h.acquisition
	var revoked chan struct{}
	a.engine.step(func() {
		a.engine.machine.WatchForRevocation(a.ticket)
		if h.revoked == nil {
			h.revoked = make(chan struct{})
			if a.revoked {
				close(h.revoked)
			}
		}
		revoked = h.revoked
	})
	return revoked
}

// revoke passes a revocation on to the acquisition's hold, and to any later one.
func (a *acquisition) revoke() {
	if !a.revoked && a.hold != nil && a.hold.revoked != nil {
		close(a.hold.revoked)
	}
	a.revoked = true
}
