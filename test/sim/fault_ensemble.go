package main

import (
	"strconv"
	"time"
)

// disturbEnsemble is like disturb, but lasts until every server is in the quorum again.
func (w *world) disturbEnsemble(d time.Duration, undo func()) {
	w.beginDisturbance()
	w.ensembleFaults++
	w.clock.After(d, func() {
		w.note("FAULT", "ends among the servers")
		undo()
		w.awaitQuorum()
	})
}

func (w *world) awaitQuorum() {
	for server := range w.servers {
		if !w.ensemble.InQuorum(server) {
			w.clock.After(w.timeout/16, w.awaitQuorum)
			return
		}
	}
	w.ensembleFaults--
	for _, c := range w.clients {
		c.noteOutage(0)
	}
	w.endDisturbance()
}

// followerOf returns the client's server and the leader, if the one follows the other.
func (w *world) followerOf(c *client) (follower, leader int, ok bool) {
	leader, ok = w.ensemble.Leader()
	if !ok || !c.session.connected() {
		return 0, 0, false
	}
	follower = c.session.conn.server
	return follower, leader, follower != leader
}

func (w *world) stall(from, to int) {
	w.note("FAULT", "stalls the way from server", strconv.Itoa(from), "to", strconv.Itoa(to))
	w.ensemble.Stall(from, to)
}

// stall holds back one direction between the client's follower and the leader.
func stall(w *world, c *client) bool {
	from, to, ok := w.followerOf(c)
	if !ok {
		return false
	}
	if w.oneIn(2) {
		from, to = to, from
	}
	w.disturbEnsemble(w.faultLength(), func() { w.ensemble.Unstall(from, to) })
	w.stall(from, to)
	return true
}

// strandWrites leaves the client's writes in its follower while the client moves on. They land
// late if its next handshake but one goes through that follower too.
func strandWrites(w *world, c *client) bool {
	follower, leader, ok := w.followerOf(c)
	if !ok {
		return false
	}
	length := w.upTo(w.timeout / 2)
	w.disturbEnsemble(length, func() { w.ensemble.Unstall(follower, leader) })
	w.stall(follower, leader)
	for _, delay := range []time.Duration{w.roundTrip(), length - w.upTo(min(length, w.timeout/12))} {
		c.after(delay, func() { reset(w, c) })
	}
	return true
}

// stallThenCut aims at the deadline. A follower that hears no pings reports no sessions. When
// its backlog arrives, its clients have their answers, and the leader has heard nothing of them.
func stallThenCut(w *world, c *client) bool {
	follower, leader, ok := w.followerOf(c)
	if !ok {
		return false
	}
	length := w.about(w.timeout / 2)
	// The answer to a lock that is taken just before the cut is the last that the client gets.
	c.addCaller(1, length-w.roundTrip())
	w.disturbEnsemble(length+w.about(2*w.timeout), w.ensemble.Heal)
	w.stall(leader, follower)
	w.clock.After(length, func() {
		w.stall(follower, leader)
		w.ensemble.Unstall(leader, follower)
		// The client may not flee to another server either.
		c.refused++
		w.disturb(w.timeout, func() { c.refused-- })
	})
	return true
}

// isolate cuts the client's server off from the others. Either nobody is told, or only they are.
func isolate(w *world, c *client) bool {
	if w.servers == 1 || !c.session.connected() {
		return false
	}
	server := c.session.conn.server
	w.note("FAULT", "isolates server", strconv.Itoa(server))
	w.disturbEnsemble(w.faultLength(), w.ensemble.Heal)
	cut := pick(w.random, w.ensemble.Cut, w.ensemble.Break)
	for other := range w.servers {
		if other != server {
			cut(other, server)
		}
	}
	return true
}

func restart(w *world, _ *client) bool {
	server := w.random.IntN(w.servers)
	w.note("FAULT", "stops server", strconv.Itoa(server))
	w.disturbEnsemble(w.faultLength(), func() { w.ensemble.Restart(server) })
	w.ensemble.Stop(server)
	return true
}
