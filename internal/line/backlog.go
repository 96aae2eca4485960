package line

import (
	"container/list"
	"slices"
	"time"

	"github.com/docent-go/docent/lease"
)

// A ticket gets its nodes only once the session's budget has room for them. Until then it
// waits in memory, in its view's backlog, and other clients cannot see it.
//
// Room comes free only when holders finish, so waiters must never take what holders need.
// Each view with a backlog therefore has a rank, and a higher rank may fill more of the budget:
//
//   - Rank 0 is for a view in which the next ticket is sure to wait. It loses little by doing so
//     in memory, and all waiters together get only a quarter of the budget.
//   - Otherwise the rank is one more than the number of leases that the caller holds. Whoever
//     holds most can always go on, and will give room back.

// mostDepth bounds the ranks. Beyond it their ceilings would differ by less than a node.
const mostDepth = 32

// backlogs is what an engine knows of the tickets that wait for room.
type backlogs struct {
	ranks        []*list.List // of the views with a backlog, in order of arrival
	waitingBytes int          // reserved for tickets that have not been granted yet
	warned       time.Time    // when the user was last told that the budget is full
}

// A backlog is a view's tickets that wait for room.
type backlog struct {
	tickets list.List
	// depth is the most leases that any of their callers holds. It counts for the first
	// ticket too, since the others have to wait for that one.
	depth int

	rank  int
	place *list.Element // among the views of that rank
}

// rank returns the view's rank, for callers who hold depth leases.
func (v *view) rank(depth int) int {
	if v.counts.waitingBytes > 0 || v.soleHolder != nil {
		return 0
	}
	return depth + 1
}

// ceiling returns how much of the budget may be in use once a ticket of this rank has its room.
func (e *engine) ceiling(rank int) int {
	if rank == 0 {
		return e.session.Budget() / 4 * 3
	}
	least, most := e.session.WaitersCeiling(), e.session.HoldersCeiling()
	return most - (most-least)/rank
}

// reserve gives the ticket its room, if its rank allows.
func (e *engine) reserve(t *ticket, rank int) bool {
	if rank == 0 && e.waitingBytes+t.size > e.session.Budget()/4 {
		return false
	}
	t.reserved = e.session.Reserve(t.size, e.ceiling(rank))
	return t.reserved
}

// reserveOrQueue gives a new ticket its room or a place in the backlog, or else refuses it.
func (e *engine) reserveOrQueue(t *ticket) error {
	v, depth := t.view, min(lease.Depth(t.ctx), mostDepth)
	// The caller's own permits stay for as long as it waits.
	_, own := t.line.held(t.ctx)
	if ceiling := e.session.WaitersCeiling(); own+t.size > ceiling {
		return e.session.NeverRoom(own+t.size, ceiling)
	}
	if t.claim.Try {
		return e.reserveForTry(t, depth)
	}
	if v.backlog.tickets.Len() == 0 && e.reserve(t, v.rank(depth)) {
		return nil
	}
	t.place = v.backlog.tickets.PushBack(t)
	v.backlog.depth = max(v.backlog.depth, depth)
	return nil
}

// reserveForTry is for a ticket that cannot wait for room. It will soon give its room back or
// be a holder, so it ranks above waiters.
func (e *engine) reserveForTry(t *ticket, depth int) error {
	v := t.view
	sureToFail := v.rank(depth) == 0 && t.kind != Reader && t.kind != Permit
	switch {
	case v.backlog.tickets.Len() > 0, sureToFail && !e.reserve(t, 0):
		return lease.ErrBusy
	case t.reserved, e.reserve(t, depth+2):
		return nil
	}
	return e.session.NoRoom(t.size)
}

// leaveBacklog takes the ticket out of its view's backlog, if it is there.
func (t *ticket) leaveBacklog() {
	if t.place != nil {
		t.view.backlog.tickets.Remove(t.place)
		t.place = nil
	}
}

// eachInBacklog calls fn with the tickets in the view's backlog. fn may remove them.
func (v *view) eachInBacklog(fn func(*ticket)) {
	for place := v.backlog.tickets.Front(); place != nil; {
		t, _ := place.Value.(*ticket)
		place = place.Next()
		fn(t)
	}
}

// updateRank keeps the view among those of its rank for as long as it has a backlog.
func (v *view) updateRank() {
	e, b := v.engine, &v.backlog
	empty := b.tickets.Len() == 0
	if empty {
		b.depth = 0
	}
	rank := v.rank(b.depth)
	if b.place != nil && (empty || rank != b.rank) {
		e.ranks[b.rank].Remove(b.place)
		b.place = nil
	}
	if b.place == nil && !empty {
		for len(e.ranks) <= rank {
			e.ranks = append(e.ranks, list.New())
		}
		b.rank = rank
		b.place = e.ranks[rank].PushBack(v)
	}
}

// serveBacklogs gives whatever room there is to waiting tickets, the highest rank first.
func (e *engine) serveBacklogs() {
	for rank := range slices.Backward(e.ranks) {
		for e.serveNext(rank) {
		}
	}
}

// serveNext gives room to one ticket of the rank, and reports whether it could.
func (e *engine) serveNext(rank int) bool {
	for place := e.ranks[rank].Front(); place != nil; place = place.Next() {
		v, _ := place.Value.(*view)
		t, _ := v.backlog.tickets.Front().Value.(*ticket)
		if e.reserve(t, rank) {
			e.ranks[rank].MoveToBack(place) // Views take turns.
			t.leaveBacklog()
			v.tickets[t.id] = t
			t.progress()
			return true
		}
		// A request for many permits must not hold up other locks. But if a small one
		// does not fit, it is not worth looking further.
		if t.size <= e.session.Budget()/64 {
			break
		}
	}
	return false
}

func (e *engine) RoomFreed() { e.do(func() {}) } // Every call of do serves the backlogs.

// lacksRoom reports whether nothing but the budget keeps the ticket from joining the line.
func (t *ticket) lacksRoom() bool { return t.place != nil && t.view.backlog.rank > 0 }

// shouldWarn reports whether the user is to be told now that the ticket lacks room. That
// happens once a minute at most.
func (e *engine) shouldWarn(t *ticket) bool {
	if !t.lacksRoom() || time.Since(e.warned) < time.Minute {
		return false
	}
	e.warned = time.Now()
	return true
}
