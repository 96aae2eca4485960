package conformance

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/lease"
)

// moment is how long a test looks for something that must not happen.
const moment = 300 * time.Millisecond

// A section notices two holders at once, and tokens that do not grow.
type section struct {
	scene
	inside, token, entries atomic.Int64
}

func (c *section) enter(ctx context.Context) error {
	assert.EqualValues(c, 1, c.inside.Add(1), "two holders at once")
	defer c.inside.Add(-1)
	c.entries.Add(1)
	l, _ := lease.FromContext(ctx)
	if previous := c.token.Swap(l.Token()); c.fenced {
		assert.Greater(c, l.Token(), previous)
	} else {
		assert.Zero(c, l.Token())
	}
	time.Sleep(time.Millisecond)
	return nil
}

func TestNeverTwoHoldersAndTokensGrow(t *testing.T) {
	onEveryStore(t, long, func(s scene) {
		crowded := s.direct()
		shared := crowded.mutex(s.lock)
		var lockers []lease.Locker
		for range 25 {
			lockers = append(lockers, shared, crowded.mutex(s.lock))
		}
		for range 4 {
			lockers = append(lockers, s.direct().mutex(s.lock))
		}

		section := &section{scene: s}
		var wg sync.WaitGroup
		for _, locker := range lockers {
			wg.Go(func() {
				for range 3 {
					assert.NoError(s, lease.Do(s.ctx, locker, section.enter))
				}
			})
		}
		wg.Wait()
		require.EqualValues(s, 3*len(lockers), section.entries.Load())
	})
}

func TestTryLockIsBusyOnlyWhileHeld(t *testing.T) {
	onEveryStore(t, long, func(s scene) {
		holder, rival := s.direct(), s.direct()
		for range 5 {
			l, err := holder.mutex(s.lock).TryLock(s.ctx)
			require.NoError(s, err)
			for _, c := range []client{holder, rival} {
				_, err = c.mutex(s.lock).TryLock(s.ctx)
				s.is(err, lease.ErrBusy)
			}
			require.NoError(s, l.Release(s.ctx))
			holder, rival = rival, holder
		}
	})
}

func TestReleaseEndsTheLeaseAndMayBeRepeated(t *testing.T) {
	onEveryStore(t, long, func(s scene) {
		c := s.direct()
		first := s.hold(c)
		require.WithinRange(s, first.ValidUntil(), time.Now(), time.Now().Add(s.ttl))
		require.NoError(s, first.Release(s.ctx))
		s.is(context.Cause(first.Context()), lease.ErrReleased)
		require.Zero(s, first.ValidUntil())

		s.hold(c)
		require.NoError(s, first.Release(s.ctx))
		_, err := s.direct().mutex(s.lock).TryLock(s.ctx)
		s.is(err, lease.ErrBusy)
	})
}

func TestAnEvictedHolderHearsOfItAtTheLatestFromRelease(t *testing.T) {
	onEveryStore(t, long, func(s scene) {
		c, rival := s.direct(), s.direct()
		old := s.hold(c)
		s.evict(s)
		next := s.hold(rival)
		s.is(old.Release(s.ctx), lease.ErrLost)

		_, err := c.mutex(s.lock).TryLock(s.ctx)
		s.is(err, lease.ErrBusy)
		require.NoError(s, next.Release(s.ctx))
	})
}

func TestReleaseWorksWithACancelledContext(t *testing.T) {
	onEveryStore(t, long, func(s scene) {
		rival := s.direct()
		require.NoError(s, s.hold(s.direct()).Release(s.cancelled()))
		s.freeSoon(rival)
	})
}

func TestOnlyTheContextBoundsTheWaitAndNothingBoundsTheHold(t *testing.T) {
	onEveryStore(t, short, func(s scene) {
		type key struct{}
		ctx, cancel := context.WithCancel(context.WithValue(s.ctx, key{}, "carried"))
		l, err := s.direct().mutex(s.lock).Lock(ctx)
		cancel()
		require.NoError(s, err)
		require.Equal(s, "carried", l.Context().Value(key{}))
		firstDeadline := l.ValidUntil()

		w := s.wait(s.ctx, s.direct())
		s.stillWaiting(w, s.ttl+time.Second)
		require.NoError(s, context.Cause(l.Context()))
		require.Greater(s, l.ValidUntil(), firstDeadline)
		require.NoError(s, l.Release(s.ctx))
		require.NoError(s, w.Must(s).Context().Err())
	})
}

func TestWaitersAreServedInOrder(t *testing.T) {
	onEveryStore(t, long, func(s scene) {
		clients := []client{s.direct(), s.direct()}
		l := s.hold(clients[0])
		var line []*wait
		for i := range 5 {
			line = append(line, s.queue(s.ctx, clients[i%2]))
		}
		require.NoError(s, l.Release(s.ctx))
		s.grantedInTurn(line...)
	})
}

