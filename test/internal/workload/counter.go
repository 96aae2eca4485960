package workload

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/counter"
)

// startCounter adds 1 from every client. Each add must get a value of its own, above
// those of the adds before it, and the total must account for them all.
func startCounter(t *testing.T, s Stage) (run, verify func(context.Context)) {
	var mu sync.Mutex
	var highest, doubtful int64
	given, path := map[int64]bool{}, s.Root+"/n"

	run = writers(s, func(ctx context.Context, c *framework.Client) {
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
		} else if inDoubt(ctx, t, err) {
			doubtful++
		}
	})
	return run, func(ctx context.Context) {
		total := testkit.Must(counter.NewInt64(s.Observer, path).Get(ctx))(t)
		t.Logf("counter: %d adds, %d in doubt, total %d", len(given), doubtful, total)
		assert.NotEmpty(t, given)
		assert.GreaterOrEqual(t, total, highest)
		assert.LessOrEqual(t, total, int64(len(given))+doubtful, "an add was applied twice")
		testkit.Children(t, s.Observer, path, 0)
	}
}
