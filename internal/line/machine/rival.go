package machine

import (
	"errors"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/lease"
)

// A semaphore keeps its permits one level below its path. So a lock and a semaphore on one
// path stand in two lines, and neither would notice the other. The contenders of one line are
// rivals to those of the other. Each looks at the other line once, after it has joined its own.
// Of any two, at least the later sees the earlier, and it is not granted while that one exists.
//
// That costs no round trip unless there is something to see. A lock's listing shows whether
// the semaphore's directory exists. A permit lists the path along with its own directory, and
// leaves a watch there, which answers for the session's later permits until it fires, or
// for watchLifetime at most.

// rivals is what a machine knows of the locks and semaphores that share paths.
type rivals struct {
	// lockFree has the paths of semaphores in which a listing found no lock, and whose
	// children have not changed since. Each has the time until which its watch is relied on.
	lockFree map[string]time.Time
	// watchers are the tickets whose check may have a watch on a rival.
	watchers list[*Ticket]
}

// compatibility is a ticket's search for contenders that cannot see it.
type compatibility struct {
	// checked means that a listing has been searched for them before.
	checked bool
	// rivalCheck is not nil while the ticket is held back for rivals.
	rivalCheck *rivalCheck
}

// A rivalCheck holds back one ticket until no rival is older than it.
type rivalCheck struct {
	step rivalStep
	// asked means that the step's requests have been sent. The check then waits for their
	// replies, or for an event on the oldest rival.
	asked bool
	// attempt counts the steps begun. Replies to any but the last are ignored.
	attempt int
	// oldest is the first rival, and first is the first contender in the ticket's own line.
	oldest, first contender.Contender
	// watcherLink is in its list once our line is known to have had the path first. Rivals
	// are then about to be refused, and are waited for.
	watcherLink link[*Ticket]
	// watchRefresh starts the check again, in case the event on the oldest rival was dropped.
	watchRefresh timer
}

type rivalStep uint8

const (
	listBothLines rivalStep = iota
	compareAges
)

// begin has the check take a step, whatever it was doing.
func (c *rivalCheck) begin(step rivalStep) {
	c.step = step
	c.asked = false
	c.attempt++
}

// lookForLocks lists the path above a semaphore's view, unless it is known to have no lock.
// It goes right before a listing of the view, so its answer is there when that is read.
func (v *view) lookForLocks() {
	m := v.machine
	if !v.semaphore || !v.mayHaveLocks() || !m.uses(RememberNoLocks) {
		return
	}
	path := proto.Parent(v.dir)
	until := m.timers.now.Add(m.watchLifetime())
	m.send(FindRivals, readAndWatch(proto.Children, path), func(r *session.Reply) {
		// A semaphore needs no rights at its path, only below it.
		if errors.Is(r.Err, zk.ErrNoAuth) {
			v.pathUnreadableUntil = until
		}
		if r.Err != nil || len(rivalsOf(contender.Permit, r.Children)) > 0 {
			return
		}
		if m.rivals.lockFree == nil {
			m.rivals.lockFree = map[string]time.Time{}
		}
		m.rivals.lockFree[path] = until
	})
}

// mayHaveLocks reports whether there may be a lock at the path above a semaphore's view.
func (v *view) mayHaveLocks() bool {
	now := v.machine.timers.now
	freeUntil := v.machine.rivals.lockFree[proto.Parent(v.dir)]
	return !now.Before(freeUntil) && !now.Before(v.pathUnreadableUntil)
}

// rivalsOf returns the contenders of the other line, in order, from a listing of its directory.
func rivalsOf(ours contender.Kind, children []string) []contender.Contender {
	return slices.DeleteFunc(contender.List(children), func(c contender.Contender) bool {
		return c.Kind == contender.Unknown || (c.Kind == contender.Permit) == (ours == contender.Permit)
	})
}

// rivalEvent records what a watch event says about rivals.
func (m *Machine) rivalEvent(event proto.Event) {
	if event.Type != zk.EventNodeDataChanged {
		delete(m.rivals.lockFree, event.Path)
		if len(m.rivals.lockFree) == 0 {
			m.rivals.lockFree = nil // A map never shrinks.
		}
	}
	for t := range m.rivals.watchers.all {
		if event.Path == t.oldestRival() {
			t.compatibility.rivalCheck.begin(listBothLines)
			t.changed()
		}
	}
}

// checkCompatibility fails a waiting ticket whose directory has contenders that cannot see it.
// The first time, it also starts the check for rivals if there may be any.
func (t *Ticket) checkCompatibility(census *contender.Census, hasPermits bool) {
	newcomer := !t.compatibility.checked
	t.compatibility.checked = true
	if err := census.Conflict(t.kind, t.claim.Kazoo, newcomer); err != nil {
		t.fail(err)
		return
	}
	if !newcomer {
		return
	}
	if t.kind == contender.Permit && t.view.mayHaveLocks() || t.kind != contender.Permit && hasPermits {
		t.compatibility.rivalCheck = &rivalCheck{}
	}
}

// repeatRivalStep follows a broken connection. What earlier steps have found stays true, since
// every rival that they did not see is younger than the ticket.
func (t *Ticket) repeatRivalStep() {
	if c := t.compatibility.rivalCheck; c != nil {
		c.begin(c.step)
	}
}

