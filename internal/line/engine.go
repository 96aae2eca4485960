package line

import (
	"errors"
	"sync"
	"time"

	"github.com/docent-go/docent/internal/line/machine"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

// An engine drives the machine of one session. It is the session's session.Tenant.
type engine struct {
	session *session.Session

	// mu makes each input and the carrying out of its output one step.
	mu      sync.Mutex
	machine *machine.Machine
	timer   *time.Timer
	wake    time.Time // when timer fires, or zero if it is not running
	calls   []*session.Call
	// watchers has the owner of the watches that waiters have set in each directory.
	watchers map[string]*session.Watcher
	warned   time.Time // when the user was last told that the budget is full
}

// afterStep is set by tests, to check the machine.
var afterStep = func(*machine.Machine) {}

func engineOf(s *session.Session) *engine {
	e, _ := s.Attach(newEngine).(*engine)
	return e
}

func newEngine(s *session.Session) session.Tenant {
	return &engine{session: s, machine: machine.New(machine.Config{
		Session:    s,
		Budget:     s.Budget(),
		MaxRequest: s.MaxRequest(),
		NewID:      proto.NewProtection,
		Tuning:     machine.DefaultTuning(),
	})}
}

// step calls input, which may give the machine one input, and carries out what follows from it.
func (e *engine) step(input func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	input()
	for {
		now := time.Now()
		out := e.machine.Advance(now)
		afterStep(e.machine)
		for _, notice := range out.Notices {
			acquisitionOf(notice.Owner).notify(notice)
		}
		for _, dir := range out.Vacated {
			e.vacate(dir)
		}
		e.wakeBy(out.Wake, now)
		if e.submit(out.Requests) {
			return
		}
	}
}

// submit sends requests as one burst. It fails in the machine those that it cannot send, and then reports false.
func (e *engine) submit(requests []machine.Request) bool {
	if len(requests) == 0 {
		return true
	}
	for _, request := range requests {
		e.calls = append(e.calls, e.prepare(request))
	}
	err := e.session.Submit(e.calls...)
	clear(e.calls)
	e.calls = e.calls[:0]
	if err == nil {
		return true
	}
	// A request that is too large must not take the others with it.
	oneByOne := errors.Is(err, session.ErrTooLarge)
	for _, request := range requests {
		if oneByOne {
			err = e.session.Submit(request.Call)
			oneByOne = err == nil || errors.Is(err, session.ErrTooLarge)
		}
		switch {
		case !oneByOne: // Up or Ended follows, and Unreachable gives the cause.
			e.machine.Reply(request, &session.Reply{Err: session.ErrOffline})
		case err != nil:
			e.machine.Reply(request, &session.Reply{Err: err})
		}
	}
	return false
}

// prepare returns a request's call, ready to be submitted.
func (e *engine) prepare(request machine.Request) *session.Call {
	call := request.Call
	call.Urgent = true
	call.Done = func(r *session.Reply) {
		e.step(func() { e.machine.Reply(request, r) })
	}
	switch {
	case request.Purpose == machine.CreateDirectory:
		line := acquisitionOf(request.Owner).line
		line.scope.Track(line.directory(), call)
	case request.Purpose == machine.WatchAhead:
		call.Watcher = e.watcherOf(proto.Parent(call.Path))
	case request.Purpose == machine.ListLine && call.Watch:
		call.Watcher = e.watcherOf(call.Path)
	}
	return call
}

// watcherOf returns a Watcher by which the watches in dir can be given up. Their events reach
// the machine through Event, like all others.
func (e *engine) watcherOf(dir string) *session.Watcher {
	w := e.watchers[dir]
	if w == nil {
		if e.watchers == nil {
			e.watchers = map[string]*session.Watcher{}
		}
		w = &session.Watcher{Notify: func(proto.Event) {}}
		e.watchers[dir] = w
	}
	return w
}

// vacate gives up what the session has kept for a directory in which it has no tickets left.
func (e *engine) vacate(dir string) {
	e.session.Vacate(dir)
	if w := e.watchers[dir]; w != nil {
		e.session.Unwatch(w)
		delete(e.watchers, dir)
	}
	if len(e.watchers) == 0 {
		e.watchers = nil // A map never shrinks.
	}
}

// wakeBy has the machine advance no later than wake, unless that is zero. A timer that is set
// for earlier is left to fire, which is cheaper than moving it at every step.
func (e *engine) wakeBy(wake, now time.Time) {
	if wake.IsZero() || !e.wake.IsZero() && !wake.Before(e.wake) {
		return
	}
	e.wake = wake
	if e.timer != nil {
		e.timer.Reset(wake.Sub(now))
		return
	}
	e.timer = time.AfterFunc(wake.Sub(now), func() {
		e.step(func() { e.wake = time.Time{} })
	})
}

func (e *engine) Up()                     { e.step(e.machine.Connected) }
func (e *engine) Down()                   { e.step(e.machine.Disconnected) }
func (e *engine) Renewed()                { e.step(e.machine.Renewed) }
func (e *engine) RoomFreed()              { e.step(func() {}) } // Every Advance hands out the room that there is.
func (e *engine) Event(event proto.Event) { e.step(func() { e.machine.Event(event) }) }
func (e *engine) Unreachable(err error)   { e.step(func() { e.machine.Unreachable(err) }) }

// Ended ends all leases in one step, so none is granted while others are ending.
func (e *engine) Ended(cause error) {
	e.step(func() {
		e.machine.End(cause)
		if e.timer != nil {
			e.timer.Stop()
		}
	})
}
