package redislock_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/backends/redislock"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/zktest"
)

// A request to a bad server times out after ten seconds, so waiting for one at
// each turn would outlast the test's patience.
func TestRedlockDoesNotWaitForAMinority(t *testing.T) {
	for fault, begin := range map[string]func(*zktest.TCPRelay){
		"down":   func(r *zktest.TCPRelay) { r.Refuse(true) },
		"silent": func(r *zktest.TCPRelay) { r.Silence(zktest.Both) },
		"slow":   func(r *zktest.TCPRelay) { r.Delay(500 * time.Millisecond) },
	} {
		t.Run(fault, func(t *testing.T) {
			s := newSite(t, 3)
			begin(s.relays[0])
			var inside atomic.Int64
			var wg sync.WaitGroup
			for range 4 {
				clients := s.clients()
				defer clients[0].Close() // so that the store's Close has nothing to wait for
				m := s.store(clients).Mutex(name)
				wg.Go(func() {
					for range 25 {
						assert.NoError(t, lease.Do(s.ctx, m, func(context.Context) error {
							assert.EqualValues(t, 1, inside.Add(1), "two holders at once")
							time.Sleep(time.Millisecond)
							inside.Add(-1)
							return nil
						}))
					}
				})
			}
			wg.Wait()
			s.relays[0].Refuse(true)
		})
	}
}

func TestRedlockWithoutInfoGivesBackAllOfAVote(t *testing.T) {
	s := newSite(t, 3, withoutInfo("~*")...)
	for _, server := range s.direct[1:] {
		require.NoError(t, server.Set(s.ctx, name, "another's", 0).Err())
	}
	testkit.Go(t, s.mutex().Lock)
	testkit.Until(t, "the vote is given back", func() bool {
		return s.direct[0].Exists(s.ctx, name+":docent-line").Val() == 1 && s.direct[0].Exists(s.ctx, name+":docent-backup").Val() == 0
	})
}

func TestRedlockNeedsAMajority(t *testing.T) {
	s := newSite(t, 3)
	m := s.mutex()
	s.relays[0].Refuse(true)
	s.relays[1].Refuse(true)
	_, err := m.TryLock(s.ctx)
	require.ErrorIs(t, err, lease.ErrUnavailable)

	s.relays[0].Heal()
	s.relays[1].Heal()
	require.NoError(t, s.direct[0].Set(s.ctx, name, "another's", 0).Err())
	assert.Zero(t, s.turn(m), "there is no fencing")
	require.NoError(t, s.direct[1].Set(s.ctx, name, "another's", 0).Err())
	s.requireBusy(m)
	testkit.Until(t, "the vote is given back", func() bool { return s.direct[2].Exists(s.ctx, name).Val() == 0 })
}

func TestRedlockCountsValidityFromTheRequestLessDrift(t *testing.T) {
	s := newSite(t, 3)
	m := s.mutex()
	s.turn(m)
	for _, relay := range s.relays {
		relay.Delay(100 * time.Millisecond)
	}
	l := s.lock(m)
	assert.LessOrEqual(t, time.Until(l.ValidUntil()), 57*time.Minute-200*time.Millisecond)
	assert.Greater(t, time.Until(l.ValidUntil()), 55*time.Minute)
}

func TestRedlockHolderOutlivesServersThatRestartOneByOne(t *testing.T) {
	s := newSite(t, 3)
	l := s.lock(s.mutex(redislock.WithTTL(short)))
	s.untilHeldOn(0, 1, 2)
	for i, server := range s.servers {
		deadline := l.ValidUntil()
		server.Kill()
		testkit.Until(t, "it is renewed", func() bool { return !l.ValidUntil().Equal(deadline) })
		require.NoError(t, server.Restart())
		s.untilHeldOn(i)
		require.NoError(t, context.Cause(l.Context()))
	}
	s.requireBusy(s.mutex())
}

func TestRedlockHolderIsToldWhenAMajorityHasLostItsKey(t *testing.T) {
	s := newSite(t, 3)
	l := s.lock(s.mutex(redislock.WithTTL(2 * short)))
	s.untilHeldOn(0, 1, 2)
	for _, server := range s.direct[:2] {
		require.NoError(t, server.Set(s.ctx, name, "another's", 0).Err())
	}
	s.untilLost(l, "its key is gone")
}

func TestRedlockDoesNotRenewOnAMinority(t *testing.T) {
	s := newSite(t, 3)
	l := s.lock(s.mutex(redislock.WithTTL(short)))
	s.relays[0].Refuse(true)
	s.relays[1].Refuse(true)
	s.lock(s.store([]redis.UniversalClient{s.direct[2], s.direct[1], s.direct[0]}).Mutex(name))
	require.ErrorIs(t, context.Cause(l.Context()), lease.ErrLost)
}
