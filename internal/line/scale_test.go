package line_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/internal/line"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/mutex"
)

// These tests measure the heap, so they do not run in parallel.

func TestAbandonedWaitsDoNotPileUp(t *testing.T) {
	line.SkipInvariants(t)
	s, c := newScene(t, recipes[0]), testkit.Client(t)
	s.hold(s.onlooker)
	abandon := func(n int) (bytes, goroutines int) {
		spread(n, func(int) {
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			defer cancel()
			_, err := s.open(c, s.path)(ctx)
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		})
		s.settle(c)
		s.line(1)
		s.settle(c)
		return testkit.Heap(), runtime.NumGoroutine()
	}
	bytes, goroutines := abandon(1000)
	moreBytes, moreGoroutines := abandon(10_000)
	assert.Less(t, moreBytes-bytes, 500<<10)
	assert.InDelta(t, goroutines, moreGoroutines, 5)
}

func TestOneClientHoldsTenThousandLocks(t *testing.T) {
	line.SkipInvariants(t)
	c, root := testkit.Client(t), testkit.Path()
	leases, before := make([]*lease.Lease, 10_000), testkit.Heap()
	spread(len(leases), func(i int) {
		var err error
		leases[i], err = mutex.New(c, fmt.Sprint(root, "/", i)).Lock(t.Context())
		assert.NoError(t, err)
	})
	assert.Less(t, (testkit.Heap()-before)/len(leases), 4<<10)
	spread(len(leases), func(i int) { assert.NoError(t, leases[i].Release(t.Context())) })
	clear(leases)
	assert.Less(t, testkit.Heap()-before, 1<<20)
	testkit.Children(t, c, root, 0)
}

func TestPathsUsedOnceCostTheSameEachAndLeaveNothing(t *testing.T) {
	line.SkipInvariants(t)
	c, root := testkit.Client(t), testkit.Path()
	// The work is counted in allocations, which a busy machine does not change.
	use := func(from, n int) (allocationsEach float64) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		spread(n, func(i int) {
			l, err := recipes[0].open(c, fmt.Sprint(root, "/", from+i))(t.Context())
			if assert.NoError(t, err) {
				assert.NoError(t, l.Release(t.Context()))
			}
		})
		runtime.ReadMemStats(&after)
		return float64(after.Mallocs-before.Mallocs) / float64(n)
	}
	before := testkit.Heap()
	early := use(0, 10_000)
	assert.Less(t, use(10_000, 90_000), 1.5*early)
	assert.Less(t, testkit.Heap()-before, 1<<20)

	spread(1000, func(i int) {
		_, err := recipes[3].open(c, fmt.Sprint(root, "/semaphore-", i))(t.Context())
		assert.NoError(t, err)
	})
	assert.NoError(t, c.Close())
	testkit.Children(t, testkit.Client(t), root, 0)
}
