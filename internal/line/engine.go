package line

import (
	"errors"
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/wire"
	"github.com/docent-go/docent/lease"
)

// An engine runs every line of one session. It is the session's wire.Tenant.
type engine struct {
	session *wire.Session

	mu      sync.Mutex
	views   map[string]*view
	stalled []*view // have a grant waiting for the deadline to be renewed
	offline bool
	ended   error

	// lockFree spares a semaphore's permits a look at its path.
	lockFree lockFreePaths

	backlogs
	directories
	sweep

	outbox   []*wire.Call
	handlers []func(*wire.Reply)
}

func engineOf(s *wire.Session) *engine {
	e, _ := s.Attach(func(s *wire.Session) wire.Tenant { return &engine{session: s} }).(*engine)
	return e
}

// do runs fn under the mutex, and submits the calls that it made as one burst.
func (e *engine) do(fn func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ended != nil {
		return
	}
	fn()
	e.serveBacklogs()
	if len(e.outbox) == 0 {
		return
	}
	if err := e.session.Submit(e.outbox...); err != nil {
		e.offline = true // Up or Ended follows.
		for _, handle := range e.handlers {
			handle(&wire.Reply{Err: wire.ErrOffline})
		}
	}
	clear(e.outbox)
	clear(e.handlers)
	e.outbox, e.handlers = e.outbox[:0], e.handlers[:0]
}

// send queues a call, whose reply handle will get under the mutex. The caller must
// have checked that the engine is not offline.
func (e *engine) send(c *wire.Call, handle func(*wire.Reply)) {
	c.Reserved = true // Only tickets create ephemeral nodes here, and each has its room.
	c.Done = func(r *wire.Reply) { e.do(func() { handle(r) }) }
	e.outbox, e.handlers = append(e.outbox, c), append(e.handlers, handle)
}

// broken reports whether a call failed with its connection or session. There is
// nothing to do about that until Up or Ended.
func (e *engine) broken(r *wire.Reply) bool {
	if errors.Is(r.Err, lease.ErrUnavailable) || errors.Is(r.Err, wire.ErrClosed) {
		e.offline = true
		return true
	}
	return false
}

// update changes a ticket from outside, and acts on the change.
func (e *engine) update(t *ticket, change func()) {
	e.do(func() {
		change()
		t.progress()
	})
}

// join puts a new ticket in its view.
func (e *engine) join(t *ticket) (err error) {
	joined, warn := false, false
	e.do(func() {
		if e.session.Err() != nil { // It may have ended before it had an engine to tell.
			return
		}
		v := e.views[t.line.dir]
		if v == nil {
			v = &view{engine: e, dir: t.line.dir, tickets: map[string]*ticket{}}
		}
		joined, t.view = true, v
		if t.claim.Try && v.soleHolder != nil {
			err = lease.ErrBusy
			return
		}
		if err = t.plan(); err != nil {
			return
		}
		t.size = wire.EphemeralSize(t.ops...)
		if err = e.reserveOrQueue(t); err != nil {
			return
		}
		if e.views == nil {
			e.views = map[string]*view{}
		}
		e.views[v.dir] = v
		v.semaphore = v.semaphore || t.kind == Permit
		if t.reserved {
			v.tickets[t.id] = t
		}
		t.progress()
		warn = e.shouldWarn(t)
	})
	if warn {
		t.line.scope.Pool().Log().Warn("a lock waits for room", "path", t.line.path, "error", e.session.NoRoom(t.size))
	}
	if !joined {
		return e.session.Err()
	}
	return err
}

// each changes every ticket, and then acts on the changes.
func (e *engine) each(change func(*ticket)) {
	for _, v := range e.views {
		for _, t := range v.tickets {
			change(t)
			t.drive()
		}
		v.eachInBacklog(change)
		v.advance()
	}
}

func (e *engine) Up() {
	e.do(func() {
		e.offline = false
		e.each(func(*ticket) {})
	})
}

// Down forgets all that rested on watches, so that every waiter looks again.
func (e *engine) Down() {
	e.do(func() {
		e.offline = true
		e.lockFree = nil
		for _, v := range e.views {
			v.entries, v.dirWatched = nil, false
		}
		e.each(func(t *ticket) { t.listed, t.watched = false, false })
	})
}

func (e *engine) Unreachable(err error) {
	e.do(func() {
		e.each(func(t *ticket) {
			if t.state == waiting && (t.claim.Try || errors.Is(err, zk.ErrAuthFailed)) {
				t.fail(err)
			}
		})
	})
}

func (e *engine) Renewed() {
	e.do(func() {
		stalled := e.stalled
		e.stalled = nil
		for _, v := range stalled {
			v.stalled = false
			v.advance()
		}
	})
}

func (e *engine) Event(event wire.Event) {
	e.do(func() {
		if event.Type != zk.EventNodeDataChanged {
			e.lockFree.remove(event.Path)
		}
		if v := e.views[event.Path]; v != nil && event.Type != zk.EventNodeDataChanged {
			v.dirWatched = false
			v.advance()
		}
		dir, name := wire.Split(event.Path)
		if v := e.views[dir]; v != nil && event.Type != zk.EventNodeChildrenChanged {
			v.nodeChanged(name, event.Type == zk.EventNodeDeleted)
		}
	})
}

// Ended holds the mutex throughout, so no lease is granted while others are ending.
func (e *engine) Ended(cause error) {
	e.do(func() {
		e.ended = cause
		for _, v := range e.views {
			for _, t := range v.tickets {
				t.fail(cause)
				t.settle(nil)
			}
			v.eachInBacklog(func(t *ticket) { t.fail(cause) })
		}
		e.views, e.stalled, e.ranks = nil, nil, nil
	})
}
