package main

import (
	"errors"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/line/machine"
	"github.com/docent-go/docent/internal/wire"
	"github.com/docent-go/docent/lease"
)

// judgeGrant is called when a is granted, before it counts as a holder.
func (a *attempt) judgeGrant(token int64) {
	if a.excused() {
		return
	}
	a.judgeExclusion()
	first := a.firstNode()
	if first < 0 {
		a.line.world.violate("told first", "%s is granted, and has no node", a.name)
		return
	}
	if a.docent() {
		a.session.judgeDeadline()
		a.judgeOrder(first)
		a.judgeToken(token, a.line.nodes[first])
	}
}

// holders returns the attempts with a live lease, for which exclusion is promised.
func (l *line) holders() []*attempt {
	var holders []*attempt
	for _, a := range l.attempts {
		if a.state == holding && !a.excused() {
			holders = append(holders, a)
		}
	}
	return holders
}

// judgeExclusion requires the live leases to fit the lock together.
func (a *attempt) judgeExclusion() {
	l := a.line
	if holders := l.holders(); !a.fitsBeside(holders) {
		l.world.violate("exclusion", "%s is granted while %s holds in %s", a.name, holders[0].name, l.dir)
	}
	// A lock and a semaphore refuse each other only if they may read each other's nodes.
	if l.rival == nil || l.rightsWithdrawn || l.rival.rightsWithdrawn {
		return
	}
	if rivals := l.rival.holders(); len(rivals) > 0 {
		l.world.violate("exclusion", "%s is granted in %s while %s holds in %s", a.name, l.dir, rivals[0].name, l.rival.dir)
	}
}

// judgeOrder requires that a overtakes nobody. It may pass only a twin, whose sibling speaks for it,
// what is left of a robbed attempt, and nodes that its own session has abandoned and that guard no writes.
func (a *attempt) judgeOrder(first int) {
	w := a.line.world
	ahead := slices.DeleteFunc(slices.Clone(a.line.nodes[:first]), func(n *node) bool {
		return n.twin || n.attempt.robbed || n.attempt.session == a.session && (n.orphan() || n.abandoned() && !n.attempt.exposed)
	})
	switch {
	case a.hasSharedLimit() && !a.session.limit.current:
		w.violate("exclusion", "%s is granted by a shared limit that may be out of date", a.name)
	case a.state == waiting && !a.admitted(ahead):
		w.violate("order", "%s is granted behind %d nodes that keep it out", a.name, len(ahead))
	}
}

// judgeToken requires the tokens of a line's exclusive holders to grow, and others to have none.
func (a *attempt) judgeToken(token int64, first *node) {
	l := a.line
	switch {
	case !a.exclusive():
		if token != 0 {
			l.world.violate("tokens", "%s shares its lock, and has the token %d", a.name, token)
		}
	case token != first.czxid:
		l.world.violate("tokens", "%s has the token %d, and its node was created by %d", a.name, token, first.czxid)
	case token <= l.lastToken:
		l.world.violate("tokens", "%s has the token %d after %d", a.name, token, l.lastToken)
	default:
		l.lastToken = token
	}
}

// judgeDeadline is called whenever a session with a lease may have a new deadline. Every link
// may die this instant, and the leader then expires the session T after it last heard of it.
// The deadline must not have passed, and must leave T/20 before that.
func (s *session) judgeDeadline() {
	w := s.world
	left := s.life.Deadline().Sub(w.clock.Now())
	silence, known := w.ensemble.Silence(s.greeting.SessionID)
	switch {
	case left < 0:
		w.violate("told first", "%s has a lease %v after its deadline", s.name, -left)
	case known && left+w.timeout/20 > w.timeout-silence:
		w.violate("told first", "the deadline of %s is %v away, and its session may expire in %v", s.name, left, w.timeout-silence)
	}
}

// judgeDeletion requires a lease to have ended before its node goes.
func (a *attempt) judgeDeletion(n *node) {
	if a.state == holding && !a.excused() {
		a.line.world.violate("told first", "%s holds, and its node %s is deleted", a.name, n.name)
	}
}

// judgeSessionEnd requires that holders whose session was given up have had T/20 to stop.
func (w *world) judgeSessionEnd(s *session) {
	had := w.clock.Now().Sub(s.leasesEnded)
	if !s.robbed && !s.leasesEnded.IsZero() && had < w.timeout/20 {
		w.violate("told first", "the holders of %s had only %v to stop", s.name, had)
	}
}

// judgeLoss requires a fault for the loss of a session.
func (w *world) judgeLoss(s *session) {
	if !w.faulted {
		w.violate("needless loss", "%s gives up its session, and there has been no fault", s.name)
	}
}

// judgeRequest requires the callers of one client to join a line in the order of their calls.
func (w *world) judgeRequest(r machine.Request) {
	if r.Purpose != machine.CreateNodes {
		return
	}
	_, name := wire.Split(pathOf(r.Call))
	a := w.attempts[idIn(name)]
	a.createSent = true
	i := slices.Index(a.session.attempts, a)
	for _, earlier := range a.session.attempts[:max(i, 0)] {
		if earlier.line == a.line && !earlier.createSent {
			w.violate("order", "%s joins the line before %s, who asked first", a.name, earlier.name)
		}
	}
}

// judgeError requires a cause for each error that a caller gets.
func (a *attempt) judgeError(err error) {
	if err != nil && !a.hasCause(err) {
		a.line.world.violate("errors", "%s gets %q without cause", a.name, err)
	}
}

func (a *attempt) hasCause(err error) bool {
	l := a.line
	w := l.world
	switch {
	case errors.Is(err, wire.ErrSessionLost):
		return a.session.cause != nil
	case errors.Is(err, machine.ErrNodeDeleted), errors.Is(err, zk.ErrNoNode):
		// A downgrade that lands late takes the write node away too.
		return a.excused() || a.downgraded && w.faulted
	case errors.Is(err, lease.ErrBusy):
		return a.claim.Try && (a.contended || a.hasSharedLimit())
	case errors.Is(err, lease.ErrUnavailable):
		return a.claim.Try && w.faulted
	case errors.Is(err, lease.ErrIncompatible):
		return l.lock.mixed() && a.contended
	case errors.Is(err, machine.ErrGated):
		return w.others > 0 && a.contended
	case errors.Is(err, wire.ErrEphemeralLimit):
		return w.budget != ampleBudget
	case errors.Is(err, zk.ErrNoAuth):
		return slices.ContainsFunc(w.lines, func(l *line) bool { return l.rightsWithdrawn })
	}
	return false
}

// judgeLeftovers requires that sessions whose callers have all finished keep nothing.
func (w *world) judgeLeftovers() {
	// The scans for orphans go on for 6 T. That is long to simulate, so only some schedules see them out.
	seenOut := w.oneIn(32)
	if seenOut {
		w.clock.Advance(8 * w.timeout)
	}
	for _, c := range w.clients {
		s := c.session
		switch {
		case c.crashed:
		case s.holds != 0 || s.expects != 0 || s.reserved != 0:
			w.violate("leak", "%s is left with %d holds, %d expected grants and %d bytes of room", c.name, s.holds, s.expects, s.reserved)
		case seenOut && !s.machineWake.IsZero():
			w.violate("leak", "%s is left with a timer", c.name)
		}
	}
}
