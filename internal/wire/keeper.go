package wire

import (
	"errors"
	"slices"
	"time"

	"github.com/docent-go/docent/internal/liveness"
	"github.com/docent-go/docent/internal/suspend"
)

var errSilent = errors.New("the server stopped answering")

// Hold counts one more lease on the session's deadline, if the deadline is fresh.
// If not, it reports false, and Tenant.Renewed, Up or Ended follows.
func (s *Session) Hold() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.usable() != nil {
		return false
	}
	if suspend.Since(s.awake) {
		s.wakeKeeper() // It ends the session.
		return false
	}
	now := time.Now()
	if !s.life.Fresh(now) {
		s.wanted = true
		if s.life.MayRenew(now) {
			s.renew(now)
		}
		s.replan(now)
		return false
	}
	s.holds++
	s.heldLately = true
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

// ValidUntil returns the deadline of the session's leases. After a suspend, that has passed.
func (s *Session) ValidUntil() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if suspend.Since(s.awake) {
		return time.Now().Add(-time.Nanosecond)
	}
	return s.life.Deadline()
}

func (s *Session) stake() liveness.Stake {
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

// replan wakes the keeper if something has become due before it would wake by itself.
func (s *Session) replan(now time.Time) {
	if _, wake := s.plan(now); wake.Before(s.wake) {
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
		s.wake = wake
		s.heldLately = false
		grace := time.Duration(0)
		if s.holds > 0 {
			grace = s.life.Grace()
		}
		s.mu.Unlock()
		if lost != nil {
			s.end(lost, grace)
		}
		timer.Reset(time.Until(wake))
	}
}

// tend does what is due. It returns when to look again, or why the session is lost.
func (s *Session) tend(now time.Time) (wake time.Time, lost error) {
	switch {
	case s.cause != nil:
		return s.tendClosing(now), nil
	case s.id == 0:
		return now.Add(time.Hour), nil
	case suspend.Since(s.awake):
		// Every time that the deadline rests on is now older than our clock says.
		return now, errSuspended
	}
	s.tendBudget(now)
	for {
		next, wake := s.plan(now)
		switch next {
		case liveness.Wait:
			return wake, nil
		case liveness.Expire:
			return now, errUnconfirmed
		case liveness.HangUp:
			s.hangUp()
		case liveness.Renew:
			s.renew(now)
		case liveness.Sync:
			s.life.BeginSync(now)
			s.keepAlive = s.life.Send(now)
			s.sendOwn(xidSync, opSync, rootPath)
		}
	}
}

// plan is the liveness plan, with the more frequent waking that it takes to tell holders
// of a suspend. That goes on between short holds, or each of them would wake the keeper.
func (s *Session) plan(now time.Time) (liveness.Action, time.Time) {
	next, wake := s.life.Plan(now, s.stake())
	if (s.holds > 0 || s.heldLately) && wake.Sub(now) > suspend.PollInterval {
		return next, now.Add(suspend.PollInterval)
	}
	return next, wake
}

func (s *Session) hangUp() {
	s.life.Disconnect()
	l := s.link
	s.running.Go(func() { _ = l.fail(errSilent) })
}

// sendOwn sends a request that the library never sees, and that waits for no call.
func (s *Session) sendOwn(xid, opcode int32, body []byte) {
	l := s.link
	s.running.Go(func() { l.send(requestFrame(xid, opcode, body)) })
}

// renew commits a write that changes nothing, ahead of the calls that are waiting.
func (s *Session) renew(now time.Time) {
	s.life.BeginRenewal(now)
	c := Atomic(Op{Kind: Check, Path: "/", Version: AnyVersion})
	c.renewal = true
	c.Done = func(*Reply) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.life.EndRenewal()
		s.replan(time.Now())
	}
	s.waiting = slices.Insert(s.waiting, 0, c)
	s.pump()
}

// synced records the reply to the session's own Sync.
func (s *Session) synced(h header) {
	s.mu.Lock()
	defer s.mu.Unlock()
	by := liveness.Leader
	if h.code != 0 {
		by = liveness.Server
	}
	now := time.Now()
	s.life.Answer(now, s.keepAlive, by, s.stake())
	s.life.EndSync()
	s.seen = max(s.seen, h.zxid)
	s.replan(now)
}

// answered records a call's reply, and reports whether a Hold that failed is worth trying again.
func (s *Session) answered(c *Call) (renewed bool) {
	by := c.answerer()
	s.life.Answer(time.Now(), c.request, by, s.stake())
	if by != liveness.Quorum || s.cause != nil {
		return false
	}
	renewed = s.wanted
	s.wanted = false
	s.unsynced = false
	return renewed
}

// progress records that part of a long reply has arrived.
func (s *Session) progress() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.life.Progress(time.Now())
}
