package workload

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/barrier"
	"github.com/docent-go/docent/test/internal/dice"
)

// A barrierPlay takes clients through one use of the barrier at path. ctx outlasts the
// faults, so its end means a hang. It returns the sessions that must have ended for what it
// saw to be right.
type barrierPlay func(ctx context.Context, t *testing.T, s Stage, path string, clients []*framework.Client) map[int64]*framework.Client

func barrierWorkload(play barrierPlay) Workload {
	return func(t *testing.T, s Stage) (run, verify func(context.Context)) {
		var doomed []map[int64]*framework.Client
		run = func(faulty context.Context) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			context.AfterFunc(faulty, func() { time.AfterFunc(testkit.Patience, cancel) })
			for d := dice.New(s.Seed); testkit.Rest(faulty, d.UpTo(s.Pace.Pause/2)); {
				doomed = append(doomed, play(ctx, t, s, fmt.Sprint(s.Root, "/", len(doomed)), dice.Shuffled(d, s.Clients)[:3]))
			}
		}
		return run, func(ctx context.Context) {
			t.Logf("barrier: %d uses", len(doomed))
			assert.NotEmpty(t, doomed)
			for _, sessions := range doomed {
				for id, c := range sessions {
					assert.True(t, testkit.Eventually(ctx, func() bool { return c.SessionID() != id }), "a live member was left behind")
				}
			}
		}
	}
}

func barrierGate(ctx context.Context, t *testing.T, s Stage, path string, clients []*framework.Client) map[int64]*framework.Client {
	keeper := barrier.New(s.Observer, path)
	if !assert.NoError(t, keeper.Set(ctx)) {
		return nil
	}
	var opened atomic.Bool
	var wg sync.WaitGroup
	for _, c := range clients {
		wg.Go(func() {
			assert.NoError(t, barrier.New(c, path).Wait(ctx))
			assert.True(t, opened.Load(), "a waiter passed early")
		})
	}
	testkit.Rest(ctx, Timeout/4)
	opened.Store(true)
	assert.NoError(t, keeper.Remove(ctx))
	wg.Wait()
	return nil
}

func barrierDouble(ctx context.Context, t *testing.T, _ Stage, path string, clients []*framework.Client) map[int64]*framework.Client {
	var mu sync.Mutex
	var arrived atomic.Int32
	unfinished, doomed := map[*framework.Client]int64{}, map[int64]*framework.Client{}
	for _, c := range clients {
		unfinished[c] = c.SessionID()
	}
	// One whose session ended at the wrong moment has missed the round, and would wait for another.
	entering, over := context.WithCancel(ctx)
	defer over()
	var wg sync.WaitGroup
	for i, c := range clients {
		wg.Go(func() {
			testkit.Rest(ctx, time.Duration(i)*Timeout/20)
			arrived.Add(1)
			member, err := barrier.NewDouble(c, path, len(clients)).Enter(entering)
			if err != nil {
				assert.True(t, entering.Err() != nil && ctx.Err() == nil, "a member could not enter: %v", err)
				return
			}
			assert.EqualValues(t, len(clients), arrived.Load(), "a member entered early")
			testkit.Rest(ctx, time.Duration(i)*Timeout/20)
			mu.Lock()
			delete(unfinished, c)
			mu.Unlock()

			if err := member.Leave(ctx); !errors.Is(err, barrier.ErrLost) {
				assert.NoError(t, err)
			}
			mu.Lock()
			defer mu.Unlock()
			for behind, id := range unfinished {
				if id != 0 {
					doomed[id] = behind
				}
			}
			over()
		})
	}
	wg.Wait()
	return doomed
}
