package wire

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

var errSilent = errors.New("the server stopped answering")

// Hold counts one more lease on the session's deadline, if the deadline is fresh.
// If not, it reports false, and Tenant.Renewed or Tenant.Up follows.
func (s *Session) Hold() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.usable() != nil {
		return false
	}
	now := time.Now()
	if !s.life.fresh(now) {
		s.wanted = true
		s.renew()
		return false
	}
	s.holds++
	s.replan(now)
	return true
}

// Unhold undoes a successful Hold.
func (s *Session) Unhold() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holds--
}

// Expect adds to the number of waiters who are next in line. While there are any,
// the deadline is kept fresh so that their Hold succeeds at once.
func (s *Session) Expect(delta int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expects += delta
	s.replan(time.Now())
}

// ValidUntil returns the deadline of the session's leases.
func (s *Session) ValidUntil() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.life.deadline()
}

func (s *Session) stake() stake {
	switch {
	case s.cause != nil:
		return noStake
	case s.holds > 0:
		return held
	case s.expects > 0 || s.wanted:
		return expected
	}
	return noStake
}

// replan wakes the keeper if a new stake has made something due.
func (s *Session) replan(now time.Time) {
	if next, _ := s.life.plan(now, s.stake()); next != rest {
		s.wakeKeeper()
	}
}

func (s *Session) wakeKeeper() {
	select {
	case s.kick <- struct{}{}:
	default:
	}
}

// keep carries out the liveness plan, and then closes the session. It never waits
// for the network or for a user's code, or a lease could end late.
func (s *Session) keep() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
		case <-s.kick:
		case <-s.ctx.Done():
			return
		}
		s.mu.Lock()
		wake, lost := s.tend(time.Now())
		grace := time.Duration(0)
		if s.holds > 0 {
			grace = s.life.grace()
		}
		s.mu.Unlock()
		if lost {
			s.end(fmt.Errorf("%w: ZooKeeper did not confirm it in time", ErrSessionLost), grace)
		}
		timer.Reset(time.Until(wake))
	}
}

// tend does what is due. It returns when to look again, and whether the session is lost.
func (s *Session) tend(now time.Time) (wake time.Time, lost bool) {
	if s.cause != nil {
		return s.tendClosing(now), false
	}
	if s.id == 0 {
		return now.Add(time.Hour), false
	}
	for {
		next, wake := s.life.plan(now, s.stake())
		switch next {
		case rest:
			return wake, false
		case expire:
			return now, true
		case hangUp:
			s.hangUp()
		case renew:
			s.renew()
		case ping:
			s.pinged = now
			s.sendOwn(now, xidPing, opPing)
		}
	}
}

func (s *Session) hangUp() {
	s.life.disconnect()
	l := s.link
	s.running.Go(func() { _ = l.fail(errSilent) })
}

func (s *Session) sendOwn(now time.Time, xid, opcode int32) {
	s.life.send(now)
	l := s.link
	s.running.Go(func() { l.send(requestFrame(xid, opcode, nil)) })
}

// renew commits a write that changes nothing, ahead of the calls that are waiting.
func (s *Session) renew() {
	if s.life.renewing {
		return
	}
	s.life.renewing, s.life.renewed = true, time.Now()
	c := Atomic(Op{Kind: Check, Path: "/", Version: AnyVersion})
	c.renewal = true
	c.Done = func(*Reply) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.life.renewing = false
	}
	s.waiting = slices.Insert(s.waiting, 0, c)
	s.pump()
}

// pong records the reply to a ping.
func (s *Session) pong(zxid int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.pinged.IsZero() {
		s.life.answer(exchange{s.pinged, time.Now()})
		s.pinged, s.seen = time.Time{}, max(s.seen, zxid)
	}
}

// progress records that part of a long reply has arrived.
func (s *Session) progress() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.life.quiet = time.Now()
}