func TestAnEndedWaitIsNotBusyAndLetsNobodyJumpTheHolder(t *testing.T) {
	onEveryStore(t, long, func(s scene) {
		c := s.direct()
		_, err := c.mutex(s.lock).Lock(s.cancelled())
		s.is(err, context.Canceled)
		_, err = c.mutex(s.lock).TryLock(s.cancelled())
		s.is(err, context.Canceled)

		l := s.hold(s.direct())
		ctx, cancel := context.WithCancel(s.ctx)
		quitter := s.queue(ctx, c)
		behind := s.queue(s.ctx, s.direct())
		cancel()
		s.is(failure(quitter), context.Canceled)
		_, err = c.mutex(s.lock).Lock(s.within(short / 4))
		s.is(err, context.DeadlineExceeded)

		s.untilWaiting(1)
		s.stillWaiting(behind, moment)
		require.NoError(s, l.Release(s.ctx))
		behind.Must(s)
	})
}

func TestCancelledAcquiresLeaveNothingBehind(t *testing.T) {
	onEveryStore(t, long, func(s scene) {
		c, n := s.relayed()
		rival := s.direct()
		n.delay(time.Millisecond)
		section := &section{scene: s}
		var wg sync.WaitGroup
		for seed := range uint64(5) {
			wg.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				for range 30 {
					ctx := s.within(time.Duration(random.Int64N(int64(10 * time.Millisecond))))
					if err := lease.Do(ctx, c.mutex(s.lock), section.enter); err != nil {
						assert.ErrorIs(s, err, context.DeadlineExceeded)
						assert.NotErrorIs(s, err, lease.ErrBusy)
					}
				}
			})
		}
		wg.Wait()
		s.freeSoon(rival)
		s.untilWaiting(0)
	})
}

func TestLockingAgainUnderTheLeaseFailsUnlessReentrant(t *testing.T) {
	onEveryStore(t, short, func(s scene) {
		c, rival := s.direct(), s.direct()
		outer, err := c.reentrant(s.lock).Lock(s.ctx)
		require.NoError(s, err)
		_, err = c.mutex(s.lock).Lock(outer.Context())
		s.is(err, lease.ErrAlreadyHeld)
		_, err = c.reentrant(s.lock).TryLock(s.ctx)
		s.is(err, lease.ErrBusy)

		inner, err := c.reentrant(s.lock).Lock(outer.Context())
		require.NoError(s, err)
		require.Equal(s, outer.Token(), inner.Token())

		// The hold is kept and renewed for the inner lease alone.
		require.NoError(s, outer.Release(s.ctx))
		s.untilRenewed(inner)
		_, err = rival.mutex(s.lock).TryLock(s.ctx)
		s.is(err, lease.ErrBusy)
		require.NoError(s, inner.Release(s.ctx))
		s.freeSoon(rival)
	})
}

func TestNamesThatOnlyOverlapAreDifferentLocks(t *testing.T) {
	onEveryStore(t, long, func(s scene) {
		c := s.direct()
		for _, name := range []string{s.lock + "/a/b", s.lock + "/a/c", s.lock + "/a/d", s.lock + "/ab", s.lock + "/a"} {
			_, err := c.mutex(name).TryLock(s.ctx)
			require.NoError(s, err, name)
		}
		for _, name := range []string{s.lock + "/a", s.lock + "/a/"} {
			require.Equal(s, s.lock+"/a", c.mutex(name).Name())
			_, err := c.mutex(name).TryLock(s.ctx)
			s.is(err, lease.ErrBusy)
		}
	})
}

func TestAnEmptyNameFailsAtOnce(t *testing.T) {
	onEveryStore(t, long, func(s scene) {
		_, err := s.direct().mutex("").Lock(s.ctx)
		require.Error(s, err)
		s.is(err)
	})
}

func TestAllTakesLocksInEitherOrderWithoutDeadlock(t *testing.T) {
	onEveryStore(t, long, func(s scene) {
		var wg sync.WaitGroup
		for _, names := range [][2]string{{"/a", "/b"}, {"/b", "/a"}} {
			c := s.direct()
			both := lease.All(c.mutex(s.lock+names[0]), c.mutex(s.lock+names[1]))
			wg.Go(func() {
				for range 10 {
					assert.NoError(s, lease.Do(s.ctx, both, func(context.Context) error { return nil }))
				}
			})
		}
		wg.Wait()
	})
}

func TestCloseEndsLeasesAndWaitsAndFreesTheLock(t *testing.T) {
	onEveryStore(t, long, func(s scene) {
		c, rival := s.direct(), s.direct()
		l := s.hold(c)
		w := s.queue(s.ctx, c)

		require.NoError(s, c.Close())
		s.is(context.Cause(l.Context()), lease.ErrLost)
		require.Error(s, failure(w))
		s.is(failure(w))
		s.freeSoon(rival)

		require.ErrorIs(s, l.Release(s.ctx), lease.ErrLost)
		_, err := c.mutex(s.lock).Lock(s.ctx)
		require.Error(s, err)
		s.is(err)
	})
}
