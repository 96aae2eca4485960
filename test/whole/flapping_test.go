package whole

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/semaphore"
	"github.com/docent-go/docent/test/internal/dice"
	"github.com/docent-go/docent/zktest"
	"github.com/docent-go/docent/zktest/zkfake"
)

// A fifth of all requests break their connection, so a burst of k requests gets through with a
// chance of 0.8^k. After each reconnect a client has a watch to set for every permit that it
// holds or waits for. The line moves only if what moves it does not depend on that burst.
func TestSemaphoreFinishesWhileAFifthOfRequestsBreakTheConnection(t *testing.T) {
	t.Run("in place of the reply", func(t *testing.T) {
		eachSeed(t, func(t *testing.T, seed uint64) { takeTurnsWhileFlapping(t, seed, (*zkfake.Relay).DropReplies) })
	})
	// This also loses the replies to the requests ahead of the one that is dropped.
	t.Run("in place of the request", func(t *testing.T) {
		eachSeed(t, func(t *testing.T, seed uint64) { takeTurnsWhileFlapping(t, seed, (*zkfake.Relay).DropRequests) })
	})
}

func takeTurnsWhileFlapping(t *testing.T, seed uint64, drop func(*zkfake.Relay, matcher)) {
	const (
		clients, goroutines, turns = 3, 12, 2
		limit, heaviest            = 5, 4
		longestHold                = 150 * time.Millisecond
		patience                   = 15 * time.Minute
	)
	ensemble := zkfake.Start(t, zkfake.WithServers(serverCount), zkfake.WithLatency(100*time.Microsecond, time.Millisecond))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	d := dice.New(seed)
	start := time.Now()
	var connections, served atomic.Int64

	takeTurns := func(permits *semaphore.Semaphore, d dice.Dice) {
		for range turns {
			held, err := permits.Acquire(ctx, 1+d.IntN(heaviest))
			if err != nil {
				assert.ErrorIs(t, err, context.DeadlineExceeded)
				return
			}
			served.Add(1)
			testkit.Rest(held.Context(), d.UpTo(longestHold))
			err = held.Release(ctx)
			if err != nil {
				assert.ErrorIs(t, err, lease.ErrLost)
			}
		}
	}
	var running sync.WaitGroup
	for range clients {
		relay := ensemble.NewRelay()
		client := testkit.Connect(t, ensemble.Addr(), framework.WithDialer(relay.Dial))
		network := d.Fork()
		drop(relay, func(q zktest.Request) bool {
			if q.Op == zktest.OpHandshake {
				connections.Add(1)
			}
			return network.Percent(20)
		})
		defer drop(relay, nil) // so that the client can close its session
		permits := semaphore.New(client, "/semaphore", limit)
		for range goroutines {
			d := d.Fork()
			running.Go(func() { takeTurns(permits, d) })
		}
	}
	running.Wait()

	t.Logf("%d turns in %v, over %d connections", served.Load(), time.Since(start).Round(time.Second), connections.Load())
	assert.EqualValues(t, clients*goroutines*turns, served.Load(), "turns served within %v", patience)
}
