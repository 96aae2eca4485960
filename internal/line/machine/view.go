package machine

import (
	"slices"
	"time"

	"github.com/docent-go/docent/internal/line/contender"
)

// A view is what the session knows of one directory. It exists while it has tickets, or orphans to scan for.
type view struct {
	machine *Machine
	dir     string

	tickets     list[*Ticket] // those that have room
	ticketsByID map[string]*Ticket
	backlog     backlog
	counts      counts
	// soleHolder is the local ticket that holds exclusively, if there is one.
	soleHolder *Ticket

	// entries is the head of the last listing, less those known to have gone.
	entries []entry
	// outdated means that a remote entry has changed since that listing, so a new one may admit someone.
	outdated bool
	// mayHideReader means that a remote writer has changed since, and may have left a reader in its place.
	mayHideReader bool
	// lastRemote is the number of the last remote node, or unknownLastRemote. See announce.go.
	lastRemote int64

	listings         listings
	directoryWatched bool
	// watchRefresh runs while a waiter is blocked, and renews the watches on the entries and the
	// directory. It does not cover a ticket's own watches, or those in rival.go.
	watchRefresh timer
	orphans      orphanScan
	// expecting means that the first local waiter is next in line, and the session has been told.
	expecting bool

	// semaphore means that the view has had a permit.
	semaphore bool
	// pathUnreadableUntil is when to try that semaphore's path again, after a listing of it was refused.
	pathUnreadableUntil time.Time

	allLink, changedLink, renewalLink link[*view]
}

// An entry is a contender in a view.
type entry struct {
	contender.Contender
	local *Ticket // nil for a remote one
	notes
}

// notes are what has been learnt of a remote entry's first node. They outlast a listing.
type notes struct {
	watched bool
	// written means that the node may never be written to again, so it is no use waiting for its announcement.
	written  bool
	lifetime lifetime
}

// gone reports whether the entry keeps nobody out.
func (e *entry) gone() bool {
	if e.local != nil {
		return !e.local.blocks()
	}
	return e.lifetime == notEphemeral
}

// waiter returns the entry's ticket if that is local and may be granted on this entry, or else nil.
func (e *entry) waiter() *Ticket {
	if e.local != nil && e.local.phase == waiting && e.local.listed {
		return e.local
	}
	return nil
}

func newView(m *Machine, dir string) *view {
	return &view{machine: m, dir: dir, ticketsByID: map[string]*Ticket{}, lastRemote: unknownLastRemote}
}

// remember adds a view to the machine, unless it is there.
func (m *Machine) remember(v *view) {
	if m.views == nil {
		m.views = map[string]*view{}
	}
	m.views[v.dir] = v
	m.allViews.add(&v.allLink, v)
}

// forget drops a view that has nothing left to do. Its replies may still come, and change nothing.
func (m *Machine) forget(v *view) {
	v.allLink.remove()
	v.renewalLink.remove()
	m.timers.stop(&v.listings.pause)
	m.timers.stop(&v.watchRefresh)
	delete(m.views, v.dir)
	if len(m.views) == 0 {
		m.views = nil // A map never shrinks.
	}
	m.outbox.next.Vacated = append(m.outbox.next.Vacated, v.dir)
}

// changed must follow every change to the view. It has the view act.
func (v *view) changed() {
	if v.allLink.inList() {
		v.machine.changedViews.add(&v.changedLink, v)
	}
}

// act grants what can be granted, and arranges to hear when more can.
func (v *view) act() {
	m := v.machine
	for len(v.entries) > 0 && v.entries[0].gone() {
		v.entries = v.entries[1:]
	}
	if m.online {
		blocked := v.admit()
		next := false
		if blocked != nobody {
			next = v.watchFor(blocked)
			v.scheduleWatchRefresh()
		}
		v.expect(next)
		v.deleteOrphans()
		v.listIfNeeded()
	} else if v.counts.listed+v.counts.unlisted == 0 {
		// Otherwise whoever was next stays so, and has the session hurry to reconnect.
		v.expect(false)
	}
	v.scheduleOrphanScan()
	v.forgetLastRemote()
	v.updateRank()
	if v.counts.listed == 0 {
		v.entries = nil
	}
	if v.tickets.empty() && v.backlog.tickets.empty() && !v.orphans.active() {
		m.forget(v)
	}
}

// expect tells the session whether a grant may come at any moment, so that it keeps the deadline fresh.
func (v *view) expect(next bool) {
	switch {
	case next && !v.expecting:
		v.machine.session.Expect(1)
	case !next && v.expecting:
		v.machine.session.Expect(-1)
	}
	v.expecting = next
}

// nobody stands in for an index among the entries.
const nobody = -1

// find returns the index of the entry whose first node is name, or nobody.
func (v *view) find(name string) int {
	return slices.IndexFunc(v.entries, func(e entry) bool { return e.Name == name })
}
