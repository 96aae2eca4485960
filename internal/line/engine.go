package line

import (
	"errors"
	"sync"
	"time"

	"github.com/docent-go/docent/internal/line/machine"
	"github.com/docent-go/docent/internal/wire"
)

// An engine drives the machine of one session. It is the session's wire.Tenant.
type engine struct {
	session *wire.Session

	// mu makes each input and the carrying out of its output one step.
	mu      sync.Mutex
	machine *machine.Machine
	timer   *time.Timer
	wake    time.Time // when timer fires, or zero if it is not running
	calls   []*wire.Call
	warned  time.Time // when the user was last told that the budget is full
}

// afterStep is set by tests, to check the machine.
var afterStep = func(*machine.Machine) {}

func engineOf(s *wire.Session) *engine {
	e, _ := s.Attach(newEngine).(*engine)
	return e
}

func newEngine(s *wire.Session) wire.Tenant {
	return &engine{session: s, machine: machine.New(machine.Config{
		Session:    s,
		Budget:     s.Budget(),
		MaxRequest: s.MaxRequest(),
		NewID:      wire.NewProtection,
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
			e.session.Vacate(dir)
		}
		e.wakeBy(out.Wake, now)
		if e.submit(out.Requests) {
			return
		}
	}
}

// submit sends requests as one burst. If it cannot, it fails them all in the machine and reports false.
func (e *engine) submit(requests []machine.Request) bool {
	if len(requests) == 0 {
		return true
	}
	for _, request := range requests {
		request.Call.Done = func(r *wire.Reply) {
			e.step(func() { e.machine.Reply(request, r) })
		}
		if request.Purpose == machine.CreateDirectory {
			line := acquisitionOf(request.Owner).line
			line.scope.Track(line.directory(), request.Call)
		}
		e.calls = append(e.calls, request.Call)
	}
	err := e.session.Submit(e.calls...)
	clear(e.calls)
	e.calls = e.calls[:0]
	if err == nil {
		return true
	}
	if !errors.Is(err, wire.ErrTooLarge) {
		err = wire.ErrOffline // Up or Ended follows, and Unreachable gives the cause.
	}
	for _, request := range requests {
		e.machine.Reply(request, &wire.Reply{Err: err})
	}
	return false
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

func (e *engine) Up()                    { e.step(e.machine.Connected) }
func (e *engine) Down()                  { e.step(e.machine.Disconnected) }
func (e *engine) Renewed()               { e.step(e.machine.Renewed) }
func (e *engine) RoomFreed()             { e.step(func() {}) } // Every Advance hands out the room that there is.
func (e *engine) Event(event wire.Event) { e.step(func() { e.machine.Event(event) }) }
func (e *engine) Unreachable(err error)  { e.step(func() { e.machine.Unreachable(err) }) }

// Ended ends all leases in one step, so none is granted while others are ending.
func (e *engine) Ended(cause error) {
	e.step(func() {
		e.machine.End(cause)
		if e.timer != nil {
			e.timer.Stop()
		}
	})
}
