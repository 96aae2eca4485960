package session

import (
	"time"

	"github.com/docent-go/docent/internal/liveness"
	"github.com/docent-go/docent/internal/proto"
)

// end retires the session: it stops granting, ends every lease, and only then lets
// the keeper close it on the server, after grace.
func (s *Session) end(cause error, grace time.Duration) {
	s.mu.Lock()
	if s.cause != nil {
		s.mu.Unlock()
		return
	}
	s.cause = cause
	fail := s.abandonCalls(cause, cause)
	s.flow.pausedUntil = time.Time{}
	tenant := s.tenant
	s.mu.Unlock()

	tenant.Ended(cause)
	s.pool.replace(s)
	close(s.done)

	s.mu.Lock()
	s.closeAt = time.Now().Add(grace)
	s.broadcast()
	s.mu.Unlock()
	fail()
}

// expired is called when a server shows that the session is over.
func (s *Session) expired(cause error) {
	s.end(cause, 0)
	s.stop()
}

// abandonBy sets a time after which an ended session stops trying to reach a server.
func (s *Session) abandonBy(at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.giveUp.IsZero() || at.Before(s.giveUp) {
		s.giveUp = at
		s.wakeKeeper()
	}
}

// tendClosing tells the server that an ended session is over, reconnecting if it
// must. Left alone, the session would block others for a whole timeout, which a
// restarted ensemble counts afresh.
func (s *Session) tendClosing(now time.Time) (wake time.Time) {
	wake = now.Add(s.life.Timeout() / 16)
	if !s.giveUp.IsZero() && s.giveUp.Before(wake) {
		wake = s.giveUp
	}
	switch {
	case s.closeAt.IsZero():
		return now.Add(time.Hour)
	case s.id == 0 || !wake.After(now):
		s.stop()
	case now.Before(s.closeAt):
		if s.closeAt.Before(wake) {
			wake = s.closeAt
		}
	case !s.life.Online():
	case s.closed != s.link:
		s.closed = s.link
		s.sendOwn(&Call{Op: proto.Op{Kind: proto.Close}}, func(r *Reply) {
			if answered(r) {
				s.stop()
			}
		})
	default:
		if next, _ := s.life.Plan(now, liveness.Nothing); next == liveness.HangUp {
			s.hangUp(errSilent)
		}
	}
	return wake
}
