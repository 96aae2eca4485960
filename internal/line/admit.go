package line

import (
	"errors"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/wire"
	"github.com/docent-go/docent/lease"
)

// advance grants what can be granted, and arranges to hear when more can.
//
// Whatever keeps the first local waiter out keeps the later ones out too, so only
// that one needs a watch.
func (v *view) advance() {
	v.updateRank()
	if len(v.tickets) == 0 && v.backlog.tickets.Len() == 0 {
		v.engine.forget(v)
	}
	for len(v.entries) > 0 && v.entries[0].gone() {
		v.entries = v.entries[1:]
	}
	next := false
	if !v.engine.offline {
		if blocked := v.admit(); blocked >= 0 {
			next = v.await(blocked)
		}
		if c := v.counts; v.listings == 0 && c.unlisted > 0 && (c.listed < listAhead || c.urgent > 0) {
			v.list(false)
		}
	} else {
		next = v.expecting && v.counts.unlisted+v.counts.listed > 0
	}
	if v.counts.listed == 0 {
		v.entries = nil
	}
	if next != v.expecting {
		if v.expecting = next; next {
			v.engine.session.Expect(1)
		} else {
			v.engine.session.Expect(-1)
		}
	}
}

// admit grants waiters in order and turns away the hasty. It returns the index of the
// first waiter that others keep out, or -1.
func (v *view) admit() (blocked int) {
	var ahead tally
	blocked = -1
	stopped, vetted := false, true
	for i := 0; i < len(v.entries) && v.counts.listed > 0 && (!stopped || v.counts.urgent > 0); i++ {
		e := &v.entries[i]
		if e.gone() {
			continue
		}
		if e.kind == Unknown && !e.vetted {
			vetted = false
			v.vet(e)
		}
		if t := e.local; t != nil && t.state == waiting && t.listed {
			switch admitted := ahead.admits(&e.contender, t.limit); {
			case stopped && !t.hasty():
			case t.heldBack() || t.limitInDoubt():
				stopped = true
			case !admitted && t.hasty() && vetted:
				t.turnAway()
				continue
			case stopped:
			case !admitted:
				stopped, blocked = true, i
			default:
				stopped = !v.tryGrant(e)
			}
		}
		ahead.add(&e.contender)
	}
	return blocked
}

func (t *ticket) turnAway() {
	if t.claim.Try {
		t.fail(lease.ErrBusy)
	} else {
		t.fail(errGated)
	}
	t.drive()
}

// tryGrant grants an admitted entry, unless something must be confirmed first.
func (v *view) tryGrant(e *entry) bool {
	t := e.local
	switch {
	case t.kind == Writer && v.unsure:
		if v.listings == 0 {
			v.list(false)
		}
		return false
	case t.czxid == 0:
		return false
	case !v.engine.session.Hold():
		if !v.stalled {
			v.stalled, v.engine.stalled = true, append(v.engine.stalled, v)
		}
		return false
	}
	t.grant(e.exclusive())
	t.drive()
	return true
}

// vet asks whether a child with an unfamiliar name is ephemeral. If not, it is no contender.
func (v *view) vet(e *entry) {
	if e.vetting {
		return
	}
	e.vetting = true
	v.ask(wire.Exists, e.name, func(i int, r *wire.Reply) {
		e := &v.entries[i]
		e.vetted, e.ignored = true, errors.Is(r.Err, zk.ErrNoNode) || r.Err == nil && r.Stat.EphemeralOwner == 0
	})
}
