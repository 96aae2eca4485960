package line

import (
	"errors"
	"fmt"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/wire"
	"github.com/docent-go/docent/lease"
)

// permitWatchers is how many of a semaphore's waiters watch its directory. Any holder
// may leave first, so someone must; several do so that admissions can overlap.
const permitWatchers = 8

// advance grants what can be granted, and arranges to hear when more can.
//
// Whatever keeps the first local waiter out keeps the later ones out too, so only
// that one needs a watch.
func (v *view) advance() {
	if len(v.tickets) == 0 {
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

// await sets the watch that the blocked entry at index i needs, and reports whether it is next in line.
func (v *view) await(i int) (next bool) {
	t := v.entries[i].local
	var ahead tally
	var waiters, blockers []*entry
	for j := range v.entries[:i] {
		e := &v.entries[j]
		if e.gone() {
			continue
		}
		if !ahead.admits(&e.contender, t.limit) {
			waiters = append(waiters, e)
		}
		// Local entries need no watch: they are struck from the view as they leave.
		if t.kind != Permit && e.local == nil && (!t.kind.shared() || !e.kind.shared()) {
			blockers = append(blockers, e)
		}
		ahead.add(&e.contender)
	}
	if t.kind == Permit {
		v.awaitPermits(waiters)
	} else if len(blockers) > 0 {
		v.awaitBlockers(blockers)
		// Another client decides when it is granted, so its node had better still be there.
		t.wantWatch = true
		t.drive()
	}
	return len(waiters) == 0
}

// awaitBlockers watches the last blocker, whose deletion is then the grant. With more
// than one it watches the second nearest, and lists again when that goes: the nearest
// is then at work, and by the time it is done it is known to be the last.
func (v *view) awaitBlockers(blockers []*entry) {
	n := len(blockers)
	if n == 1 || v.outdated {
		v.watch(blockers[n-1])
	} else {
		v.watch(blockers[n-2])
	}
	if (n > 1 && v.outdated || v.unsure) && v.listings == 0 {
		v.list(false)
	}
}

// awaitPermits watches the directory if few wait ahead. Otherwise it watches the waiter
// permitWatchers places ahead, who writes to its node when admitted, if it can be relied on to.
func (v *view) awaitPermits(waiters []*entry) {
	if n := len(waiters); n >= permitWatchers && !v.outdated {
		if e := waiters[n-permitWatchers]; e.id != "" && e.local == nil && !e.written {
			v.watch(e)
			return
		}
	}
	if (!v.dirWatched || v.outdated) && v.listings == 0 {
		v.list(true)
	}
}

func (v *view) watch(e *entry) {
	if e.watched {
		return
	}
	e.watched = true
	v.ask(wire.Get, e.name, func(i int, r *wire.Reply) {
		switch e := &v.entries[i]; {
		case r.Err == nil:
			e.written = r.Stat.Version > 0
		case errors.Is(r.Err, zk.ErrNoNode):
			v.depart(i, false)
		default:
			e.watched = false
			v.failFirstBehind(i, fmt.Errorf("watch %q: %w", e.name, r.Err))
		}
	})
}

// ask reads another client's node, with a watch if it is a Get, and hands the reply
// to handle if the node is still among the entries.
func (v *view) ask(kind wire.Kind, name string, handle func(i int, r *wire.Reply)) {
	call := &wire.Call{Op: wire.Op{Kind: kind, Path: wire.Join(v.dir, name)}, Watch: kind == wire.Get}
	v.engine.send(call, func(r *wire.Reply) {
		if v.engine.broken(r) {
			return
		}
		if i := v.find(name); i >= 0 {
			handle(i, r)
			v.advance()
		}
	})
}

func (v *view) failFirstBehind(i int, err error) {
	for _, e := range v.entries[i:] {
		if t := e.local; t != nil && t.state == waiting {
			t.fail(err)
			t.drive()
			return
		}
	}
}
