package redislock_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/backends/redislock"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
)

func (s *site) configure(setting, value string) {
	s.Helper()
	require.NoError(s, s.direct[0].ConfigSet(s.ctx, setting, value).Err())
}

func (s *site) untilRenewedPast(l *lease.Lease, deadline time.Time) {
	s.Helper()
	testkit.Until(s, "it is renewed", func() bool {
		require.NoError(s, context.Cause(l.Context()))
		return l.ValidUntil().After(deadline)
	})
}

func TestEveryPolicyThatEvictsIsRefusedByName(t *testing.T) {
	s := newSite(t, 1, "--maxmemory", "100mb")
	m := s.mutex()
	for _, policy := range []string{
		"volatile-lru", "volatile-lfu", "volatile-random", "volatile-ttl", "allkeys-lru", "allkeys-lfu", "allkeys-random",
	} {
		s.configure("maxmemory-policy", "noeviction")
		s.turn(m)
		s.configure("maxmemory-policy", policy)
		_, err := m.Lock(s.ctx)
		require.ErrorContains(t, err, "maxmemory-policy "+policy)
		require.NotErrorIs(t, err, lease.ErrUnavailable)
	}
	s.configure("maxmemory", "0") // Without a limit, no policy evicts.
	s.turn(m)
}

func TestABusyStoreNoticesAPolicyThatEvictsAndDoesNotForgetIt(t *testing.T) {
	s := newSite(t, 1, "--maxmemory", "100mb")
	store := s.store(s.direct)
	s.exhaustBurst(store)
	s.configure("maxmemory-policy", "allkeys-lru")
	refused := func() bool {
		return lease.Do(s.ctx, store.Mutex(name), func(context.Context) error { return nil }) != nil
	}
	testkit.Until(t, "it is refused", refused)
	for range 200 {
		require.True(t, refused())
	}
}

func TestAnEvictionUnderAPolicyThatNobodySawGivesNoSecondHolder(t *testing.T) {
	s := newSite(t, 1)
	rival := s.wary(s.direct...)
	s.turn(rival.Mutex(name))
	holder := s.holdUnaware()

	s.configure("maxmemory-policy", "volatile-ttl")
	s.configure("maxmemory", "1")
	testkit.Until(t, "the lock is evicted", func() bool { return s.direct[0].Exists(s.ctx, name).Val() == 0 })
	s.configure("maxmemory", "0")
	s.configure("maxmemory-policy", "noeviction")
	s.requireSucceeds(holder, rival, s.wary(s.direct...))
}

func TestTheLocksOfAClusterNodeShareOneWait(t *testing.T) {
	s := newCluster(t)
	testkit.Until(t, "the cluster is up", func() bool { return s.direct[0].Set(s.ctx, "cached", "", 0).Err() == nil })
	s.configure("maxmemory-policy", "allkeys-lru")
	s.configure("maxmemory", "1")
	testkit.Until(t, "the key is evicted", func() bool { return s.direct[0].Exists(s.ctx, "cached").Val() == 0 })
	s.configure("maxmemory", "0")

	_, err := s.wary(s.direct...).Mutex("first").TryLock(s.ctx)
	require.ErrorContains(t, err, "has evicted keys")
	s.turn(s.wary(s.direct...).Mutex("first"))
	_, err = s.wary(s.direct...).Mutex("second").TryLock(s.ctx)
	assert.NoError(t, err)
}

func TestWithoutInfoAVolatilePolicyGivesNoSecondHolder(t *testing.T) {
	s := newSite(t, 1, append(withoutInfo("~*"), "--maxmemory-policy", "volatile-lru")...)
	holder := s.lock(s.mutex(redislock.WithTTL(short)))
	// The backup has to follow the renewals.
	s.untilRenewedPast(holder, time.Now().Add(short+short/5))
	s.relays[0].Refuse(true)

	s.configure("maxmemory", "1")
	testkit.Until(t, "the lock is evicted", func() bool { return s.direct[0].Exists(s.ctx, name).Val() == 0 })
	s.configure("maxmemory", "0")
	s.requireSucceeds(holder, s.store(s.direct))
	assert.Equal(t, []string{counter}, s.direct[0].Keys(s.ctx, "*").Val())
}

func TestAFullServerRenewsKeepsItsLineAndHandsOver(t *testing.T) {
	s := newSite(t, 1)
	m := s.mutex(redislock.WithTTL(short))
	l := s.lock(m)
	first := testkit.Go(t, m.Lock)
	s.untilInLine(1)
	second := testkit.Go(t, m.Lock)
	s.untilInLine(2)

	s.configure("maxmemory", "1")
	// By then, a waiter that could not show itself alive would have lost its place.
	s.untilRenewedPast(l, time.Now().Add(short+short/2))
	s.requireBusy(m)

	require.NoError(t, l.Release(s.ctx))
	require.NoError(t, first.Must(t).Release(s.ctx))
	require.NoError(t, second.Must(t).Release(s.ctx))
	assert.Equal(t, []string{counter}, s.direct[0].Keys(s.ctx, "*").Val())
}
