package main

import (
	"time"

	"github.com/docent-go/docent/internal/liveness"
	"github.com/docent-go/docent/internal/zkmodel"
)

// deadline is the part of a session that carries out the liveness plan, as the real session's keeper does.
type deadline struct {
	life           liveness.Tracker
	holds, expects int
	// wanted means that a Hold has failed and awaits a commit.
	wanted bool
	// unsynced means that a write may be under way which the session's reads could miss.
	unsynced bool
	// wake is when the plan is looked at next.
	wake time.Time
}

func (s *session) Timeout() time.Duration { return s.life.Timeout() }

func (s *session) Hold() bool {
	if s.cause != nil || !s.connected() {
		return false
	}
	now := s.world.clock.Now()
	fresh := s.life.Fresh(now)
	if fresh {
		s.holds++
	} else {
		s.wanted = true
		s.judgeStaleDeadline()
		s.world.allowForRenewal()
		s.world.counts["grants that waited for a renewal"]++
		if s.life.MayRenew(now) {
			s.renew()
		}
	}
	s.replan()
	return fresh
}

func (s *session) Unhold() { s.holds-- }

func (s *session) Expect(delta int) {
	s.expects += delta
	s.replan()
}

func (s *session) stake() liveness.Stake {
	switch {
	case s.cause != nil:
		return liveness.Nothing
	case s.holds > 0:
		return liveness.Held
	case s.expects > 0 || s.wanted:
		return liveness.Expected
	}
	return liveness.Nothing
}

// replan has the plan looked at sooner, if something has become due.
func (s *session) replan() {
	_, wake := s.life.Plan(s.world.clock.Now(), s.stake())
	if wake.Before(s.wake) {
		s.keepAt(wake)
	}
}

func (s *session) keepAt(wake time.Time) {
	s.wake = wake
	s.after(wake.Sub(s.world.clock.Now()), func() {
		if s.wake.Equal(wake) {
			s.keep()
		}
	})
}

// keep does what is due.
func (s *session) keep() {
	now := s.world.clock.Now()
	s.wake = time.Time{}
	for s.cause == nil {
		action, wake := s.life.Plan(now, s.stake())
		switch action {
		case liveness.Wait:
			s.keepAt(wake)
			return
		case liveness.Sync:
			s.life.BeginSync(now)
			s.conn.send(request{sender: byKeepAlive}, syncRequest)
		case liveness.Renew:
			s.renew()
		case liveness.HangUp:
			s.conn.close("the server is silent")
		case liveness.Expire:
			var grace time.Duration
			if s.holds > 0 {
				grace = s.life.Grace()
			}
			s.end(errUnconfirmed, grace)
		}
	}
	s.keepClosing(now)
}

// keepClosing tells a server that a session which the client has given up is over.
func (s *session) keepClosing(now time.Time) {
	if s.stopped {
		return
	}
	switch {
	case now.Before(s.closeAt):
		s.keepAt(s.closeAt)
		return
	case !s.connected():
	case !s.conn.closeSent:
		s.conn.closeSent = true
		s.conn.send(request{sender: byClose}, closeRequest)
	case s.life.Silence(now) > s.Timeout()/3:
		s.conn.close("the server is silent")
	}
	s.keepAt(now.Add(s.Timeout() / 16))
}

var (
	syncRequest    = &zkmodel.Request{Op: zkmodel.OpSync, Path: "/"}
	closeRequest   = &zkmodel.Request{Op: zkmodel.OpClose}
	renewalRequest = &zkmodel.Request{Op: zkmodel.OpMulti, Ops: []zkmodel.Request{{Op: zkmodel.OpCheck, Path: "/", Version: zkmodel.AnyVersion}}}
)

func (s *session) renew() {
	s.life.BeginRenewal(s.world.clock.Now())
	s.conn.send(request{sender: byRenewal, write: true}, renewalRequest)
}

// answered tells the tracker of a reply. It reports whether a Hold that failed is worth trying again.
func (s *session) answered(r *request, code zkmodel.Code) (renewed bool) {
	by := liveness.Server
	switch {
	case r.sender == byKeepAlive:
		by = liveness.Leader
	case r.write && code != zkmodel.NoAuth:
		by = liveness.Quorum
	}
	s.life.Answer(s.world.clock.Now(), r.sent, by, s.stake())
	s.endOwnRequest(r)
	if by != liveness.Quorum {
		return false
	}
	if s.stake() == liveness.Held {
		s.judgeDeadline()
	}
	renewed = s.wanted
	s.wanted = false
	s.unsynced = false
	return renewed
}

func (s *session) endOwnRequest(r *request) {
	switch r.sender {
	case byKeepAlive:
		s.life.EndSync()
	case byRenewal:
		s.life.EndRenewal()
		if s.cause == nil {
			s.world.note(s.name, "is renewed")
		}
	case byMachine, byClose, byLimit:
		return
	}
	s.replan()
}
