package zkmodel

import "time"

// A follower is one server's connection to a leader, with both its ends [Follower,
// LearnerHandler]. Either end may close without the other knowing. What arrives at a closed
// end is ignored.
type follower struct {
	server   *server
	leader   *leader
	up, down *Link // to the leader, and from it

	followerClosed, leaderClosed bool
	followerHeard, leaderHeard   time.Duration // when each end last received something

	// noted are the clients that the follower has heard from since its last report.
	noted []*Conn

	// The frequent messages that carry nothing are bound once, so as not to allocate.
	onPing, onCommit, onEmptyReport func()
}

// follow brings the server up to date with a leader, and starts to serve. Proposals in its
// log that were never committed are dropped.
func (s *server) follow(l *leader) {
	s.log.clear()
	for s.applied != l.server.applied {
		s.apply(s.applied.next)
	}
	now := s.clock.elapsed
	f := &follower{
		server: s, leader: l, followerHeard: now, leaderHeard: now,
		up:   s.ensemble.openLink(s, l.server),
		down: s.ensemble.openLink(l.server, s),
	}
	f.onPing = f.report
	f.onCommit = f.commit
	f.onEmptyReport = func() { f.leaderReceives() }
	s.follower = f

	earlier := l.followerOn(s)
	if earlier != nil {
		l.drop(earlier)
	}
	l.followers = append(l.followers, f)
	// The leader may have counted this server's ack of an outstanding proposal already, so
	// the proposal must not be missing from the log for even a moment.
	for _, txn := range l.server.log.all() {
		f.logProposal(txn)
	}
	f.checkLeader()
}

// followerOn returns the leader's connection to a server, or nil.
func (l *leader) followerOn(s *server) *follower {
	for _, f := range l.followers {
		if f.server == s {
			return f
		}
	}
	return nil
}

// followerReceives begins the arrival of every message from the leader. It reports whether
// the follower still listens.
func (f *follower) followerReceives() bool {
	f.followerHeard = f.server.clock.elapsed
	return !f.followerClosed
}

// leaderReceives is the same for every message to the leader.
func (f *follower) leaderReceives() bool {
	f.leaderHeard = f.server.clock.elapsed
	return !f.leaderClosed
}

// checkLeader gives up on a leader that has been silent for syncLimit.
func (f *follower) checkLeader() {
	if f.followerClosed {
		return
	}
	deadline := f.followerHeard + f.leader.config.syncTimeout()
	if f.server.clock.elapsed >= deadline {
		f.server.lookForLeader()
		return
	}
	f.server.clock.at(deadline, f.checkLeader)
}

func (f *follower) closeFollowerEnd() {
	f.followerClosed = true
	f.up.Send(func() {
		if f.leaderReceives() {
			f.leader.drop(f)
		}
	})
}

func (f *follower) closeLeaderEnd() {
	f.leaderClosed = true
	f.down.Send(func() {
		if f.followerReceives() {
			f.server.lookForLeader()
		}
	})
}

// submit notes a client's request, and forwards it if it is a write or a sync.
func (f *follower) submit(c *call) {
	if !c.conn.noted {
		c.conn.noted = true
		f.noted = append(f.noted, c.conn)
	}
	if !c.write && c.Op != OpSync {
		return
	}
	c.waiting = true
	f.up.Send(func() {
		if f.leaderReceives() {
			f.leader.enqueue(c, f)
		}
	})
}

// report answers the leader's ping. Nothing else tells the leader of the clients' requests.
func (f *follower) report() {
	if !f.followerReceives() {
		return
	}
	if len(f.noted) == 0 {
		f.up.Send(f.onEmptyReport)
		return
	}
	conns := f.noted
	f.noted = nil
	for _, c := range conns {
		c.noted = false
	}
	f.up.Send(func() {
		if f.leaderReceives() {
			for _, c := range conns {
				f.leader.touch(c)
			}
		}
	})
}

func (f *follower) revalidate(c *Conn) {
	f.up.Send(func() {
		if !f.leaderReceives() {
			return
		}
		valid := f.leader.revalidate(c, f)
		f.down.Send(func() {
			if f.followerReceives() {
				c.greet(valid)
			}
		})
	})
}

func (f *follower) sendProposal(txn *Txn) {
	f.down.Send(func() {
		if f.followerReceives() {
			f.logProposal(txn)
		}
	})
}

func (f *follower) logProposal(txn *Txn) {
	f.server.log.push(txn)
	f.up.Send(func() {
		if f.leaderReceives() {
			f.leader.acknowledge(txn, f.server)
		}
	})
}

// commit applies the oldest proposal, since commits come in the order of proposals.
func (f *follower) commit() {
	if f.followerReceives() {
		f.server.apply(f.server.log.pop())
	}
}

func (f *follower) sendSynced(c *call) {
	f.down.Send(func() {
		if f.followerReceives() {
			f.server.complete(c)
		}
	})
}
