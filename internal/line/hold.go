package line

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/wire"
	"github.com/docent-go/docent/lease"
)

// Revocation is the data with which Curator asks a holder to let go.
const Revocation = "__REVOKE__"

// A hold is the lease.Hold of a granted ticket.
type hold struct {
	ticket *ticket
	node   string
	token  int64
	since  time.Time
	lease  *lease.Lease
	end    func(error)

	revoked chan struct{} // made on demand; guarded by the engine's mutex
}

// grant gives the ticket its lease. The session must already count it as held.
func (t *ticket) grant(exclusive bool) {
	h := &hold{ticket: t, node: t.nodes[0], since: time.Now()}
	t.view.soleHolder = nil
	if exclusive {
		h.token, t.view.soleHolder = t.czxid, t
	}
	h.lease, h.end = lease.New(t.ctx, t.line.key(), h)
	t.hold, t.state, t.announce = h, holding, t.kind == Permit && !t.unseen
	t.outcome <- nil
}

// finish ends the lease, if Release has not done so already, and reports the hold.
func (h *hold) finish(reason error) {
	if !errors.Is(reason, lease.ErrReleased) {
		reason = h.ticket.line.Error(h.ticket.claim.Name, fmt.Errorf("%w: %w", lease.ErrLost, reason))
	}
	h.end(reason)
	if errors.Is(reason, lease.ErrReleased) {
		reason = nil
	}
	if t := h.ticket; t.claim.Name != "" { // A semaphore's gate has none, and is not the user's hold.
		t.line.scope.Pool().Observe(wire.Observation{
			Kind: wire.Held, Name: t.claim.Name, Path: t.line.path, Duration: time.Since(h.since), Err: reason,
		})
	}
}

func (h *hold) Token() int64 { return h.token }

func (h *hold) ValidUntil() time.Time { return h.ticket.engine().session.ValidUntil() }

func (h *hold) Release(ctx context.Context) error {
	t, current := h.ticket, false
	t.engine().update(t, func() {
		if current = t.hold == h && t.state == holding; current {
			t.abandon()
		}
	})
	if !current {
		return nil
	}
	return t.line.Error("release", t.awaitRemoval(ctx))
}

// Node turns off the early local hand-over; see ticket.blocks. If it is too late for
// that, the path would make an unsound guard and is withheld.
func (h *hold) Node() string {
	t := h.ticket
	path := t.path(h.node)
	t.engine().do(func() {
		if t.state == leaving && !t.exposed {
			path = ""
		} else {
			t.exposed = true
		}
	})
	return path
}

func (h *hold) Revoked() <-chan struct{} {
	t := h.ticket
	t.engine().update(t, func() { t.wantWatch = true })
	t.engine().mu.Lock()
	defer t.engine().mu.Unlock()
	if h.revoked == nil {
		if h.revoked = make(chan struct{}); t.revoked {
			close(h.revoked)
		}
	}
	return h.revoked
}

// watchSelf watches the ticket's own nodes, to learn of a deletion or a revocation.
func (t *ticket) watchSelf() {
	if !t.wantWatch || t.watched {
		return
	}
	t.watched = true
	for _, node := range t.nodes {
		t.watchOwn(node)
	}
}

func (t *ticket) watchOwn(node string) {
	t.engine().send(&wire.Call{Op: wire.Op{Kind: wire.Get, Path: t.path(node)}, Watch: true}, func(r *wire.Reply) {
		switch {
		case t.engine().broken(r):
			t.watched = false
		case !t.owns(node):
		case errors.Is(r.Err, zk.ErrNoNode):
			t.fail(errNodeDeleted)
		case r.Err != nil: // A node that cannot be watched could be deleted without our knowing.
			t.fail(fmt.Errorf("watch its own node: %w", r.Err))
		default:
			if t.czxid == 0 {
				t.czxid = r.Stat.Czxid
			}
			if !t.revoked && string(r.Data) == Revocation {
				if t.revoked = true; t.hold != nil && t.hold.revoked != nil {
					close(t.hold.revoked)
				}
			}
		}
		t.progress()
	})
}

// owns reports whether the loss of node would matter to the ticket now.
func (t *ticket) owns(node string) bool { return t.state <= holding && slices.Contains(t.nodes, node) }

// sendAnnouncement writes to an admitted permit's first node, which wakes whoever
// took it for a waiter. Version 0 keeps it from overwriting a revocation.
func (t *ticket) sendAnnouncement() {
	if !t.announce {
		return
	}
	t.announce = false
	op := wire.Op{Kind: wire.Set, Path: t.path(t.nodes[0]), Data: t.line.options.Data, Version: 0}
	t.engine().send(wire.Atomic(op), func(r *wire.Reply) { t.announce = t.engine().broken(r) })
}
