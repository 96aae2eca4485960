package main

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/docent-go/docent/internal/line/machine"
	"github.com/docent-go/docent/internal/liveness"
	realsession "github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/internal/zkmodel"
)

var (
	errExpired     = fmt.Errorf("%w: ZooKeeper expired it", realsession.ErrSessionLost)
	errUnconfirmed = fmt.Errorf("%w: ZooKeeper did not confirm it in time", realsession.ErrSessionLost)
)

// A session drives a real line machine and a real liveness tracker. It stands in for
// realsession.Session and the line's engine, which are made of goroutines and sockets.
type session struct {
	*client
	machine *machine.Machine
	// machineWake is the Wake of the machine's last output, and machineTimer the earliest event that is set for it.
	machineWake, machineTimer time.Time
	// attempts are those that have not left, in the order of their calls.
	attempts []*attempt
	// leaving are those that have left, and await their Removed notice.
	leaving []*attempt
	// occupied has the directories that it has joined, and that the machine has not vacated since.
	occupied map[string]bool
	// toldDown is set from the machine's Disconnected until its Connected.
	toldDown bool
	// lastWatched is the path on which the machine last asked for a watch.
	lastWatched string

	greeting zkmodel.Greeting
	seen     int64 // the latest zxid in any reply
	dialer
	deadline

	// reserved is the room that the machine has taken.
	reserved int

	// cause is not nil once the client has given the session up.
	cause error
	// leasesEnded is when that happened, if it had leases.
	leasesEnded time.Time
	// closeAt is when it may tell a server.
	closeAt time.Time
	// stopped means that it has nothing more to say to any server.
	stopped bool
	// robbed means that an outsider has expired it.
	robbed bool
	// disturbing means that it counts as a disturbance; see updateCalm.
	disturbing bool
}

func (c *client) openSession() {
	w := c.world
	s := &session{client: c, occupied: map[string]bool{}}
	s.life = liveness.New(w.timeout)
	// A successor commits a write first, so that it cannot read older state than the session before it.
	s.unsynced = c.session != nil
	s.machine = machine.New(machine.Config{
		Session: s, Budget: w.budget, MaxRequest: w.maxRequest, Tuning: w.tuning,
		NewID: func() string { return w.newID('8') },
	})
	c.session = s
	c.sessions = append(c.sessions, s)
	s.updateCalm()
	s.dial()
}

func (s *session) Reserve(size, ceiling int) bool {
	fits := s.reserved+size <= ceiling
	if fits {
		s.reserved += size
	}
	return fits
}

func (s *session) Unreserve(size int) { s.reserved -= size }

// step gives the machine one input, and carries out what follows from it.
func (s *session) step(input func()) {
	input()
	for {
		out := s.machine.Advance(s.world.clock.Now())
		if err := s.machine.CheckInvariants(); err != nil {
			s.world.violate("invariant", "%s: %v", s.name, err)
		}
		for _, notice := range out.Notices {
			a, _ := notice.Owner.(*attempt)
			a.notify(notice)
		}
		for _, dir := range out.Vacated {
			s.judgeVacated(dir)
			delete(s.occupied, dir)
		}
		s.judgeOfflineRemovals()
		s.wakeMachineBy(out.Wake)
		if len(out.Requests) == 0 {
			return
		}
		if s.connected() {
			for _, request := range out.Requests {
				s.conn.sendForMachine(request)
			}
			return
		}
		for _, request := range out.Requests {
			s.world.counts["unsent: "+string(request.Purpose)]++
			s.machine.Reply(request, &realsession.Reply{Err: realsession.ErrOffline})
		}
	}
}

func (s *session) wakeMachineBy(wake time.Time) {
	s.machineWake = wake
	if wake.IsZero() || !s.machineTimer.IsZero() && !wake.Before(s.machineTimer) {
		return
	}
	s.machineTimer = wake
	s.after(wake.Sub(s.world.clock.Now()), func() {
		if s.machineTimer.Equal(wake) {
			s.machineTimer = time.Time{}
			s.step(func() {})
		}
	})
}

func (s *session) connected() bool { return s.conn != nil && s.conn.greeted }

// up is called when a server has accepted the session on s.conn.
func (s *session) up(greeting zkmodel.Greeting) {
	w := s.world
	s.greeting = greeting
	w.sessions[greeting.SessionID] = s
	w.note(s.name, "is connected to server", strconv.Itoa(s.conn.server), "in session", s.label())
	s.life.Connect(s.conn.dialled, greeting.Timeout)
	if s.cause == nil {
		if s.unsynced || s.stake() != liveness.Nothing {
			s.renew()
		}
		s.toldDown = false
		s.step(s.machine.Connected)
		s.readLimit()
	}
	s.updateCalm()
	s.keep()
}

// goOffline is called the moment that the connection on which the session was up ends.
func (s *session) goOffline() {
	s.life.Disconnect()
	if s.cause == nil {
		s.limit.current = false
	}
	s.updateCalm()
}

// down tells the machine of that, at once or a little later. unanswered are the requests that were in flight.
func (s *session) down(unanswered []request, why string) {
	s.world.note(s.name, "is disconnected:", why)
	if s.cause != nil {
		return
	}
	s.toldDown = true
	s.step(s.machine.Disconnected)
	for _, r := range unanswered {
		s.unsynced = s.unsynced || r.write
		if r.sender == byMachine {
			s.step(func() {
				s.machine.Reply(r.Request, &realsession.Reply{Err: realsession.ErrInterrupted, Unanswered: true})
			})
		}
	}
	s.replan()
}

// end gives the session up: it ends every lease, opens a successor, and has the session closed after grace.
func (s *session) end(cause error, grace time.Duration) {
	if s.cause != nil {
		return
	}
	w := s.world
	w.note(s.name, "gives up session", s.label()+":", cause.Error())
	w.counts["sessions lost"]++
	w.judgeLoss(s)
	s.cause = cause
	s.closeAt = w.clock.Now().Add(grace)
	s.limit.current = false
	if s.holds > 0 {
		s.leasesEnded = w.clock.Now()
	}
	s.step(func() { s.machine.End(cause) })
	s.updateCalm()
	s.openSession()
}

// expired is called when a server shows that the session is over.
func (s *session) expired() {
	s.end(errExpired, 0)
	s.stop()
}

func (s *session) stop() {
	s.stopped = true
	if s.conn != nil {
		s.conn.close("the session is over")
	}
}

// vanish ends the session's part in a process that has crashed.
func (s *session) vanish() {
	s.cause = realsession.ErrClosed
	for _, a := range slices.Clone(s.attempts) {
		a.setState(left)
	}
	s.leaving = nil
	s.stop()
	s.updateCalm()
}

// updateCalm counts the session as a disturbance while it has no connection, and from its loss
// until the servers have ended it too.
func (s *session) updateCalm() {
	disturbing := !s.connected()
	if s.cause != nil {
		disturbing = s.world.ensemble.Alive(s.greeting.SessionID)
	}
	switch {
	case disturbing && !s.disturbing:
		s.world.beginDisturbance()
	case !disturbing && s.disturbing:
		s.world.endDisturbance()
	}
	s.disturbing = disturbing
}

func (s *session) label() string { return strconv.FormatInt(s.greeting.SessionID, 16) }
