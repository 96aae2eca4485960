//go:build !race

package line_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/line"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/mutex"
)

// Under the race detector these would take minutes, so "make test" runs them separately.
// Smaller tests take the same code through it.

func TestAHundredThousandGoroutinesShareOneMutex(t *testing.T) {
	line.SkipInvariants(t)
	c, path := testkit.Client(t, framework.WithSessionTimeout(time.Minute)), testkit.Path()
	lock, inside, turns := mutex.New(c, path), atomic.Bool{}, 0
	first, err := lock.Lock(t.Context())
	require.NoError(t, err)
	var asked, done sync.WaitGroup
	for range 100_000 {
		asked.Add(1)
		done.Go(func() {
			l, err := lock.Lock(watchedContext{t.Context(), sync.OnceFunc(asked.Done)})
			if assert.NoError(t, err) {
				assert.False(t, inside.Swap(true))
				turns++
				inside.Store(false)
				assert.NoError(t, l.Release(cancelled()))
			}
		})
	}
	asked.Wait()
	require.NoError(t, c.Sync(t.Context(), path))
	nodes, _, err := c.Children(t.Context(), path)
	require.NoError(t, err)
	assert.Less(t, len(nodes), 4000)
	require.NoError(t, first.Release(t.Context()))
	done.Wait()
	assert.Equal(t, 100_000, turns)
	testkit.Children(t, c, path, 0)
}

func TestAHundredThousandNestedPathsTakeBoundedMemoryAndLeaveNothing(t *testing.T) {
	line.SkipInvariants(t)
	c := testkit.Client(t)
	root := testkit.Path()
	before := testkit.Heap()
	spread(100_000, func(i int) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if i%10 == 0 {
			defer time.AfterFunc(time.Duration(i%50)*time.Millisecond, cancel).Stop()
		}
		l, err := mutex.New(c, fmt.Sprint(root, "/", i, "/lock")).Lock(ctx)
		if err != nil {
			assert.ErrorIs(t, err, context.Canceled)
			return
		}
		assert.NoError(t, l.Release(ctx))
	})
	assert.Less(t, testkit.Heap()-before, 5<<20, "only the last moments' directories are remembered")
	testkit.Until(t, "the root is gone", func() bool {
		found, _, err := c.Exists(t.Context(), root)
		return err == nil && !found
	})
	testkit.Until(t, "the memory is free", func() bool { return testkit.Heap()-before < 1<<20 })
}
