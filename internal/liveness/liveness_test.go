package liveness_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/internal/liveness"
)

const (
	timeout   = 4800 * time.Millisecond
	roundTrip = time.Millisecond
)

// A session follows the plan on a healthy connection.
type session struct {
	liveness.Tracker
	stake liveness.Stake
	now   time.Time
	done  map[liveness.Action]int
	// least is the nearest that the deadline has come.
	least time.Duration
}

func connect(stake liveness.Stake) *session {
	s := &session{Tracker: liveness.New(timeout), stake: stake, now: time.Unix(1e9, 0), done: map[liveness.Action]int{}, least: timeout}
	s.Connect(s.now, timeout)
	s.ask(liveness.Quorum, liveness.Nothing)
	return s
}

func (s *session) ask(by liveness.Answerer, stake liveness.Stake) {
	r := s.Send(s.now)
	s.now = s.now.Add(roundTrip)
	s.least = min(s.least, max(s.Deadline().Sub(s.now), 0))
	s.Answer(s.now, r, by, stake)
}

func (s *session) run(d time.Duration) {
	for end := s.now.Add(d); s.now.Before(end); {
		next, wake := s.Plan(s.now, s.stake)
		s.done[next]++
		switch next {
		case liveness.Wait:
			s.now = wake
			if wake.After(end) {
				s.now = end
			}
		case liveness.Sync:
			s.BeginSync(s.now)
			s.ask(liveness.Leader, s.stake)
			s.EndSync()
		case liveness.Renew:
			s.BeginRenewal(s.now)
			s.ask(liveness.Quorum, s.stake)
			s.EndRenewal()
		case liveness.HangUp, liveness.Expire:
			return
		}
	}
}

func TestOnlyAStakeCostsWrites(t *testing.T) {
	for stake, writes := range map[liveness.Stake]int{liveness.Nothing: 0, liveness.Expected: 80, liveness.Held: 80} {
		s := connect(stake)
		s.run(10 * timeout)
		assert.InDelta(t, writes, s.done[liveness.Renew], 1)
		assert.InDelta(t, 160, s.done[liveness.Sync], 1)
		assert.Equal(t, stake != liveness.Nothing, s.Fresh(s.now))
	}
}

func TestABusyWriterSendsNothingOfItsOwn(t *testing.T) {
	s := connect(liveness.Held)
	for range 500 {
		s.run(timeout / 50)
		s.ask(liveness.Quorum, liveness.Held)
	}
	assert.Zero(t, s.done[liveness.Renew]+s.done[liveness.Sync])
	assert.True(t, s.Fresh(s.now))
}

func TestNoPatternOfReadsCostsMoreWritesOrMuchOfTheDeadline(t *testing.T) {
	for gap := roundTrip; gap < timeout/4; gap += timeout / 200 {
		s := connect(liveness.Held)
		s.least = timeout
		for end := s.now.Add(10 * timeout); s.now.Before(end); {
			s.run(gap)
			s.ask(liveness.Server, liveness.Held)
		}
		assert.LessOrEqual(t, s.done[liveness.Renew], 82, gap)
		assert.Greater(t, s.least, timeout*49/100, gap)
	}
}

func TestASyncReportsOnlyWhatHadAgedWhenItWasSent(t *testing.T) {
	s := connect(liveness.Held)
	deadline := s.Deadline()
	s.now = s.now.Add(timeout / 10)
	s.ask(liveness.Server, liveness.Held)
	sync := s.Send(s.now)
	s.now = s.now.Add(timeout / 3) // The Sync's answer is held up, and the read ages meanwhile.
	read := s.Send(s.now)
	s.Answer(s.now, sync, liveness.Leader, liveness.Held)
	s.Answer(s.now, read, liveness.Server, liveness.Held)
	s.ask(liveness.Quorum, liveness.Held)
	assert.Equal(t, deadline, s.Deadline())

	s.ask(liveness.Quorum, liveness.Held)
	assert.True(t, s.Deadline().After(deadline))
}

func TestAPassedDeadlineStaysPassed(t *testing.T) {
	s := connect(liveness.Held)
	s.run(timeout + timeout/10)
	r, deadline := s.Send(s.now), s.Deadline()
	s.Answer(deadline, r, liveness.Quorum, liveness.Held) // The process was paused, and finds the reply waiting.
	next, _ := s.Plan(deadline, liveness.Held)
	assert.Equal(t, liveness.Expire, next)
}

func TestTheShortestTimeoutGrantedCounts(t *testing.T) {
	s := connect(liveness.Held)
	deadline := s.Deadline()
	s.Connect(s.now, 2*timeout)
	assert.Equal(t, deadline, s.Deadline())
	s.Connect(s.now, timeout/2)
	assert.Equal(t, timeout/2, s.Timeout())
	assert.True(t, s.Deadline().Before(deadline))
}
