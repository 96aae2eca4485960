package line

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/internal/line/machine"
	"github.com/docent-go/docent/internal/wire"
	"github.com/docent-go/docent/lease"
)

// An acquisition is the owner of one ticket: it passes the ticket's notices on to the goroutine
// that waits, and to the lease. The fields from ctx on are guarded by the engine's mutex.
type acquisition struct {
	line    *Line
	engine  *engine
	kind    contender.Kind
	permits int

	// outcome gets the end of a wait or a downgrade, which is nil for a grant.
	outcome chan error
	// removal gets the ticket's Removed notice.
	removal chan error
	// joined, if not nil, is closed when the ticket's nodes exist.
	joined chan struct{}
	limit  sharedLimit

	ctx     context.Context // gives the lease its values
	name    string          // the kind of lock, for errors and observers
	ticket  *machine.Ticket
	hold    *hold // the latest
	revoked bool
}

func acquisitionOf(owner machine.Owner) *acquisition {
	a, _ := owner.(*acquisition)
	return a
}

// queue takes a ticket and waits for its outcome. gate, if not nil, is released once the
// ticket's nodes exist.
func (l *Line) queue(ctx context.Context, s *wire.Session, claim Claim, gate *lease.Lease) (*lease.Lease, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if l.exhausted.Load() {
		if err := l.replaceDirectory(ctx, s, claim.Try); err != nil {
			return nil, err
		}
	}
	a := &acquisition{
		line: l, engine: engineOf(s), kind: claim.Kind, permits: claim.Permits,
		outcome: make(chan error, 1), removal: make(chan error, 1), limit: newSharedLimit(&claim),
		ctx: ctx, name: claim.Name,
	}
	holder := ctx
	if gate != nil {
		a.joined = make(chan struct{})
		// The gate counts among the caller's leases, since its waiters may have the room that the permits need.
		holder = gate.Context()
	}
	if err := a.join(a.machineClaim(holder, &claim)); err != nil {
		return nil, err
	}
	return a.await(ctx, gate)
}

// machineClaim adds to claim the line's settings, and the leases that holder derives from.
func (a *acquisition) machineClaim(holder context.Context, claim *Claim) machine.Claim {
	l := a.line
	c := machine.Claim{
		Dir: l.dir, Kind: claim.Kind, Try: claim.Try, Data: l.options.Data, Kazoo: l.options.Kazoo,
		Permits: claim.Permits, Limit: claim.Limit,
	}
	if claim.Gate != nil {
		c.Gate = claim.Gate.dir
	}
	for held := range lease.Holds(holder) {
		c.Depth++
		if h, ok := held.(*hold); ok && h.acquisition.engine == a.engine {
			c.HeldSize += h.acquisition.ticket.Size()
		}
	}
	return c
}

func (a *acquisition) join(claim machine.Claim) error {
	e := a.engine
	// The session may have ended before it had an engine to tell.
	err := e.session.Err()
	if err != nil {
		return err
	}
	warn := false
	e.step(func() {
		a.ticket, err = e.machine.Join(claim, a)
		warn = err == nil && a.ticket.LacksRoom() && time.Since(e.warned) >= time.Minute
		if warn {
			e.warned = time.Now()
		}
	})
	if warn {
		a.line.scope.Pool().Log().Warn("a lock waits for room", "path", a.line.path, "error", a.noRoom())
	}
	return err
}

func (a *acquisition) noRoom() error {
	return a.engine.session.Budget().NoRoom(a.ticket.Size())
}

// await waits for the outcome of a ticket that has joined.
func (a *acquisition) await(ctx context.Context, gate *lease.Lease) (*lease.Lease, error) {
	joined := a.joined
	var err error
	for err == nil {
		select {
		case <-joined:
			joined = nil
			leaveGate(gate)
		case <-a.limit.outdated():
			err = a.refreshLimit()
		case <-a.limit.doubted:
			err = a.refreshLimit()
		case <-ctx.Done():
			err = ctx.Err()
		case refusal := <-a.outcome:
			if refusal == nil {
				return a.hold.lease, nil
			}
			if errors.Is(refusal, lease.ErrBusy) {
				_ = a.awaitRemoval(ctx) // Or the next to try might take our node for a holder.
			}
			return nil, refusal
		}
	}
	return nil, a.giveUp(err)
}

// giveUp makes the ticket leave, even if it has just been granted. It adds to err that there
// was no room, if that is what the ticket waited for.
func (a *acquisition) giveUp(err error) error {
	e := a.engine
	e.step(func() {
		if a.ticket.LacksRoom() {
			err = fmt.Errorf("%w: %w", err, a.noRoom())
		}
		e.machine.Leave(a.ticket)
	})
	return err
}

// awaitRemoval waits until a leaving ticket's nodes are gone, or until it is clear
// that this will have to be finished in the background.
func (a *acquisition) awaitRemoval(ctx context.Context) error {
	select {
	case err := <-a.removal:
		return err
	case <-ctx.Done():
		return nil
	}
}

// notify carries out a notice. It is called under the engine's mutex, and never blocks.
func (a *acquisition) notify(n machine.Notice) {
	switch n.Kind {
	case machine.Joined:
		a.line.occupyDirectory(a.engine.session)
		if a.joined != nil {
			close(a.joined)
		}
	case machine.Granted:
		a.hold = newHold(a, n.Node, n.Token)
		a.outcome <- nil
	case machine.Refused:
		if errors.Is(n.Err, machine.ErrExhausted) {
			a.line.exhausted.Store(true)
		}
		a.outcome <- n.Err
	case machine.LeaseEnded:
		a.hold.finish(n.Err)
	case machine.Revoked:
		a.revoke()
	case machine.Removed:
		a.removal <- n.Err
	}
}

func (a *acquisition) ACL(path string) []zk.ACL { return a.line.scope.ACL(path, a.line.options.ACL) }
