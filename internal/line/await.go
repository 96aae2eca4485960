package line

import (
	"errors"
	"fmt"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/wire"
)

// mostWatchers bounds how many of a semaphore's waiters watch its directory. Any holder may
// leave first, so someone must. Several do so that admissions can overlap, but each of them
// lists for every change. Clients need not agree on the number.
const mostWatchers = 12

// A tail counts entries and keeps the last few.
type tail struct {
	n    int
	last [mostWatchers]*entry
}

func (t *tail) add(e *entry) { t.last[t.n%mostWatchers], t.n = e, t.n+1 }

// back returns the kth from the end, counting from 1.
func (t *tail) back(k int) *entry { return t.last[(t.n-k)%mostWatchers] }

// await sets the watch that the blocked entry at index i needs, and reports whether it is next in line.
func (v *view) await(i int) (next bool) {
	t := v.entries[i].local
	var ahead tally
	var waiters, blockers tail
	for j := range v.entries[:i] {
		e := &v.entries[j]
		if e.gone() {
			continue
		}
		if !ahead.admits(&e.contender, t.limit) {
			waiters.add(e)
		}
		// Local entries need no watch: they are struck from the view as they leave.
		if t.kind != Permit && e.local == nil && (!t.kind.shared() || !e.kind.shared()) {
			blockers.add(e)
		}
		ahead.add(&e.contender)
	}
	if t.kind == Permit {
		v.askGate()
		v.awaitPermits(&waiters, 2*min(max(t.limit, 1), mostWatchers/2))
	} else if blockers.n > 0 {
		v.awaitBlockers(&blockers)
		// Another client decides when it is granted, so its node had better still be there.
		t.wantWatch = true
		t.drive()
		// The listing under way will most likely say so, and a renewal should not wait for it.
		next = v.outdated
	}
	return next || waiters.n == 0
}

// awaitBlockers watches the last blocker, whose deletion is then the grant. With more
// than one it watches the second nearest, and lists again when that goes: the nearest
// is then at work, and by the time it is done it is known to be the last.
func (v *view) awaitBlockers(blockers *tail) {
	n := blockers.n
	if n == 1 || v.outdated {
		v.watch(blockers.back(1))
	} else {
		v.watch(blockers.back(2))
	}
	if (n > 1 && v.outdated || v.unsure) && v.listings == 0 {
		v.list(false)
	}
}

// awaitPermits watches the directory if fewer than watchers wait ahead. Otherwise it watches
// the waiter that many places ahead, who writes to its node when admitted, if it can be relied on to.
func (v *view) awaitPermits(waiters *tail, watchers int) {
	if waiters.n >= watchers && !v.outdated {
		if e := waiters.back(watchers); e.id != "" && e.local == nil && !e.written {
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
