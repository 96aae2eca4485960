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
//   - Otherwise the rank grows with the number of leases that the caller holds; see rankOf. So
//     those who hold most go first, finish, and give room back.

// mostDepth bounds the ranks. Beyond it their ceilings would differ by less than a node.
const mostDepth = 32

// rankOf returns the rank of a caller who holds depth leases. The ranks in between are for
// tickets that must go ahead of one depth, and yet leave room for the next.
func rankOf(depth int) int { return 2*depth + 1 }

// backlogs is what an engine knows of the tickets that wait for room.
type backlogs struct {
	ranks        []*list.List // of the views with a backlog, in order of arrival
	waitingBytes int          // reserved for tickets that have not been granted yet
	warned       time.Time    // when the user was last told that the budget is full

	// deadlock runs while views above rankOf(0) wait, and starts again whenever one is served.
	deadlock *time.Timer
}

// A backlog is a view's tickets that wait for room.
type backlog struct {
	tickets list.List
	// depth is the most leases that any of their callers holds. It raises the rank of
	// the first ticket too, since the others have to wait for that one.
	depth int

	rank  int
	place *list.Element // among the views of that rank
}

func (b *backlog) first() *ticket {
	t, _ := b.tickets.Front().Value.(*ticket)
	return t
}

// rank returns the view's rank when t is the next to need room.
func (v *view) rank(t *ticket) int {
	if v.counts.waitingBytes > 0 || v.soleHolder != nil {
		return 0
	}
	return max(rankOf(t.depth), rankOf(v.backlog.depth)-1)
}

// ceiling returns how much of the budget may be in use once a ticket of this rank has its room.
func (e *engine) ceiling(rank int) int {
	if rank == 0 {
		return e.session.Budget() / 4 * 3
	}
	least, most := e.session.WaitersCeiling(), e.session.HoldersCeiling()
	return most - 2*(most-least)/(rank+1)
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
	v := t.view
	needed := t.size
	for held := range lease.Holds(t.ctx) {
		t.depth = min(t.depth+1, mostDepth)
		// The caller's own nodes stay for as long as it waits.
		if h, ok := held.(*hold); ok && h.ticket.engine() == e {
			needed += h.ticket.size
		}
	}
	if ceiling := e.ceiling(rankOf(t.depth)); needed > ceiling {
		return e.session.NeverRoom(needed, ceiling)
	}
	if t.claim.Try {
		return e.reserveForTry(t)
	}
	if v.backlog.tickets.Len() == 0 && e.reserve(t, v.rank(t)) {
		return nil
	}
	t.place = v.backlog.tickets.PushBack(t)
	v.backlog.depth = max(v.backlog.depth, t.depth)
	return nil
}

// reserveForTry is for a ticket that cannot wait for room. It will soon give its room back or
// be a holder, so it ranks above waiters.
func (e *engine) reserveForTry(t *ticket) error {
	v := t.view
	sureToFail := v.rank(t) == 0 && t.kind != Reader && t.kind != Permit
	switch {
	case v.backlog.tickets.Len() > 0, sureToFail && !e.reserve(t, 0):
		return lease.ErrBusy
	case t.reserved, e.reserve(t, rankOf(t.depth)+1):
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
	rank := 0
	if empty {
		b.depth = 0
	} else {
		rank = v.rank(b.first())
	}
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
			if rank > rankOf(0) {
				e.stopDeadlockTimer()
			}
		}
	}
	e.watchForDeadlock()
}

// serveNext gives room to one ticket of the rank, and reports whether it could.
func (e *engine) serveNext(rank int) bool {
	for place := e.ranks[rank].Front(); place != nil; place = place.Next() {
		v, _ := place.Value.(*view)
		t := v.backlog.first()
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
