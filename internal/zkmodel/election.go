package zkmodel

import (
	"cmp"
	"slices"
)

// scheduleElection is called on every change that may let a server find a leader. So servers
// that have none need no timer of their own.
func (e *Ensemble) scheduleElection() { e.clock.After(e.config.ElectionTime, e.elect) }

// elect finds a leader for the servers that have looked for long enough. They join the latest
// leader if they can reach it. The rest elect a new one, if they are a majority.
func (e *Ensemble) elect() {
	var looking []*server
	for _, s := range e.servers {
		if s.stopped || s.serving() || e.clock.elapsed-s.lookingSince < e.config.ElectionTime {
			continue
		}
		if e.latest.inOffice() && e.connected(s, e.latest.server) {
			s.follow(e.latest)
		} else {
			looking = append(looking, s)
		}
	}

	// A server votes only for one whose log is as long as its own. Every committed transaction
	// is in the log of one of any majority, and so it is in the winner's.
	slices.SortFunc(looking, func(a, b *server) int {
		return cmp.Or(cmp.Compare(b.lastLogged(), a.lastLogged()), cmp.Compare(b.index, a.index))
	})
	for i, candidate := range looking {
		var voters []*server
		for _, s := range looking[i+1:] {
			if e.connected(s, candidate) {
				voters = append(voters, s)
			}
		}
		if 1+len(voters) >= e.config.quorum() {
			e.inaugurate(candidate, voters)
			if i > 0 {
				// Those with longer logs found no majority, and may be able to join.
				e.scheduleElection()
			}
			return
		}
	}
}

// inaugurate commits the winner's whole log, and begins a new epoch.
func (e *Ensemble) inaugurate(winner *server, voters []*server) {
	for winner.log.len() > 0 {
		winner.apply(winner.log.pop())
	}
	if e.config.Servers > 1 {
		epoch := winner.applied.Zxid>>32 + 1
		winner.apply(&Txn{Zxid: epoch << 32, Kind: newEpoch})
	}
	e.latest = winner.lead()
	for _, s := range voters {
		s.follow(e.latest)
	}
}
