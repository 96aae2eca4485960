package main

import (
	"errors"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/line/machine"
	"github.com/docent-go/docent/internal/proto"
	realsession "github.com/docent-go/docent/internal/session"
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
	if l.rival == nil || a.blindToRivals {
		return
	}
	for _, rival := range l.rival.holders() {
		if !rival.blindToRivals {
			l.world.violate("exclusion", "%s is granted in %s while %s holds in %s", a.name, l.dir, rival.name, l.rival.dir)
		}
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

// judgeBudget requires a session's nodes to fit in its budget. It cannot count those from a create that it took for lost.
func (w *world) judgeBudget(s *session) {
	size := 0
	for _, l := range w.lines {
		for _, n := range l.nodes {
			if n.attempt.session == s && !n.orphan() {
				size += 4 + len(l.dir) + len("/") + len(n.name) // A path is stored behind its length.
			}
		}
	}
	if size > int(w.budget) {
		w.violate("budget", "the nodes of %s take %d bytes of %d", s.name, size, w.budget)
	}
}

// judgeLoss requires a cause for the loss of a session: an outsider has expired it, or a fault
// of its own network or of the servers has acted within the last T.
func (w *world) judgeLoss(s *session) {
	recentOutage := s.outageEnds != 0 && w.clock.Elapsed() <= s.outageEnds+w.timeout
	if !s.robbed && !recentOutage && w.ensembleFaults == 0 {
		w.violate("needless loss", "%s gives up its session, and no fault has been in its way for T", s.name)
	}
}

// judgeNotice requires a notice to fit those before it. A wait or a downgrade has one outcome,
// a lease has one end, and a ticket joins and is removed at most once.
func (a *attempt) judgeNotice(n machine.Notice) {
	w := a.line.world
	outcome := n.Kind == machine.Granted || n.Kind == machine.Refused
	switch {
	case outcome && a.state != waiting && a.state != downgrading:
		w.violate("notices", "%s gets an outcome, and waits for none", a.name)
	case n.Kind == machine.LeaseEnded && a.state != holding && a.state != downgrading:
		w.violate("notices", "%s is told that its lease has ended, and has none", a.name)
	case n.Kind == machine.Joined && a.joined:
		w.violate("notices", "%s joins twice", a.name)
	case n.Kind == machine.Granted && !a.joined:
		w.violate("notices", "%s is granted, and has not joined", a.name)
	case n.Kind != machine.Removed:
	case a.removed:
		w.violate("notices", "%s is removed twice", a.name)
	case a.state != left:
		w.violate("notices", "%s is removed, and has not left", a.name)
	case !w.faulted && a.firstNode() >= 0:
		w.violate("notices", "%s is removed, and still has a node", a.name)
	}
}

// judgeVacated requires that nobody in the session waits or holds in a directory that it vacates.
func (s *session) judgeVacated(dir string) {
	for _, a := range s.attempts {
		if a.line.dir == dir && a.ticket != nil {
			s.world.violate("notices", "%s is vacated, and %s is still there", dir, a.name)
		}
	}
}

// judgeRequest requires the callers of one client to join a line in the order of their calls.
func (w *world) judgeRequest(r machine.Request) {
	if r.Purpose != machine.CreateNodes {
		return
	}
	_, name := proto.Split(pathOf(r.Call))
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
	case errors.Is(err, realsession.ErrSessionLost):
		return a.session.cause != nil
	case errors.Is(err, machine.ErrNodeDeleted), errors.Is(err, zk.ErrNoNode):
		// A downgrade that lands late takes the write node away too.
		return a.excused() || a.downgraded && w.faulted
	case errors.Is(err, lease.ErrBusy):
		return a.claim.Try && (a.keptOut || a.ticket == nil && a.keptOutLocally())
	case errors.Is(err, lease.ErrUnavailable):
		return a.claim.Try && w.faulted
	case errors.Is(err, lease.ErrIncompatible):
		return l.lock.mixed() && a.contended
	case errors.Is(err, machine.ErrGated):
		return w.others > 0 && a.contended
	case errors.Is(err, realsession.ErrEphemeralLimit):
		// Any other caller can wait for room.
		return w.budget != ampleBudget && (a.claim.Try || a.claim.Depth > 0)
	case errors.Is(err, zk.ErrNoAuth):
		return w.withdrawals > 0
	}
	return false
}

// keptOutLocally reports whether the session can tell without a request that a try would have to wait.
func (a *attempt) keptOutLocally() bool {
	tight := a.line.world.budget != ampleBudget
	return slices.ContainsFunc(a.session.attempts, func(other *attempt) bool {
		switch {
		case other == a || other.line != a.line:
			return false
		case other.state == waiting:
			// The try may not overtake the backlog, and gets no room to join behind a waiter that is sure to keep it out.
			return tight && (!other.createSent || !a.permit() && !a.reads())
		}
		return other.state == holding && other.exclusive()
	})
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
		case len(s.leaving) > 0:
			w.violate("leak", "%s is never told that it is removed", s.leaving[0].name)
		case (seenOut || !w.faulted) && len(s.occupied) > 0:
			w.violate("leak", "%s has not vacated %d directories", c.name, len(s.occupied))
		}
	}
}
