package shared_test

import (
	"context"
	"sync"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/internal/faulttest"
	"github.com/docent-go/docent/recipes/semaphore"
	"github.com/docent-go/docent/recipes/shared"
	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func startCount(t *testing.T, c *framework.Client, path string, seed int32) *shared.Count {
	t.Helper()
	count, err := shared.StartCount(testkit.Context(t), c, path, seed)
	require.NoError(t, err)
	t.Cleanup(func() { _ = count.Close() })
	return count
}

// rise watches until the count is want, and requires it never to fall on the way.
func rise(t *testing.T, count *shared.Count, want int32) {
	t.Helper()
	last := count.Get()
	for now, err := range count.Watch(testkit.Context(t)) {
		require.NoError(t, err, "stuck at %d", last)
		require.GreaterOrEqual(t, now.Value, last)
		if last = now.Value; last == want {
			return
		}
	}
}

func increment(ctx context.Context, count *shared.Count) error {
	for {
		before := count.Snapshot()
		if done, err := count.CompareAndSet(ctx, before, before.Value+1); done || err != nil {
			return err
		}
	}
}

func watchError[T any](t *testing.T, v *shared.Variable[T]) (err error) {
	for _, err = range v.Watch(testkit.Context(t)) {
	}
	return err
}

func TestFirstSeedWinsAndCopiesAreTheCallersOwn(t *testing.T) {
	c, ctx, path, seed := testkit.Client(t), testkit.Context(t), testkit.Path()+"/deep", []byte("one")
	first, err := shared.StartValue(ctx, c, path, seed)
	require.NoError(t, err)
	second, err := shared.StartValue(ctx, testkit.Client(t), path, []byte("two"))
	require.NoError(t, err)
	clear(seed)
	clear(first.Get())
	assert.Equal(t, "one", string(first.Get()))
	assert.Equal(t, first.Snapshot(), second.Snapshot())

	require.NoError(t, second.Set(ctx, nil))
	assert.Empty(t, second.Get())
	testkit.Until(t, "the first follows", func() bool { return len(first.Get()) == 0 })
}

func TestCompareAndSetLosesNoUpdate(t *testing.T) {
	ctx, path := testkit.Context(t), testkit.Path()
	counts := []*shared.Count{startCount(t, testkit.Client(t), path, 0), startCount(t, testkit.Client(t), path, 0)}
	var wg sync.WaitGroup
	defer wg.Wait()
	for g := range 6 {
		wg.Go(func() {
			for range 10 {
				assert.NoError(t, increment(ctx, counts[g%2]))
			}
		})
	}
	rise(t, counts[0], 60)
	rise(t, counts[1], 60)
}

func TestDeletedOrCorruptNodeKeepsTheLastValue(t *testing.T) {
	c, ctx, path := testkit.Client(t), testkit.Context(t), testkit.Path()
	count := startCount(t, c, path, 1)
	stale := count.Snapshot()
	require.NoError(t, c.Delete(ctx, path))
	_, err := c.Create(ctx, path, []byte{0, 0, 0, 2})
	require.NoError(t, err)
	done, err := count.CompareAndSet(ctx, stale, 9)
	require.NoError(t, err)
	assert.False(t, done, "the version is 0 again, but the node is another")
	assert.EqualValues(t, 2, count.Get())

	_, err = c.Set(ctx, path, []byte("three"))
	require.NoError(t, err)
	assert.ErrorIs(t, increment(ctx, count), shared.ErrCorrupt)
	_, err = shared.StartCount(ctx, c, path, 0)
	assert.ErrorIs(t, err, shared.ErrCorrupt)

	require.NoError(t, c.Delete(ctx, path))
	require.NoError(t, increment(ctx, count))
	assert.EqualValues(t, 3, count.Get())
	require.NoError(t, startCount(t, testkit.Client(t), path, 0).Set(ctx, 4))
	rise(t, count, 4)
}

func TestReadingNeedsNoOtherRight(t *testing.T) {
	c, ctx, path := testkit.Client(t), testkit.Context(t), testkit.Path()
	_, err := c.Create(ctx, path, []byte{0, 0, 0, 7}, framework.NodeACL(zk.WorldACL(zk.PermRead)...))
	require.NoError(t, err)
	count := startCount(t, c, path, 0)
	assert.ErrorIs(t, count.Set(ctx, 8), zk.ErrNoAuth)
	assert.EqualValues(t, 7, count.Get())
}

func TestClosing(t *testing.T) {
	c, path := testkit.Client(t), testkit.Path()
	closed, orphaned := startCount(t, c, path, 1), startCount(t, c, path, 1)
	require.NoError(t, closed.Close())
	assert.ErrorIs(t, watchError(t, closed.Variable), shared.ErrClosed)
	assert.ErrorIs(t, closed.Set(t.Context(), 2), shared.ErrClosed)
	require.NoError(t, c.Close())
	assert.ErrorIs(t, watchError(t, orphaned.Variable), framework.ErrClosed)
	assert.EqualValues(t, 1, orphaned.Get())
	_, err := shared.StartCount(t.Context(), c, path, 1)
	assert.ErrorIs(t, err, framework.ErrClosed)
}

func TestCopyFollowsWhicheverStepIsLost(t *testing.T) {
	observer := testkit.Client(t)
	faulttest.EachStep(t, func(t *testing.T, c *framework.Client, root string) {
		count := startCount(t, c, root, 1)
		require.NoError(t, increment(testkit.Context(t), count))
		assert.EqualValues(t, 2, count.Get())
		require.NoError(t, increment(testkit.Context(t), startCount(t, observer, root, 0)))
		rise(t, count, 3)
	})
}

func TestCopyCatchesUpAfterAnOutageAndAnExpiry(t *testing.T) {
	c, relay := testkit.Relayed(t)
	path := testkit.Path()
	count, writer := startCount(t, c, path, 0), startCount(t, testkit.Client(t), path, 0)
	for i, expire := range []bool{false, true} {
		if relay.Refuse(true); expire {
			testkit.Expire(t, c)
		}
		require.NoError(t, increment(testkit.Context(t), writer))
		relay.Heal()
		rise(t, count, int32(i+1))
	}
}

func TestLateNewsOfOwnWriteDoesNotTurnTheCopyBack(t *testing.T) {
	c, relay := testkit.Relayed(t)
	path := testkit.Path()
	count, writer := startCount(t, c, path, 0), startCount(t, testkit.Client(t), path, 0)
	// After a reconnect, the watch's read and the look at the receipt race.
	for n := int32(1); n < 20; n += 2 {
		held, release := relay.HoldReply(faulttest.Under(path, zktest.OpMulti))
		set := testkit.Go(t, func(ctx context.Context) (int, error) { return 0, count.Set(ctx, n) })
		testkit.Receive(t, held)
		relay.Refuse(true)
		release()
		require.NoError(t, writer.Set(testkit.Context(t), n+1))
		relay.Heal()
		set.Must(t)
		rise(t, count, n+1)
	}
}

// Curator's TestInterProcessSemaphore.testThreadedLeaseIncrease.
func TestRaisingTheCountAdmitsAWaiter(t *testing.T) {
	c, ctx, root := testkit.Client(t), testkit.Context(t), testkit.Path()
	sem := semaphore.NewShared(c, root+"/sem", startCount(t, c, root+"/limit", 1))
	_, err := sem.Lock(ctx)
	require.NoError(t, err)
	_, err = sem.TryLock(ctx)
	require.ErrorIs(t, err, lease.ErrBusy)
	waiter := testkit.Go(t, sem.Lock)
	for _, name := range testkit.Children(t, c, root+"/sem/leases", 2) {
		assert.Regexp(t, `^_c_[0-9a-f-]{36}-lease-\d{10}$`, name, "no limit is written into the names")
	}
	assert.False(t, waiter.Done())
	require.NoError(t, startCount(t, testkit.Client(t), root+"/limit", 1).Set(ctx, 2))
	waiter.Must(t)
}
