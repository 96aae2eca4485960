package main

import (
	"slices"
	"time"

	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/internal/line/machine"
)

// With no fault in the way, Docent has to do each thing that it owes within a few round trips:
// give a caller its place, grant a free lock, tell a robbed holder, delete an abandoned node.
// What is owed follows from the committed tree. A debt is judged when it is paid or replaced,
// when a disturbance begins, and when the schedule runs out of time, so none needs a timer.

const (
	// promptRoundTrips is what any debt may take.
	promptRoundTrips = 10
	// roundTripsPerPermit is added for each permit ahead, since admissions are announced down the line.
	roundTripsPerPermit = 3
	// longestBatchDelay is how long deletes may gather.
	longestBatchDelay = time.Millisecond
	// longestSchedule counts session timeouts.
	longestSchedule = 100
)

// A debt is what Docent owes one attempt or one node.
type debt struct {
	// creditor names it.
	creditor string
	what     owed
	since    time.Duration
	// extra is allowed on top of promptRoundTrips.
	extra time.Duration
}

type owed string

const (
	nothing        owed = ""
	aPlace         owed = "a place in line"
	theLock        owed = "the lock, which is free"
	anAnswer       owed = "an answer to its try"
	aReadLease     owed = "its read lease"
	newsOfLoss     owed = "the news that its node is gone"
	newsOfRevoke   owed = "the news that it is revoked"
	newsOfRemoval  owed = "the news that it is removed"
	anAnnouncement owed = "its admission to be announced"
	itsRemoval     owed = "its removal"
)

// calm is the time in which no fault acts, every session is connected, and no lost session lingers.
type calm struct {
	disturbances int
	// lastEnded is when the last of them ended.
	lastEnded time.Duration
	// since is from when debts count. It may be later than that.
	since time.Duration
}

func (c *calm) now() bool { return c.disturbances == 0 }

func (w *world) beginDisturbance() {
	w.judgeDebts()
	w.calm.disturbances++
}

func (w *world) endDisturbance() {
	w.calm.disturbances--
	w.calm.lastEnded = w.clock.Elapsed()
	w.calm.since = max(w.calm.since, w.calm.lastEnded)
}

// allowForRenewal is called when a grant has to wait for a fresh deadline. After a fault that held
// replies up, a session's proof of life takes up to T/2 to catch up, and that is still the fault's doing.
func (w *world) allowForRenewal() {
	if w.faulted {
		w.calm.since = max(w.calm.since, w.calm.lastEnded+w.timeout/2)
	}
}

// owe records what is owed now. If that differs from before, the old debt is judged.
func (w *world) owe(d *debt, what owed, extra time.Duration) {
	if d.what == what {
		d.extra = max(d.extra, extra)
		return
	}
	w.judgeDebt(d)
	d.what = what
	d.since = w.clock.Elapsed()
	d.extra = extra
}

func (w *world) judgeDebt(d *debt) {
	if d.what == nothing || !w.calm.now() {
		return
	}
	waited := w.clock.Elapsed() - max(d.since, w.calm.since)
	if waited <= promptRoundTrips*w.roundTrip()+d.extra {
		return
	}
	rule := "promptness"
	if d.what == itsRemoval {
		rule = "orphans"
	}
	w.violate(rule, "%s has waited %v, or %d round trips, for %s", d.creditor, waited, waited/w.roundTrip(), d.what)
}

func (w *world) judgeDebts() {
	for _, l := range w.lines {
		for _, a := range l.attempts {
			w.judgeDebt(&a.debt)
		}
		for _, n := range l.nodes {
			w.judgeDebt(&n.debt)
		}
	}
	for _, c := range w.clients {
		for _, a := range c.session.leaving {
			w.judgeDebt(&a.debt)
		}
	}
}

// judgeOfflineRemovals requires that nobody who has left waits out an outage, or waits on a session that is over.
func (s *session) judgeOfflineRemovals() {
	if len(s.leaving) > 0 && (s.toldDown || s.cause != nil) {
		s.world.violate("promptness", "%s has left, and waits for a session that is offline", s.leaving[0].name)
	}
}

// judgeUnreachable requires every try to have had its answer once no server could be reached.
func (s *session) judgeUnreachable() {
	for _, a := range s.attempts {
		if a.claim.Try && a.state == waiting {
			s.world.violate("promptness", "%s still waits for an answer to its try, and no server can be reached", a.name)
		}
	}
}

// judgeStaleDeadline is called when a grant has to wait for a renewal. With no fault, a session
// that has long had a waiter next in line has kept its deadline fresh for it.
func (s *session) judgeStaleDeadline() {
	w := s.world
	if w.faulted {
		return
	}
	for _, a := range s.attempts {
		waited := w.clock.Elapsed() - a.nextSince
		if a.state == waiting && a.nextSince != 0 && waited > w.timeout/4+promptRoundTrips*w.roundTrip() {
			w.violate("promptness", "%s has been next in line for %v, and its session needs a renewal", a.name, waited)
		}
	}
}

