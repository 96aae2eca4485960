package framework_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/recipes/queue"
	"github.com/docent-go/docent/zktest"
)

// The budget has room for this many nodes of bigNode's.
const nodesInBudget = 80

var tightBudget = framework.WithMaxRequestSize(nodesInBudget << 10)

// bigNode returns a new path that takes 1 KiB of the budget, as a sequential node.
func bigNode() string {
	path := testkit.Path()
	return path + strings.Repeat("x", 1<<10-len(path)-4-10)
}

// fillBudget creates nodes until one is refused, and returns them.
func fillBudget(t *testing.T, c *framework.Client) (paths []string) {
	t.Helper()
	for range 2 * nodesInBudget {
		path, err := c.Create(testkit.Context(t), bigNode(), nil, framework.Ephemeral(), framework.Sequential())
		if err != nil {
			require.ErrorIs(t, err, framework.ErrEphemeralLimit)
			break
		}
		paths = append(paths, path)
	}
	return paths
}

func TestEphemeralNodesPastTheBudgetAreRefused(t *testing.T) {
	t.Parallel()
	ctx, c := testkit.Context(t), testkit.Client(t, tightBudget)
	paths := fillBudget(t, c)
	require.Len(t, paths, nodesInBudget)

	plain := testkit.Path()
	_, err := c.Commit(ctx, framework.CreateOp(plain, nil), framework.CreateOp(bigNode(), nil, framework.Ephemeral()))
	assert.ErrorContains(t, err, fmt.Sprint(nodesInBudget<<10, " bytes"))
	_, err = c.Create(ctx, plain, nil)
	require.NoError(t, err, "nothing of the transaction was applied, and other nodes are free")

	require.NoError(t, c.Delete(ctx, paths[0]))
	_, err = c.Commit(ctx, framework.DeleteOp(paths[1]), framework.DeleteOp(paths[2]))
	require.NoError(t, err)
	assert.Len(t, fillBudget(t, c), 3)
}

func TestNodesThatOthersDeletedGiveTheirRoomBack(t *testing.T) {
	t.Parallel()
	ctx, other := testkit.Context(t), testkit.Client(t)
	c := testkit.Client(t, tightBudget, framework.WithSessionTimeout(4*time.Second))
	for _, path := range fillBudget(t, c)[:30] {
		require.NoError(t, other.Delete(ctx, path))
	}
	paths := fillBudget(t, c)
	require.Len(t, paths, 30)

	waiter := testkit.Go(t, func(ctx context.Context) (*lease.Lease, error) { return mutex.New(c, testkit.Path()).Lock(ctx) })
	for _, path := range paths {
		require.NoError(t, other.Delete(ctx, path))
	}
	waiter.Must(t)
}

func TestOnlyTheUnansweredCreatesThatWereAppliedKeepTheirRoom(t *testing.T) {
	t.Parallel()
	c, relay := testkit.Relayed(t, tightBudget, framework.WithRetryPolicy(func(int, time.Duration) (time.Duration, bool) { return 0, false }))
	for _, lose := range []func(func(zktest.Request) bool) <-chan struct{}{relay.DropReply, relay.DropReply, relay.DropRequest} {
		lose(zktest.Is(zktest.OpCreate))
		_, err := c.Create(testkit.Context(t), bigNode(), nil, framework.Ephemeral(), framework.Sequential())
		require.ErrorIs(t, err, framework.ErrOutcomeUnknown)
	}
	assert.Len(t, fillBudget(t, c), nodesInBudget-2)
}

func TestATakeWaitsForRoomAndLeavesSomeForThoseAtWork(t *testing.T) {
	t.Parallel()
	ctx, c := testkit.Context(t), testkit.Client(t, tightBudget)
	jobs := queue.New(c, testkit.Path())
	require.NoError(t, jobs.Put(ctx, []byte("job")))
	paths := fillBudget(t, c)
	require.NoError(t, c.Delete(ctx, paths[0]))
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, err := jobs.Take(brief)
	require.ErrorIs(t, err, context.DeadlineExceeded)

	taker := testkit.Go(t, jobs.Take)
	for _, path := range paths[1 : nodesInBudget/2] {
		require.NoError(t, c.Delete(ctx, path))
	}
	assert.Equal(t, "job", string(taker.Must(t).Data))
}

func TestABurstOfWritesWaitsForRoomForItsReceipts(t *testing.T) {
	t.Parallel()
	ctx, jobs := testkit.Context(t), queue.New(testkit.Client(t, tightBudget), bigNode())
	var writers sync.WaitGroup
	for range 10 * nodesInBudget {
		writers.Go(func() { assert.NoError(t, jobs.Put(ctx, []byte("job"))) })
	}
	writers.Wait()
}
