package machine

import (
	"errors"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/wire"
	"github.com/docent-go/docent/lease"
)

// A Session has the two things that a machine shares with the rest of its client: the
// deadline, and the budget for ephemeral nodes. [wire.Session] documents the methods.
type Session interface {
	Timeout() time.Duration

	Hold() bool
	Unhold()
	Expect(delta int)

	Reserve(size, ceiling int) bool
	Unreserve(size int)
}

// Config is what a machine needs from outside.
type Config struct {
	Session Session
	Budget  wire.Budget
	// MaxRequest is the size of the largest request that the servers accept.
	MaxRequest int
	// NewID returns a protection prefix that has never been used.
	NewID  func() string
	Tuning Tuning
}

// A Machine runs every line of one session. It is not safe for concurrent use.
type Machine struct {
	config  Config
	session Session

	// online is false from the first sign of a broken connection until Connected.
	online bool
	// ended is why the session is over, or nil.
	ended error

	views map[string]*view // by directory
	// allViews has the same views in order of arrival, since a map's order would not replay.
	allViews list[*view]
	// awaitingRenewal are the views with a grant that waits for a fresh deadline.
	awaitingRenewal list[*view]

	changedTickets list[*Ticket]
	changedViews   list[*view]
	timers         timers
	outbox         outbox
	pacer          pacer

	room    room
	deletes deleteBatch
	rivals  rivals
	// parentOfLastNewDir is where the last lock had to create its directory; see GuessDirectory.
	parentOfLastNewDir string
}

// New returns the machine of a new session. It takes the session to be connected until a request fails.
func New(config Config) *Machine {
	return &Machine{config: config, session: config.Session, online: true, pacer: newPacer()}
}

// Advance acts on all that has been recorded, and on the timers that are due at now. It must
// follow every input. The Output is valid until the next Advance.
func (m *Machine) Advance(now time.Time) Output {
	if m.ended != nil {
		return m.outbox.take(time.Time{})
	}
	m.timers.advance(now)
	for m.actOnce() {
	}
	m.releasePaced()
	m.watchForDeadlock()
	return m.outbox.take(m.timers.next())
}

// actOnce does the next piece of work, and reports whether there was any.
//
// Tickets go first, so that a listing is sent behind their writes and shows the outcome.
// A ticket or view stays on its list while it acts, so that its own changes do not put it back.
func (m *Machine) actOnce() bool {
	switch {
	case m.deletes.full():
		m.sendBatch()
	case !m.changedTickets.empty():
		t := m.changedTickets.first()
		t.act()
		t.changedLink.remove()
	case !m.changedViews.empty():
		v := m.changedViews.first()
		v.act()
		v.changedLink.remove()
	case m.deletes.due:
		m.sendBatch()
	default:
		return m.serveBacklog()
	}
	return true
}

// Reply records the outcome of a request from an Output, also one that could not be sent.
func (m *Machine) Reply(request Request, reply *wire.Reply) {
	if m.ended != nil {
		return
	}
	if interrupted(reply) {
		m.online = false
	}
	if request.paced {
		m.pacer.answered(reply)
	}
	request.handle(reply)
}

// interrupted reports whether a request failed with its connection or session. Nothing can
// be done about that until Connected or End.
func interrupted(r *wire.Reply) bool {
	return errors.Is(r.Err, lease.ErrUnavailable) || errors.Is(r.Err, wire.ErrClosed)
}

// Event records a watch event, whoever in the session set the watch.
func (m *Machine) Event(event wire.Event) {
	m.rivalEvent(event)
	if event.Type != zk.EventNodeDataChanged {
		if v := m.views[event.Path]; v != nil {
			v.childrenChanged()
		}
	}
	if event.Type != zk.EventNodeChildrenChanged {
		dir, name := wire.Split(event.Path)
		if v := m.views[dir]; v != nil {
			v.childChanged(name, event.Type == zk.EventNodeDeleted)
		}
	}
}

// Connected records a new connection. Requests sent from now on must see the outcome of
// every earlier one that went unanswered.
func (m *Machine) Connected() {
	m.online = true
	for v := range m.allViews.all {
		v.changed()
		for t := range v.tickets.all {
			t.changed()
		}
	}
}

// Disconnected records that the connection has broken, before its requests fail. Events may be
// missed from now on, so the machine forgets all that rested on a watch.
func (m *Machine) Disconnected() {
	m.online = false
	m.rivals.lockFree = nil
	m.pacer.restart()
	for v := range m.allViews.all {
		v.entries = nil
		v.directoryWatched = false
		v.changed()
		for t := range v.tickets.all {
			t.listed = false
			t.forgetSelfWatches()
			t.repeatRivalStep()
			t.changed()
		}
	}
}

// Unreachable records that every server has been tried in vain. That fails the tries, and
// all waiters if the servers have refused the credentials.
func (m *Machine) Unreachable(err error) {
	for t := range m.allTickets {
		if t.phase == waiting && (t.claim.Try || errors.Is(err, zk.ErrAuthFailed)) {
			t.fail(err)
		}
	}
}

// Renewed records that a Hold which failed is worth trying again.
func (m *Machine) Renewed() {
	for v := range m.awaitingRenewal.all {
		v.renewalLink.remove()
		v.changed()
	}
}

// End records that the session is over. It ends every wait and every lease, and the machine
// does nothing afterwards. The nodes go with the session.
func (m *Machine) End(cause error) {
	if m.ended != nil {
		return
	}
	for t := range m.allTickets {
		t.fail(cause)
		t.reportRemoval(nil)
		t.phase = done
	}
	*m = Machine{ended: cause, outbox: m.outbox}
}

// allTickets yields every ticket, also those that wait for room. The caller may fail them.
func (m *Machine) allTickets(yield func(*Ticket) bool) {
	for v := range m.allViews.all {
		for _, tickets := range [...]*list[*Ticket]{&v.tickets, &v.backlog.tickets} {
			for t := range tickets.all {
				if !yield(t) {
					return
				}
			}
		}
	}
}
