package counter_test

import (
	"context"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/counter"
	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) { testkit.Main(m, zktest.WithSequence("/worn", math.MaxInt32)) }

// ok turns a call's results into its value, or a failure.
func ok[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}

// requireCounting runs next from each goroutine, and requires the results to be 1, 2, 3 and so on.
func requireCounting(t *testing.T, goroutines, each int, next func(goroutine int) (int64, error)) {
	t.Helper()
	got := make([]int64, goroutines*each)
	var wg sync.WaitGroup
	for g := range goroutines {
		wg.Go(func() {
			for i := range each {
				n, err := next(g)
				assert.NoError(t, err)
				got[g*each+i] = n
			}
		})
	}
	wg.Wait()
	slices.Sort(got)
	for i, n := range got {
		require.EqualValues(t, i+1, n)
	}
}

func TestNumbersAreStoredAsJavaStoresThem(t *testing.T) {
	c, ctx, path := testkit.Client(t), testkit.Context(t), testkit.Path()
	assert.EqualValues(t, -2, ok(counter.NewInt64(c, path+"/a/long/").Add(ctx, -2))(t))
	assert.EqualValues(t, 258, ok(counter.NewInt32(c, path+"/int").Add(ctx, 258))(t))
	for node, want := range map[string]string{"/a/long": "\xff\xff\xff\xff\xff\xff\xff\xfe", "/int": "\x00\x00\x01\x02"} {
		data, _, err := c.Get(ctx, path+node)
		require.NoError(t, err)
		assert.Equal(t, want, string(data))
		assert.NoError(t, c.Delete(ctx, path+node), "no receipt is in the way")
	}
}

func TestConditionalWrites(t *testing.T) {
	c, ctx := testkit.Client(t), testkit.Context(t)
	n := counter.NewInt64(c, testkit.Path())
	assert.Zero(t, ok(n.Get(ctx))(t))
	assert.False(t, ok(n.CompareAndSet(ctx, 1, 2))(t))
	assert.True(t, ok(n.Initialize(ctx, 5))(t))
	assert.False(t, ok(n.Initialize(ctx, 6))(t))
	assert.True(t, ok(n.CompareAndSet(ctx, 5, 7))(t))
	assert.EqualValues(t, 7, ok(n.Get(ctx))(t))
	require.NoError(t, n.Set(ctx, -1))
	assert.EqualValues(t, -1, ok(n.Get(ctx))(t))

	b := counter.NewBytes(c, testkit.Path())
	assert.True(t, ok(b.CompareAndSet(ctx, nil, []byte("a")))(t))
	assert.False(t, ok(b.CompareAndSet(ctx, []byte("b"), []byte("c")))(t))
	assert.Equal(t, "a", string(ok(b.Get(ctx))(t)))
}

func TestEveryAddGetsItsOwnValue(t *testing.T) {
	ctx, path := testkit.Context(t), testkit.Path()
	clients := []*framework.Client{testkit.Client(t), testkit.Client(t), testkit.Client(t), testkit.Client(t)}
	requireCounting(t, 32, 20, func(g int) (int64, error) { return counter.NewInt64(clients[g%4], path).Add(ctx, 1) })
}

func TestConcurrentAddsShareWrites(t *testing.T) {
	c, relay := testkit.Relayed(t)
	ctx, n := testkit.Context(t), counter.NewInt64(c, testkit.Path())
	relay.Record()
	requireCounting(t, 64, 10, func(int) (int64, error) { return n.Add(ctx, 1) })
	assert.Less(t, relay.Traffic().Count(zktest.OpMulti), 640/4)
}

func TestAllocatorsNeverOverlap(t *testing.T) {
	ctx, path := testkit.Context(t), testkit.Path()
	n := counter.NewInt64(testkit.Client(t), path)
	allocators := []*counter.Allocator[int64]{n.Allocator(10), counter.NewInt64(testkit.Client(t), path).Allocator(25)}
	requireCounting(t, 4, 50, func(g int) (int64, error) { return allocators[g%2].Next(ctx) })
	assert.EqualValues(t, 200, ok(n.Get(ctx))(t))
}

func TestReplacedNodeIsReadAfresh(t *testing.T) {
	c, ctx, path := testkit.Client(t), testkit.Context(t), testkit.Path()
	n := counter.NewInt32(c, path)
	ok(n.Add(ctx, 100))(t)
	require.NoError(t, c.Delete(ctx, path))
	ok(c.Create(ctx, path, []byte{0, 0, 0, 7}))(t)
	assert.EqualValues(t, 8, ok(n.Add(ctx, 1))(t))
}

func TestReceiptsOutlastTheSequenceCounter(t *testing.T) {
	ctx, n := testkit.Context(t), counter.NewInt64(testkit.Client(t), "/worn")
	require.NoError(t, n.Set(ctx, 0))
	requireCounting(t, 1, 5, func(int) (int64, error) { return n.Add(ctx, 1) })
}

func TestCompressedClient(t *testing.T) {
	c, ctx, path := testkit.Client(t), testkit.Context(t), testkit.Path()
	n := counter.NewInt32(c.Compressed(), path)
	requireCounting(t, 1, 2, func(int) (int64, error) { v, err := n.Add(ctx, 1); return int64(v), err })
	data, _, err := c.Compressed().Get(ctx, path)
	require.NoError(t, err)
	assert.Equal(t, []byte{0, 0, 0, 2}, data)
}

func TestRefusalsChangeNothing(t *testing.T) {
	c, ctx, path := testkit.Client(t), testkit.Context(t), testkit.Path()
	n := counter.NewInt64(c, path)
	require.NoError(t, n.Set(ctx, math.MaxInt64))
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	fails := func(_ any, err error) error { return err }

	assert.ErrorIs(t, fails(n.Add(ctx, 1)), counter.ErrOverflow)
	assert.ErrorIs(t, fails(counter.NewInt32(c, path).Add(ctx, 1)), counter.ErrCorrupt)
	assert.ErrorIs(t, fails(n.Add(cancelled, -1)), context.Canceled)
	assert.ErrorIs(t, fails(n.Allocator(0).Next(ctx)), zk.ErrBadArguments)
	assert.ErrorIs(t, fails(counter.NewInt64(c, "relative").Add(ctx, 1)), zk.ErrInvalidPath)
	assert.ErrorIs(t, fails(counter.NewInt64(nil, path).Get(ctx)), zk.ErrBadArguments)
	assert.ErrorIs(t, counter.NewBytes(c, path).Set(ctx, make([]byte, 2<<20)), framework.ErrTooLarge)
	assert.Equal(t, int64(math.MaxInt64), ok(n.Get(ctx))(t))

	require.NoError(t, n.Set(ctx, math.MinInt64))
	assert.ErrorIs(t, fails(n.Add(ctx, -1)), counter.ErrOverflow)
	ok(c.SetACL(ctx, path, zk.WorldACL(zk.PermRead)))(t)
	assert.ErrorIs(t, fails(n.Add(ctx, 1)), zk.ErrNoAuth)
	require.NoError(t, c.Close())
	assert.ErrorIs(t, fails(n.Add(ctx, 1)), framework.ErrClosed)
}
