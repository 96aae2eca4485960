package machine

import (
	"slices"

	"github.com/docent-go/docent/internal/line/contender"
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
func rankOf(depth int) int { return 2*min(depth, mostDepth) + 1 }

// room is what a machine knows of the tickets that wait for room.
type room struct {
	// ranks has the views with a backlog, in order of arrival within each rank.
	ranks []*list[*view]
	// waitingBytes is reserved for tickets that have not been granted yet.
	waitingBytes int
	// deadlock runs while views above rankOf(0) wait, and starts again whenever one is served.
	deadlock timer
}

// A backlog is a view's tickets that wait for room.
type backlog struct {
	tickets list[*Ticket]
	// depth is the most leases that any of their callers holds. It raises the rank of
	// the first ticket too, since the others have to wait for that one.
	depth int

	// rankLink is the view's place among those of its rank.
	rankLink link[*view]
}

// LacksRoom reports whether nothing but the budget keeps the ticket from joining the line.
func (t *Ticket) LacksRoom() bool {
	return t.nodeState == needsRoom && t.view.rank(t.view.backlog.tickets.first()) > 0
}

// rank returns the view's rank when t is the next to need room.
func (v *view) rank(t *Ticket) int {
	if v.counts.waitingBytes > 0 || v.soleHolder != nil {
		return 0
	}
	return max(rankOf(t.claim.Depth), rankOf(v.backlog.depth)-1)
}

// ceiling returns how much of the budget may be in use once a ticket of this rank has its room.
func (m *Machine) ceiling(rank int) int {
	budget := m.config.Budget
	if rank == 0 {
		return int(budget) / 4 * 3
	}
	forHolders := budget.HoldersCeiling() - budget.WaitersCeiling()
	return budget.HoldersCeiling() - 2*forHolders/(rank+1)
}

// reserve gives the ticket its room and adds it to its view, if its rank allows.
func (t *Ticket) reserve(rank int) bool {
	m := t.machine()
	if rank == 0 && m.room.waitingBytes+t.size > int(m.config.Budget)/4 {
		return false
	}
	if !m.session.Reserve(t.size, m.ceiling(rank)) {
		return false
	}
	t.nodeState = absent
	t.view.tickets.add(&t.viewLink, t)
	t.view.ticketsByID[t.id] = t
	return true
}

// reserveOrQueue gives a new ticket its room or a place in the backlog, or else refuses it.
func (t *Ticket) reserveOrQueue() error {
	m := t.machine()
	// The caller's own nodes stay for as long as it waits.
	needed := t.size + t.claim.HeldSize
	ceiling := m.ceiling(rankOf(t.claim.Depth))
	if needed > ceiling {
		return m.config.Budget.NeverRoom(needed, ceiling)
	}
	if t.claim.Try {
		return t.reserveForTry()
	}
	b := &t.view.backlog
	if b.tickets.empty() && t.reserve(t.view.rank(t)) {
		return nil
	}
	b.tickets.add(&t.viewLink, t)
	b.depth = max(b.depth, t.claim.Depth)
	return nil
}

// reserveForTry is for a ticket that cannot wait for room. It will soon give its room back or
// be a holder, so it ranks above waiters.
func (t *Ticket) reserveForTry() error {
	v := t.view
	if !v.backlog.tickets.empty() {
		return lease.ErrBusy
	}
	sureToFail := v.rank(t) == 0 && t.kind != contender.Reader && t.kind != contender.Permit
	switch {
	case sureToFail && !t.reserve(0):
		return lease.ErrBusy
	case !sureToFail && !t.reserve(rankOf(t.claim.Depth)+1):
		return t.machine().config.Budget.NoRoom(t.size)
	}
	return nil
}

// updateRank keeps the view among those of its rank for as long as it has a backlog.
func (v *view) updateRank() {
	b := &v.backlog
	if b.tickets.empty() {
		b.depth = 0
		b.rankLink.remove()
		return
	}
	rank := v.rank(b.tickets.first())
	r := &v.machine.room
	for len(r.ranks) <= rank {
		r.ranks = append(r.ranks, &list[*view]{})
	}
	r.ranks[rank].add(&b.rankLink, v)
}

// serveBacklog gives room to one ticket, of the highest rank that can have some. It reports whether there was one.
func (m *Machine) serveBacklog() bool {
	for rank := range slices.Backward(m.room.ranks) {
		if m.serveRank(rank) {
			if rank > rankOf(0) {
				m.timers.stop(&m.room.deadlock)
			}
			return true
		}
	}
	return false
}

func (m *Machine) serveRank(rank int) bool {
	for v := range m.room.ranks[rank].all {
		t := v.backlog.tickets.first()
		if t.reserve(rank) {
			v.backlog.rankLink.remove() // It goes to the back when it acts, so views take turns.
			t.changed()
			return true
		}
		// A request for many permits must not hold up other locks. But if a small one
		// does not fit, it is not worth looking further.
		if t.size <= int(m.config.Budget)/64 {
			break
		}
	}
	return false
}
