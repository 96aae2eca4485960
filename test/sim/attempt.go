package main

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/internal/line/machine"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/lease"
)

// An attempt is one place in a line, as the judges know it. For Docent it is the owner of one ticket.
type attempt struct {
	name  string
	line  *line
	claim machine.Claim
	state state
	// id is the protection prefix of its present nodes.
	id string
	// session is nil for another library's attempt.
	session *session
	ticket  *machine.Ticket

	// onJoined, if not nil, is called when its nodes exist. onOutcome is called with nil for a grant.
	onJoined  func()
	onOutcome func(error)

	// downgraded is set from the moment that its write lease ends for a read lease.
	downgraded bool
	exposed    bool
	// createSent is set by its first create.
	createSent bool
	// contended means that someone else has been in its line at some time since it began.
	contended bool
	// robbed means that an outsider has deleted one of its nodes.
	robbed bool
	// revoked means that an outsider has asked it to let go, and it has not been told yet.
	revoked bool
	// missedEvent means that one of its nodes has changed while it was unreadable, which ends a watch without an event.
	missedEvent bool
	// blindToRivals means that its line or the rival one has been unreadable at some time since it began.
	blindToRivals bool

	// joined and removed are set by the notices of those names.
	joined, removed bool

	// ahead are the nodes that were in line when a try's first node was created. Those ahead can
	// only leave, so no listing shows it more, however far its server lags.
	ahead []*node
	// keptOut means that those nodes or a rival have kept the try out at some moment.
	keptOut bool
	// nextSince is when it joined, if only holders were ahead of it then, and otherwise 0.
	nextSince time.Duration

	debt debt
}

type state uint8

const (
	waiting state = iota
	holding
	downgrading
	left
)

func (l *line) newAttempt(name string, claim machine.Claim, s *session) *attempt {
	a := &attempt{name: name, line: l, claim: claim, session: s}
	l.attempts = append(l.attempts, a)
	if s != nil {
		s.attempts = append(s.attempts, a)
	}
	l.review()
	return a
}

func (a *attempt) setState(to state) {
	a.state = to
	if to == left {
		a.line.world.owe(&a.debt, nothing, 0)
		a.line.attempts = without(a.line.attempts, a)
		if a.session != nil {
			a.session.attempts = without(a.session.attempts, a)
		}
		if a.ticket != nil {
			a.session.leaving = append(a.session.leaving, a)
			a.line.world.owe(&a.debt, newsOfRemoval, longestBatchDelay)
		}
	}
	a.line.review()
}

func without(attempts []*attempt, a *attempt) []*attempt {
	return slices.DeleteFunc(attempts, func(other *attempt) bool { return other == a })
}

func (a *attempt) docent() bool         { return a.session != nil }
func (a *attempt) permit() bool         { return a.claim.Kind == contender.Permit }
func (a *attempt) reads() bool          { return a.claim.Kind == contender.Reader || a.downgraded }
func (a *attempt) hasSharedLimit() bool { return a.permit() && a.claim.Limit == 0 }

// excused reports whether an outsider has taken the attempt's place from it. It is then told
// after the fact, and nothing is promised about who holds beside it.
func (a *attempt) excused() bool { return a.robbed || a.docent() && a.session.robbed }

// takePlace is called right before the attempt's first node is added to its line.
func (a *attempt) takePlace() {
	l := a.line
	if a.claim.Try {
		a.ahead = slices.Clone(l.nodes)
		a.keptOut = l.rival != nil && len(l.rival.nodes) > 0
		a.reviewTry()
	} else if l.hasOnlyHolders() {
		a.nextSince = l.world.clock.Elapsed()
	}
}

// reviewTry records whether the rule keeps a try out. It follows its create, and every change of a shared limit.
func (a *attempt) reviewTry() {
	a.keptOut = a.keptOut || a.claim.Try && a.state == waiting && !a.admitted(a.ahead)
}

// leave releases the attempt's lease or gives up its wait.
func (a *attempt) leave() {
	if a.state == left {
		return
	}
	s := a.session
	if a.state != holding { // A holder is told by a notice.
		s.world.note(a.name, "gives up")
		a.setState(left)
	}
	s.step(func() { s.machine.Leave(a.ticket) })
}

// notify records a notice, has it judged, and wakes the caller.
func (a *attempt) notify(n machine.Notice) {
	w := a.line.world
	a.judgeNotice(n)
	switch n.Kind {
	case machine.Joined:
		a.joined = true
		if a.onJoined != nil {
			a.session.soon(a.onJoined)
		}
	case machine.Granted:
		w.note(a.name, "is GRANTED on", n.Node, "with token", strconv.FormatInt(n.Token, 10))
		w.counts["grants"]++
		a.judgeGrant(n.Token)
		a.setState(holding)
		a.session.soon(func() { a.onOutcome(nil) })
	case machine.Refused:
		a.refused(n.Err)
	case machine.LeaseEnded:
		a.leaseEnded(n.Err)
	case machine.Revoked:
		w.note(a.name, "is asked to let go")
		w.counts["revocations heard"]++
		a.revoked = false
		a.line.review()
	case machine.Removed:
		a.removed = true
		a.session.leaving = without(a.session.leaving, a)
		w.owe(&a.debt, nothing, 0)
		a.judgeError(n.Err)
	}
}

func (a *attempt) refused(err error) {
	w := a.line.world
	w.note(a.name, "is refused:", err.Error())
	w.counts["refusals"]++
	a.judgeError(err)
	a.setState(left)
	a.session.soon(func() { a.onOutcome(err) })
}

func (a *attempt) leaseEnded(err error) {
	w := a.line.world
	switch {
	case !errors.Is(err, lease.ErrReleased):
		w.note(a.name, "has LOST its lease:", err.Error())
		w.counts["leases lost"]++
		a.judgeError(err)
		a.setState(left)
	case a.state != downgrading:
		w.note(a.name, "releases")
		a.setState(left)
	}
}

var openACL = zk.WorldACL(zk.PermAll)

// ACL is also how the attempt learns the id of its nodes, before they are created.
func (a *attempt) ACL(path string) []zk.ACL {
	_, name := proto.Split(path)
	if id := idIn(name); id != a.id {
		// Whatever was done to earlier nodes no longer concerns it.
		a.id = id
		a.robbed = false
		a.revoked = false
		a.missedEvent = false
		a.line.world.attempts[id] = a
		a.line.review()
	}
	return openACL
}

func (a *attempt) Directories() []proto.Op { return directories(a.claim.Dir) }

// directories returns the creates of dir and its ancestors. All but the topmost are containers.
func directories(dir string) []proto.Op {
	var creates []proto.Op
	for ; dir != "/"; dir = proto.Parent(dir) {
		create := proto.Op{Kind: proto.Create, Path: dir, ACL: openACL}
		if strings.Count(dir, "/") > 1 {
			create.Flags = zk.FlagContainer
		}
		creates = append(creates, create)
	}
	slices.Reverse(creates)
	return creates
}

func (a *attempt) SharedLimit() (int, bool) { return a.session.limit.value, a.session.limit.current }
