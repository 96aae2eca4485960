package session

import (
	"errors"
	"time"

	"github.com/docent-go/docent/internal/liveness"
	"github.com/docent-go/docent/internal/proto"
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
	_, wake := s.plan(now)
	s.wakeKeeperBy(wake)
}

// wakeKeeperBy has the keeper look no later than at, unless that is zero.
func (s *Session) wakeKeeperBy(at time.Time) {
	if !at.IsZero() && at.Before(s.wake) {
		s.wakeKeeper()
	}
}

func (s *Session) wakeKeeper() { signal(s.kick) }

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
		now := time.Now()
		wake, lost := s.tend(now)
		var tell func()
		if lost == nil && s.cause == nil {
			tell = s.tendTraffic(now)
		}
		wake = s.tendQueues(now, wake)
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
		if tell != nil {
			tell()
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
			s.hangUp(errSilent)
		case liveness.Renew:
			s.renew(now)
		case liveness.Sync:
			s.keepAlive(now)
		}
	}
}

// tendQueues sends what has waited for a time to come. It returns wake, or the next such time if that is earlier.
func (s *Session) tendQueues(now, wake time.Time) time.Time {
	if !s.life.Online() {
		return wake
	}
	s.removeWatches(now)
	s.link.resumeWriter()
	for _, at := range [...]time.Time{s.nextRemoval(), s.flow.pausedUntil} {
		if at.After(now) && at.Before(wake) {
			wake = at
		}
	}
	return wake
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

func (s *Session) hangUp(cause error) {
	s.life.Disconnect()
	l := s.link
	s.running.Go(func() { _ = l.fail(cause) })
}

// keepAlive sends the Sync that the plan has asked for.
func (s *Session) keepAlive(now time.Time) {
	s.life.BeginSync(now)
	s.sendOwn(&Call{Op: proto.Op{Kind: proto.Sync, Path: "/"}}, func(*Reply) {
		s.life.EndSync()
		s.replan(time.Now())
	})
}

// renew commits a write that changes nothing, ahead of the calls that are waiting.
func (s *Session) renew(now time.Time) {
	s.life.BeginRenewal(now)
	c := Atomic(proto.Op{Kind: proto.Check, Path: "/", Version: proto.AnyVersion})
	c.renewal = true
	s.sendOwn(c, func(*Reply) {
		s.life.EndRenewal()
		s.replan(time.Now())
	})
}

// answered tells the tracker of a call's reply, and reports whether a Hold that failed is worth trying again.
func (s *Session) answered(c *Call, header, outcome proto.Code, now time.Time) (renewed bool) {
	if outcome == proto.Throttled {
		s.life.Dismiss(now)
		return false
	}
	by := c.answerer(header, outcome)
	s.life.Answer(now, c.request, by, s.stake())
	if by != liveness.Quorum || s.cause != nil {
		return false
	}
	renewed = s.wanted
	s.wanted = false
	s.unsynced = false
	return renewed
}
