//go:build !race

package liveness

import (
	"strings"
	"time"
)

// This is the part of ZooKeeper that decides when a session expires. The names in brackets
// are the classes and methods of its source (3.8 and 3.9) that each rule is taken from.

type message byte

// A request keeps its message on its way to the leader, and its answer has the same one.
const (
	handshake message = 'h'
	read      message = 'r'
	syncing   message = 's'
	write     message = 'w'

	ping     message = 'p'
	touch    message = 't' // a reply to a ping that names our session
	proposal message = 'P'
	ack      message = 'a'
)

// A server is one that the client may be connected to.
type server uint8

const (
	none server = iota
	leader
	learner // a follower or an observer
)

type servers struct {
	server server

	// touched is when the true leader last heard of the session.
	touched time.Time
	pinged  time.Time
	// deposed means that the leader and the learner here are a minority, and do not know it.
	deposed bool
	// uncommitted are the session's requests that the leader has yet to answer, in order.
	uncommitted string

	// noted means that the session is in the learner's touch table.
	noted bool
	// pending are the session's requests that its server has yet to answer, in order.
	pending string
}

// touchSession is the only thing that puts off an expiry [SessionTrackerImpl.touchSession].
func (w *world) touchSession() {
	if !w.deposed {
		w.touched = w.now
	}
}

// expireSession may expire the session at the end of a step. The leader rounds T after the
// last touch up to its next bucket, and buckets are a tick apart [ExpiryQueue]. They may lie
// anywhere, so each step of the following tick is tried.
func (w *world) expireSession() {
	overdue := w.now.Sub(w.touched) - timeout
	if overdue < 0 || overdue < w.tick() && !w.maybe() {
		return
	}
	w.note("the leader expires the session")
	w.judgeExpiry()
	w.over = true
}

// depose elects another leader, which gives every session a whole timeout
// [LeaderSessionTracker]. The old one goes on as before, except that it can commit nothing.
func (w *world) depose() {
	w.touchSession()
	w.deposed = true
}

// rejoin gives the learner a new link to the leader, and an empty touch table.
func (w *world) rejoin() {
	w.links[toLeader], w.links[toLearner] = link{}, link{}
	w.noted = false
}

// pingDue reports whether the leader's timer fires, as it does twice a tick [Leader.lead].
func (w *world) pingDue() bool {
	return w.topology != standalone && w.now.Sub(w.pinged) >= w.tick()/2
}

func (w *world) ping() {
	w.pinged = w.now
	w.putOnce(toLearner, ping)
}

// putOnce merges m with an equal message right ahead of it, which keeps a stalled link's
// queue short. A second ping or report could only make the session last longer.
func (w *world) putOnce(link int, m message) {
	if !strings.HasSuffix(w.links[link].queue, string(rune(m))) {
		w.put(link, m)
	}
}

// serverReceives handles a request from the client.
func (w *world) serverReceives(m message) {
	// Any request touches the session, but only on its own server [ZooKeeperServer.submitRequestNow].
	// A learner passes a handshake on without noting it [LearnerZooKeeperServer.revalidateSession].
	if w.server == leader {
		w.touchSession()
	} else if m != handshake {
		w.noted = true
	}
	w.pending += string(rune(m))
	switch {
	case m == read:
		w.answerReads()
	case w.server == leader:
		w.leaderReceives(m)
	default:
		w.put(toLeader, m)
	}
}

// answerReads answers the reads that no earlier request holds up [CommitProcessor].
func (w *world) answerReads() {
	for w.pending != "" && message(w.pending[0]) == read {
		w.pending = w.pending[1:]
		w.put(toClient, read)
	}
}

// answerOldest passes on the leader's answer to the session's oldest request.
func (w *world) answerOldest() {
	w.put(toClient, message(w.pending[0]))
	w.pending = w.pending[1:]
	w.answerReads()
}

func (w *world) learnerReceives(m message) {
	switch m {
	case ping: // This is the only time that a learner reports [Learner.ping].
		if w.noted {
			w.putOnce(toLeader, touch)
		}
		w.noted = false
	case proposal:
		w.put(toLeader, ack)
	default:
		w.answerOldest()
	}
}

// leaderReceives is [LearnerHandler.run]. A forwarded Sync or write is no touch
// [LeaderZooKeeperServer.submitLearnerRequest].
func (w *world) leaderReceives(m message) {
	switch m {
	case touch:
		w.touchSession()
	case handshake: // [Leader.revalidateSession]
		w.touchSession()
		w.leaderAnswers(m)
	case syncing: // It waits for earlier proposals, and for no quorum of its own [Leader.processSync].
		if w.uncommitted == "" {
			w.leaderAnswers(m)
		} else {
			w.uncommitted += string(rune(m))
		}
	case write:
		w.uncommitted += string(rune(m))
		// The quorum may or may not need our follower. An observer has no vote.
		if w.topology == follower && w.server == learner && (len(w.uncommitted) > 1 || w.maybe()) {
			w.put(toLearner, proposal)
		} else {
			w.commit()
		}
	case ack:
		w.commit()
	}
}

// commit commits the oldest write, and answers it and the Syncs that waited for it.
func (w *world) commit() {
	if w.deposed {
		return
	}
	for first := true; w.uncommitted != "" && (first || message(w.uncommitted[0]) == syncing); first = false {
		w.leaderAnswers(message(w.uncommitted[0]))
		w.uncommitted = w.uncommitted[1:]
	}
}

func (w *world) leaderAnswers(m message) {
	if w.server == leader {
		w.answerOldest()
	} else {
		w.put(toLearner, m)
	}
}

// dropConnection forgets the client's connection and the requests of it that are under way.
// None of them could be answered, and a late one could only make the session last longer.
func (w *world) dropConnection() {
	w.server = none
	w.pending, w.uncommitted = "", ""
	w.links[toServer], w.links[toClient] = link{}, link{}
	for _, i := range []int{toLeader, toLearner} {
		queue := w.links[i].queue
		w.links[i].queue = ""
		for _, m := range []message(queue) {
			if m == ping || m == touch {
				w.putOnce(i, m)
			}
		}
	}
}
