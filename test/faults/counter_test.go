package faults

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/counter"
)

func init() { workloads["counter"] = counterWorkload }

// counterWorkload adds 1 from every client. Each add must get a value of its own, above
// those of the adds before it, and the total must account for them all.
func counterWorkload(t *testing.T, s stage) (run, verify func(context.Context)) {
	var mu sync.Mutex
	var highest, doubtful int64
	given, path := map[int64]bool{}, s.Root+"/n"

	run = dataWriters(s, func(ctx context.Context, c *framework.Client) {
		mu.Lock()
		floor := highest
		mu.Unlock()
		value, err := counter.NewInt64(c, path).Add(ctx, 1)
		mu.Lock()
		defer mu.Unlock()
		if err == nil {
			assert.False(t, given[value], "two adds returned %d", value)
			assert.Greater(t, value, floor)
			given[value], highest = true, max(highest, value)
		} else if dataInDoubt(ctx, t, err) {
			doubtful++
		}
	})
	return run, func(ctx context.Context) {
		total := must(counter.NewInt64(s.Observer, path).Get(ctx))(t)
		t.Logf("counter: %d adds, %d in doubt, total %d", len(given), doubtful, total)
		assert.NotEmpty(t, given)
		assert.GreaterOrEqual(t, total, highest)
		assert.LessOrEqual(t, total, int64(len(given))+doubtful, "an add was applied twice")
		testkit.Children(t, s.Observer, path, 0)
	}
}

// dataWriters returns a run that calls write on every client, again and again.
func dataWriters(s stage, write func(context.Context, *framework.Client)) func(context.Context) {
	return func(ctx context.Context) {
		var wg sync.WaitGroup
		seeds := newDice(s.Seed)
		for _, c := range s.Clients {
			d := seeds.fork()
			wg.Go(func() {
				for rest(ctx, d.upTo(2*time.Second)) {
					write(ctx, c)
				}
			})
		}
		wg.Wait()
	}
}

// dataInDoubt reports whether a failed write may have been applied. Only the end of its
// context or session excuses the failure.
func dataInDoubt(ctx context.Context, t *testing.T, err error) bool {
	unknown := errors.Is(err, framework.ErrOutcomeUnknown)
	assert.True(t, ctx.Err() != nil || unknown && errors.Is(err, framework.ErrSessionLost), "a write failed: %v", err)
	return unknown
}