// hasOnlyHolders reports whether a newcomer's first listing is sure to show it that nobody else waits.
// A client is not told of every later change ahead of it, so only such a one surely knows that it is next.
func (l *line) hasOnlyHolders() bool {
	// A check for rivals may hold the newcomer back, and a shared limit may have fallen below its holders.
	if l.rival != nil || l.lock.recipe == sharedSemaphore {
		return false
	}
	return !slices.ContainsFunc(l.nodes, func(n *node) bool {
		a := n.attempt
		// Curator's writer has two nodes during its downgrade, and the second looks like a waiter.
		return a.state != holding || !a.docent() && a.claim.Kind == contender.Writer
	})
}

// judgeTime ends a schedule that does not end by itself.
func (w *world) judgeTime() {
	if w.clock.Elapsed() > longestSchedule*w.timeout {
		w.judgeDebts()
		w.violate("progress", "%d callers are unfinished and %d nodes remain after %d T", w.busy, w.nodes, longestSchedule)
	}
}

// review works out what is owed in the line. It follows every change to its nodes or attempts.
func (l *line) review() {
	for _, n := range l.nodes {
		l.reviewNode(n)
	}
	for _, a := range l.attempts {
		a.contended = a.contended || len(l.attempts) > 1 || l.hasNodeOtherThan(a) || l.rival != nil && len(l.rival.nodes) > 0
		a.blindToRivals = a.blindToRivals || l.rival != nil && l.unreadable+l.rival.unreadable > 0
		if a.docent() {
			a.debt.creditor = a.name
			what, extra := a.owed()
			l.world.owe(&a.debt, what, extra)
		} else {
			a.enterIfAdmitted()
		}
	}
}

// allowForRivalCheck is called when a node leaves a path that has both locks and permits. That
// may be a node that a check for rivals is reading, and the check then starts again.
func (l *line) allowForRivalCheck() {
	for _, a := range slices.Concat(l.attempts, l.rival.attempts) {
		a.debt.extra += 2 * l.world.roundTrip()
	}
}

func (l *line) hasNodeOtherThan(a *attempt) bool {
	for _, n := range l.nodes {
		if n.id != a.id {
			return true
		}
	}
	return false
}

func (l *line) reviewNode(n *node) {
	w := l.world
	switch {
	case !n.attempt.docent() || !n.abandoned():
	case n.orphan() || n.attempt.downgraded && w.faulted:
		// A write that lands late is found by the next scan.
		w.owe(&n.debt, itsRemoval, w.timeout/4)
	default:
		w.owe(&n.debt, itsRemoval, longestBatchDelay)
	}
}

// owed returns what Docent owes an attempt that has not left, and how much longer than usual that may take.
func (a *attempt) owed() (owed, time.Duration) {
	l := a.line
	first := a.firstNode()
	switch {
	case a.state == downgrading:
		return aReadLease, 0
	case a.robbed && a.missedEvent:
		// A ticket does not set its own watches again, so it may never hear.
	case a.robbed:
		return newsOfLoss, machine.SelfWatchDelay
	case a.revoked && !a.missedEvent:
		return newsOfRevoke, machine.SelfWatchDelay
	case a.state == holding && a.owesAnnouncement(first):
		return anAnnouncement, 0
	case a.state == holding:
	case a.claim.Try:
		return anAnswer, 0
	case first < 0 && l.world.budget == ampleBudget:
		return aPlace, 0
	case first < 0, l.rival != nil && len(l.rival.nodes) > 0:
	case slices.ContainsFunc(l.attempts, func(other *attempt) bool { return other.robbed && other.session == a.session }):
		// The session waits for that one until it has heard of the loss.
	case slices.ContainsFunc(l.nodes[:first], (*node).orphan):
		// It may be watching that node, whose removal is owed first.
	case a.admitted(l.nodes[:first]) && a.permit():
		return theLock, time.Duration(first*roundTripsPerPermit) * l.world.roundTrip()
	case a.admitted(l.nodes[:first]):
		return theLock, 0
	}
	return nothing, 0
}

// owesAnnouncement reports whether another client may have taken a holder of permits for a
// waiter, and has not been woken since. first is the index of the holder's first node.
func (a *attempt) owesAnnouncement(first int) bool {
	nodes := a.line.nodes
	if !a.permit() || first < 0 || nodes[first].written {
		return false
	}
	remoteBehind := slices.ContainsFunc(nodes[first:], func(n *node) bool { return n.attempt.session != a.session })
	return a.debt.what == anAnnouncement || remoteBehind && !a.admitted(nodes[:first])
}