func (t *Ticket) endRivalCheck() {
	if c := t.compatibility.rivalCheck; c != nil {
		c.watcherLink.remove()
		t.machine().timers.stop(&c.watchRefresh)
		t.compatibility.rivalCheck = nil
	}
}

func (t *Ticket) rivalDir() string {
	if t.kind == contender.Permit {
		return proto.Parent(t.view.dir)
	}
	return proto.Join(t.view.dir, contender.PermitsDir)
}

// oldestRival returns the path of the first rival that the ticket's check has found.
func (t *Ticket) oldestRival() string {
	return proto.Join(t.rivalDir(), t.compatibility.rivalCheck.oldest.Name)
}

// checkForRivals sends the requests of the check's next step, if there is one.
func (t *Ticket) checkForRivals() {
	c := t.compatibility.rivalCheck
	switch {
	case c == nil || c.asked:
	case c.step == listBothLines:
		t.askAboutRivals(t.listedBothLines, read(proto.Children, t.rivalDir()), read(proto.Children, t.view.dir))
	case c.step == compareAges:
		rival := read(proto.Exists, t.oldestRival())
		rival.Watch = c.watcherLink.inList()
		if rival.Watch {
			t.scheduleRivalRefresh(c)
		}
		t.askAboutRivals(t.comparedAges, rival, read(proto.Exists, t.path(c.first.Name)), read(proto.Exists, t.path(t.nodes[0])))
	}
}

// scheduleRivalRefresh bounds how long the check relies on the watch that it is about to set; see watchLifetime.
func (t *Ticket) scheduleRivalRefresh(c *rivalCheck) {
	m := t.machine()
	m.timers.stop(&c.watchRefresh)
	m.timers.start(&c.watchRefresh, m.watchLifetime(), func() {
		c.begin(listBothLines)
		t.changed()
	})
}

func (t *Ticket) askAboutRivals(handle func(*rivalCheck, []*session.Reply), calls ...*session.Call) {
	c := t.compatibility.rivalCheck
	c.asked = true
	attempt := c.attempt
	sender(t.machine().sendPaced).all(FindRivals, calls, func(replies []*session.Reply) {
		switch {
		case t.compatibility.rivalCheck != c || c.attempt != attempt:
			return
		case slices.ContainsFunc(replies, interrupted):
			t.repeatRivalStep()
		default:
			handle(c, replies)
		}
		t.changed()
	})
}

func (t *Ticket) listedBothLines(c *rivalCheck, replies []*session.Reply) {
	theirs := replies[0]
	ours := replies[1]
	if errors.Is(theirs.Err, zk.ErrNoNode) || errors.Is(theirs.Err, zk.ErrNoAuth) {
		t.endRivalCheck()
		return
	}
	if err := errors.Join(theirs.Err, session.IgnoreMissing(ours.Err)); err != nil {
		t.fail(err)
		return
	}
	rivals := rivalsOf(t.kind, theirs.Children)
	// Another library's rival holds whether or not it came later. A downgraded one holds
	// already, and its zxid does not show when it came.
	holder := slices.IndexFunc(rivals, func(r contender.Contender) bool { return !r.RefusesItself() || r.WasWriter() })
	line := slices.DeleteFunc(contender.List(ours.Children), func(c contender.Contender) bool { return c.Kind == contender.Unknown })
	switch {
	case len(rivals) == 0:
		t.endRivalCheck()
	case holder >= 0:
		t.yieldTo(&rivals[holder])
	case len(line) == 0:
		t.fail(ErrNodeDeleted)
	default:
		c.oldest = rivals[0]
		c.first = line[0]
		c.begin(compareAges)
	}
}

// comparedAges finds out who came first, by the zxids that created the oldest rival, the first
// in our line, and the ticket's own node.
func (t *Ticket) comparedAges(c *rivalCheck, replies []*session.Reply) {
	rival := replies[0]
	first := replies[1]
	own := replies[2]
	err := errors.Join(rival.Err, first.Err, own.Err)
	switch {
	case errors.Is(own.Err, zk.ErrNoNode):
		t.fail(ErrNodeDeleted)
	case errors.Is(err, zk.ErrNoNode):
		c.begin(listBothLines)
	case errors.Is(rival.Err, zk.ErrNoAuth):
		t.yieldTo(&c.oldest)
	case err != nil:
		t.fail(err)
	case own.Stat.Czxid < rival.Stat.Czxid:
		// Every rival came later, and so will see this ticket.
		t.endRivalCheck()
	case c.watcherLink.inList():
		// The rival's event starts the check again.
	case rival.Stat.Czxid < first.Stat.Czxid:
		t.yieldTo(&c.oldest)
	case t.claim.Try:
		t.fail(lease.ErrBusy)
	default:
		t.machine().rivals.watchers.add(&c.watcherLink, t)
		c.begin(compareAges)
	}
}

func (t *Ticket) yieldTo(rival *contender.Contender) {
	t.fail(contender.Incompatible(proto.Join(t.rivalDir(), rival.Name), rival.Kind, t.kind))
}
