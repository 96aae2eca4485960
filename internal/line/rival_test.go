package line_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/recipes/rwlock"
	"github.com/docent-go/docent/recipes/semaphore"
	"github.com/docent-go/docent/zktest"
)

// eachPair runs test for every two recipes that cannot share a path. s has the first.
func eachPair(t *testing.T, test func(s scene, stranger recipe)) {
	t.Parallel()
	for _, first := range recipes[:4] {
		for _, second := range recipes[:4] {
			if first.name != second.name {
				t.Run(first.name+" and "+second.name, func(t *testing.T) {
					t.Parallel()
					test(newScene(t, first), second)
				})
			}
		}
	}
}

func TestRecipesThatCannotSeeEachOtherRefuseToShareAPath(t *testing.T) {
	eachPair(t, func(s scene, stranger recipe) {
		// The second round finds both directories in place, and clients that have seen the path free.
		c, other := testkit.Client(s), testkit.Client(s)
		for range 2 {
			held := s.hold(c)
			for _, client := range []*framework.Client{c, other} {
				_, err := stranger.open(client, s.path)(testkit.Context(s))
				require.ErrorIs(s, err, lease.ErrIncompatible)
				assert.ErrorContains(s, err, "another path")
				s.line(1)
			}
			s.release(held)
			s.settle(c, other)
			s.release(testkit.Go(s, stranger.open(other, s.path)).Must(s))
		}
	})
}

func TestARefusedStrangerEndsNoRightfulWait(t *testing.T) {
	eachPair(t, func(s scene, stranger recipe) {
		held := s.hold(s.onlooker)
		c, relay := testkit.Relayed(s)
		early := s.join(c, 2)

		strangerClient, strangerRelay := testkit.Relayed(s)
		leaving, leave := strangerRelay.HoldRequest(func(r zktest.Request) bool {
			return r.Op == zktest.OpDelete || len(r.Ops) > 0 && r.Ops[0] == zktest.OpDelete
		})
		_, err := stranger.open(strangerClient, s.path)(testkit.Context(s))
		require.ErrorIs(s, err, lease.ErrIncompatible)
		testkit.Receive(s, leaving)

		relay.Reset() // It lists again.
		lateClient := testkit.Client(s)
		late := ask(s.T, s.open(lateClient, s.path))
		s.settle(c, lateClient)
		s.settle(lateClient)
		s.release(held)
		s.release(early.Must(s))
		s.settle(lateClient)
		require.False(s, late.Done(), "the stranger is older, and may not have been refused yet")
		leave()
		late.Must(s)
	})
}

// A downgrade makes a node that is newer than the permit, for a holder that is older.
func TestADowngradeLetsNoPermitIn(t *testing.T) {
	t.Parallel()
	path := testkit.Path()
	rw := rwlock.New(testkit.Client(t), path)
	write := testkit.Go(t, rw.Lock).Must(t)
	c, relay := testkit.Relayed(t)
	comparing, compare := relay.HoldRequest(zktest.Is(zktest.OpExists))
	permit := testkit.Go(t, semaphore.New(c, path, 1).Lock)
	testkit.Receive(t, comparing)
	_, err := rw.Downgrade(t.Context(), write)
	require.NoError(t, err)
	compare()
	_, err = permit.Result()
	assert.ErrorIs(t, err, lease.ErrIncompatible)
}

func TestALockAndASemaphoreThatRaceNeverBothHold(t *testing.T) {
	t.Parallel()
	path := testkit.Path()
	var inside, grants atomic.Int32
	var contenders sync.WaitGroup
	for i := range 4 {
		c := testkit.Client(t)
		var locker lease.Locker = mutex.New(c, path)
		if i%2 == 0 {
			locker = semaphore.New(c, path, 1)
		}
		contenders.Go(func() {
			for range 150 {
				err := lease.Do(testkit.Context(t), locker, func(ctx context.Context) error {
					defer inside.Add(-1)
					assert.EqualValues(t, 1, inside.Add(1))
					grants.Add(1)
					return c.Sync(ctx, path)
				})
				if err != nil {
					assert.ErrorIs(t, err, lease.ErrIncompatible)
				}
			}
		})
	}
	contenders.Wait()
	assert.Positive(t, grants.Load())
}

func TestASemaphoreLooksAtItsPathOnlyOnce(t *testing.T) {
	t.Parallel()
	s := newScene(t, recipes[3])
	_, err := s.onlooker.Create(s.Context(), s.dir, nil, framework.PersistentParents())
	require.NoError(t, err)
	c, relay := testkit.Relayed(t)
	s.release(s.hold(c))
	relay.Record()
	s.release(s.hold(c))
	assert.Equal(t, relay.Traffic().Under(s.dir), relay.Traffic().Under(s.path))
}

func TestANodeCalledLeasesIsNoSemaphore(t *testing.T) {
	t.Parallel()
	s := newScene(t, recipes[0])
	testkit.Go(t, mutex.New(s.onlooker, s.path+"/leases").Lock).Must(t)
	s.hold(s.onlooker)
}

func TestAReentrantMutexDoesNotReenterASharedHold(t *testing.T) {
	t.Parallel()
	c, path := testkit.Client(t), testkit.Path()
	read := testkit.Go(t, rwlock.New(c, path).RLock).Must(t)
	_, err := mutex.New(c, path, mutex.Reentrant()).Lock(read.Context())
	assert.ErrorIs(t, err, lease.ErrAlreadyHeld)
}
