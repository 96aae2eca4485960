package workload

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/queue"
)

// queueWorkload puts from every client and consumes on two. right judges how often an item
// whose put succeeded was delivered.
func queueWorkload(right func(deliveries int) bool, opts ...queue.Option) Workload {
	return func(t *testing.T, s Stage) (run, verify func(context.Context)) {
		var mu sync.Mutex
		sure, doubtful, delivered, path := map[string]bool{}, map[string]bool{}, map[string]int{}, s.Root+"/q"
		produce := writers(s, func(ctx context.Context, c *framework.Client) {
			item := rand.Text()
			err := queue.New(c, path).Put(ctx, []byte(item))
			mu.Lock()
			defer mu.Unlock()
			if err == nil {
				sure[item] = true
			} else {
				doubtful[item] = inDoubt(ctx, t, err)
			}
		})
		handle := func(_ context.Context, m queue.Message) error {
			mu.Lock()
			defer mu.Unlock()
			delivered[string(m.Data)]++
			return nil
		}

		life, stop := context.WithCancel(t.Context())
		var consumers sync.WaitGroup
		run = func(ctx context.Context) {
			for _, c := range []*framework.Client{s.Clients[0], s.Clients[len(s.Clients)-1]} {
				consumers.Go(func() {
					err := queue.New(c, path, opts...).Consume(life, handle)
					assert.True(t, life.Err() != nil && errors.Is(err, context.Canceled), "a consumer gave up: %v", err)
				})
			}
			produce(ctx)
		}
		return run, func(context.Context) {
			func() {
				defer consumers.Wait()
				defer stop()
				testkit.Children(t, s.Observer, path, 0)
			}()
			testkit.Children(t, s.Observer, path+"-locks", 0)
			t.Logf("queue: %d puts, %d in doubt, %d delivered", len(sure), len(doubtful), len(delivered))
			assert.NotEmpty(t, delivered)
			for item := range sure {
				assert.True(t, right(delivered[item]), "an item was delivered %d times", delivered[item])
			}
			for item := range delivered {
				assert.True(t, sure[item] || doubtful[item], "a put that failed added its item")
			}
		}
	}
}
