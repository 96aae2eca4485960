package workload

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/counter"
	"github.com/docent-go/docent/recipes/shared"
)

// startShared raises a count from every client. No copy may fall, and all must end at
// the server's value.
func startShared(t *testing.T, s Stage) (run, verify func(context.Context)) {
	var raised, doubtful atomic.Int32
	var watchers sync.WaitGroup
	counts, path := map[*framework.Client]*shared.Count{}, s.Root+"/n"
	for _, c := range s.Clients {
		count := testkit.Must(shared.StartCount(t.Context(), c, path, 0))(t)
		counts[c] = count
		watchers.Go(func() {
			var last int32
			for now, err := range count.Watch(t.Context()) {
				if err != nil {
					return
				}
				assert.GreaterOrEqual(t, now.Value, last, "a copy went back")
				last = now.Value
			}
		})
	}

	run = writers(s, func(ctx context.Context, c *framework.Client) {
		before := counts[c].Snapshot()
		if done, err := counts[c].CompareAndSet(ctx, before, before.Value+1); done {
			raised.Add(1)
			assert.Greater(t, counts[c].Get(), before.Value)
		} else if err != nil && inDoubt(ctx, t, err) {
			doubtful.Add(1)
		}
	})
	return run, func(ctx context.Context) {
		defer watchers.Wait()
		var total int32
		for _, count := range counts {
			assert.True(t, testkit.Eventually(ctx, func() bool {
				var err error
				total, err = counter.NewInt32(s.Observer, path).Get(ctx)
				return err == nil && count.Get() == total
			}), "a copy is stuck at %d", count.Get())
			assert.NoError(t, count.Close())
		}
		t.Logf("shared: %d raises, %d in doubt, total %d", raised.Load(), doubtful.Load(), total)
		assert.Positive(t, raised.Load())
		assert.GreaterOrEqual(t, total, raised.Load())
		assert.LessOrEqual(t, total, raised.Load()+doubtful.Load())
	}
}
