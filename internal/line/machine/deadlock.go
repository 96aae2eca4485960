package machine

import "slices"

// Ranks cannot rule out every deadlock over room, since nobody says how much more they will need.
// So callers who hold leases are refused once none of them has got room for a whole session timeout.

// watchForDeadlock keeps the timer running for as long as such callers wait.
func (m *Machine) watchForDeadlock() {
	holdersWait := slices.ContainsFunc(m.holdersRanks(), func(views *list[*view]) bool { return !views.empty() })
	if !holdersWait {
		m.timers.stop(&m.room.deadlock)
	} else if !m.room.deadlock.running() {
		m.timers.start(&m.room.deadlock, m.session.Timeout(), m.refuseHolders)
	}
}

// holdersRanks returns the ranks of the views in which callers who hold leases wait for room.
func (m *Machine) holdersRanks() []*list[*view] {
	return m.room.ranks[min(rankOf(0)+1, len(m.room.ranks)):]
}

// refuseHolders fails the callers who hold leases and wait for room, so that they let go.
func (m *Machine) refuseHolders() {
	for _, views := range m.holdersRanks() {
		for v := range views.all {
			for t := range v.backlog.tickets.all {
				if t.claim.Depth > 0 {
					t.fail(m.config.Budget.NoRoom(t.size))
				}
			}
			v.backlog.depth = 0
			v.changed()
		}
	}
}
