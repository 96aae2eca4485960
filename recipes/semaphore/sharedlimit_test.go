package semaphore_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/semaphore"
	"github.com/docent-go/docent/recipes/shared"
	"github.com/docent-go/docent/zktest"
)

// follow returns the semaphore at path and the count beside it, which starts at limit.
func follow(t *testing.T, c *framework.Client, path string, limit int32) (*semaphore.Semaphore, *shared.Count) {
	count, err := shared.StartCount(testkit.Context(t), c, path+"-limit", limit)
	require.NoError(t, err)
	t.Cleanup(func() { _ = count.Close() })
	return semaphore.NewShared(c, path, count), count
}

func TestAFixedLimitWaitsForSharedLimitsAhead(t *testing.T) {
	t.Parallel()
	ctx, c, path := testkit.Context(t), testkit.Client(t), testkit.Path()
	sem, count := follow(t, c, path, 8)
	held := testkit.Go(t, sem.Lock).Must(t)
	require.NoError(t, count.Set(ctx, 1))

	fixed := semaphore.New(testkit.Client(t), path, 16)
	_, err := fixed.TryLock(ctx)
	require.ErrorIs(t, err, lease.ErrBusy)

	require.NoError(t, count.Set(ctx, 8))
	waiter := testkit.Go(t, fixed.Lock)
	testkit.Children(t, c, path+"/leases", 2)
	_, err = sem.TryLock(ctx)
	assert.ErrorIs(t, err, lease.ErrBusy, "nobody overtakes it")
	require.NoError(t, held.Release(ctx))
	waiter.Must(t)
	_, err = sem.TryLock(ctx)
	assert.NoError(t, err)
}

// The count has a client of its own here, so that its reads can be held up while the semaphore goes on.
func TestASharedLimitAdmitsNobodyUntilItHasBeenReadAgain(t *testing.T) {
	t.Parallel()
	for name, disturb := range map[string]func(*zktest.Relay){
		"after a reconnect": func(r *zktest.Relay) { r.Reset() },
		"after a change":    func(*zktest.Relay) {},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, c, path := testkit.Context(t), testkit.Client(t), testkit.Path()
			sem, admin := follow(t, c, path, 1)
			held := testkit.Go(t, sem.Lock).Must(t)
			follower, relay := testkit.Relayed(t)
			_, count := follow(t, follower, path, 1)
			waiter := testkit.Go(t, semaphore.NewShared(c, path, count).Lock)
			testkit.Children(t, c, path+"/leases", 2)
			testkit.Until(t, "the count is up to date", func() bool {
				stale, _ := count.Stale()
				return stale == nil
			})

			reading, read := relay.HoldRequest(func(r zktest.Request) bool { return r.Watch && strings.HasSuffix(r.Path, "-limit") })
			disturb(relay)
			require.NoError(t, admin.Set(ctx, 0))
			testkit.Receive(t, reading)
			require.NoError(t, held.Release(ctx))
			read()
			testkit.Until(t, "the count is 0", func() bool { return count.Get() == 0 })
			require.NoError(t, c.Sync(ctx, path))
			require.False(t, waiter.Done())

			require.NoError(t, admin.Set(ctx, 1))
			waiter.Must(t)
		})
	}
}

func TestASharedLimitThatCanNoLongerBeFollowedFailsTheAcquire(t *testing.T) {
	t.Parallel()
	follower, path := testkit.Client(t), testkit.Path()
	_, count := follow(t, follower, path, 1)
	require.NoError(t, follower.Close())
	_, err := semaphore.NewShared(testkit.Client(t), path, count).Lock(testkit.Context(t))
	assert.ErrorIs(t, err, framework.ErrClosed)
}
