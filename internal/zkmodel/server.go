package zkmodel

import (
	"maps"
	"math/bits"
	"slices"
	"time"
)

// A server is stopped, looks for a leader, leads or follows.
type server struct {
	ensemble *Ensemble
	clock    *Clock
	index    int

	// These are on disk, and survive a restart.
	tree     *tree
	timeouts map[int64]time.Duration // of the sessions that are open
	applied  *Txn                    // the last that the tree shows
	log      queue[*Txn]             // proposals that it has not yet seen committed

	stopped      bool
	lookingSince time.Duration
	leader       *leader   // nil unless it leads
	follower     *follower // nil unless it follows

	sessions                  map[int64]*localSession
	dataWatches, childWatches watchTable
}

// A serverSet has a bit for each server's index.
type serverSet uint64

func (set serverSet) with(s *server) serverSet { return set | 1<<s.index }

func (set serverSet) len() int { return bits.OnesCount64(uint64(set)) }

func (s *server) serving() bool { return s.leader != nil || s.follower != nil }

func (s *server) lastLogged() int64 {
	if s.log.len() > 0 {
		return s.log.last().Zxid
	}
	return s.applied.Zxid
}

// apply makes a committed transaction visible on this server. Events go out before the reply,
// and before any read that could show the change.
func (s *server) apply(txn *Txn) {
	for i := range txn.Changes {
		s.tree.apply(&txn.Changes[i], txn)
	}
	endsSession := txn.Kind == SessionClosed || txn.Kind == SessionExpiry
	if endsSession {
		delete(s.timeouts, txn.Session)
	}
	if txn.Kind == SessionOpened {
		s.timeouts[txn.Session] = txn.timeout
	}
	s.applied = txn
	s.ensemble.record(txn, s)

	for i := range txn.Changes {
		s.fireWatches(&txn.Changes[i])
	}
	if txn.call != nil && txn.call.conn.server == s {
		s.complete(txn.call)
	}
	if endsSession {
		s.hangUpOn(txn.Session)
	}
}

// stopServing ends the server's part in a quorum, and hangs up on all its clients.
func (s *server) stopServing() {
	if s.leader != nil {
		s.leader.closeFollowers()
		s.leader = nil
	}
	if s.follower != nil {
		s.follower.closeFollowerEnd()
		s.follower = nil
	}
	for _, id := range slices.Sorted(maps.Keys(s.sessions)) {
		s.hangUpOn(id)
	}
	clear(s.sessions)
}

// lookForLeader keeps the server from serving until an election has found it a quorum.
func (s *server) lookForLeader() {
	s.stopServing()
	s.lookingSince = s.clock.elapsed
	s.ensemble.scheduleElection()
}
