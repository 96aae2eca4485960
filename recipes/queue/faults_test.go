package queue_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/internal/faulttest"
	"github.com/docent-go/docent/recipes/queue"
	"github.com/docent-go/docent/zktest"
)

func TestPutAddsOnceWhicheverStepIsLost(t *testing.T) {
	t.Parallel()
	observer := testkit.Client(t)
	faulttest.EachStep(t, func(t *testing.T, c *framework.Client, root string) {
		put(t, queue.New(c, root), "a", "b")
		put(t, queue.New(c, root, queue.WithLimit(3)), "c")
		assert.Equal(t, 3, length(t, queue.New(observer, root).Consumer))
		testkit.Children(t, observer, root+"-locks", 0)
	})
}

func TestItemsAreSettledOnceWhicheverStepIsLost(t *testing.T) {
	t.Parallel()
	observer := testkit.Client(t)
	faulttest.EachStep(t, func(t *testing.T, c *framework.Client, root string) {
		ctx, q := testkit.Context(t), queue.New(c, root)
		put(t, queue.New(observer, root), "a")
		require.NoError(t, take(t, q.Consumer, "a").Release(ctx))
		require.NoError(t, take(t, q.Consumer, "a").Requeue(ctx))
		take(t, queue.New(c, root, queue.WithAtMostOnce()).Consumer, "a")
		requireSettled(t, observer, root)
	})
}

func TestConsumeHandlesOnceWhicheverStepIsLost(t *testing.T) {
	t.Parallel()
	observer := testkit.Client(t)
	faulttest.EachStep(t, func(t *testing.T, c *framework.Client, root string) {
		put(t, queue.New(observer, root), numbers(3)...)
		assert.Equal(t, numbers(3), consume(t, 3, queue.New(c, root).Consumer))
		requireSettled(t, observer, root)
	})
}

func TestRemoveCountsOnceWhicheverStepIsLost(t *testing.T) {
	t.Parallel()
	observer := testkit.Client(t)
	faulttest.EachStep(t, func(t *testing.T, c *framework.Client, root string) {
		require.NoError(t, queue.NewID(observer, root).Put(testkit.Context(t), "id", nil, nil))
		removed, err := queue.NewID(c, root).Remove(testkit.Context(t), "id")
		require.NoError(t, err)
		assert.Equal(t, 2, removed)
		requireSettled(t, observer, root)
	})
}

// cutAtReply runs call, and begins an outage in place of the reply to its first such request.
func cutAtReply[T any](t *testing.T, relay *zktest.Relay, match func(zktest.Request) bool, call func(context.Context) (T, error)) *testkit.Future[T] {
	held, release := relay.HoldReply(match)
	result := testkit.Go(t, call)
	testkit.Receive(t, held)
	relay.Refuse(true)
	release()
	return result
}

func TestPutIsNotRepeatedThoughItsItemWasConsumed(t *testing.T) {
	c, relay := testkit.Relayed(t)
	path := testkit.Path()
	other := queue.New(testkit.Client(t), path)
	put(t, other, "first")
	result := cutAtReply(t, relay, faulttest.Under(path, zktest.OpMulti), func(ctx context.Context) (int, error) {
		return 0, queue.New(c, path).Put(ctx, []byte("once"))
	})
	assert.Equal(t, []string{"first", "once"}, drain(t, other.Consumer))
	relay.Heal()
	result.Must(t)
	assert.Empty(t, drain(t, other.Consumer))
}

func TestRepeatedReleaseSparesTheNextClaim(t *testing.T) {
	c, relay := testkit.Relayed(t)
	path := testkit.Path()
	q, other := queue.New(c, path), queue.New(testkit.Client(t), path)
	put(t, other, "a")
	item := take(t, q.Consumer, "a")
	result := cutAtReply(t, relay, faulttest.Under(path, zktest.OpDelete), func(ctx context.Context) (int, error) { return 0, item.Release(ctx) })
	next := take(t, other.Consumer, "a")
	relay.Heal()
	result.Must(t)
	assert.Empty(t, drain(t, q.Consumer))
	assert.NoError(t, next.Ack(testkit.Context(t)))
}

func TestCancelledTakeLeavesNoClaim(t *testing.T) {
	c, relay := testkit.Relayed(t)
	path := testkit.Path()
	other := queue.New(testkit.Client(t), path)
	put(t, other, "a")
	ctx, cancel := context.WithCancel(t.Context())
	result := cutAtReply(t, relay, faulttest.Under(path, zktest.OpMulti), func(context.Context) (*queue.Item, error) { return queue.New(c, path).Take(ctx) })
	cancel()
	_, err := result.Result()
	assert.ErrorIs(t, err, context.Canceled)
	relay.Heal()
	take(t, other.Consumer, "a")
}

func TestAckIsFinishedInTheBackground(t *testing.T) {
	c, relay := testkit.Relayed(t)
	path := testkit.Path()
	q := queue.New(c, path)
	put(t, q, "a")
	item := take(t, q.Consumer, "a")
	relay.Refuse(true)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, item.Ack(ctx), framework.ErrOutcomeUnknown)
	relay.Heal()
	requireSettled(t, testkit.Client(t), path)
}

func TestCrashedConsumersItemGoesToAWaiter(t *testing.T) {
	c, path := testkit.Client(t), testkit.Path()
	q := queue.New(c, path)
	put(t, q, "a")
	item := take(t, q.Consumer, "a")
	other, relay := testkit.Relayed(t)
	relay.Record()
	waiter := testkit.Go(t, queue.New(other, path).Take)
	untilWatching(t, relay, path+"-locks")

	testkit.Expire(t, c)
	next := waiter.Must(t)
	testkit.Receive(t, item.Lost())
	assert.ErrorIs(t, item.Ack(testkit.Context(t)), queue.ErrLost)
	assert.NoError(t, next.Ack(testkit.Context(t)), "the late acknowledgement took nothing")
}

func TestConsumeOutlivesItsSessionsAndEndsWithItsClient(t *testing.T) {
	c, relay := testkit.Relayed(t)
	observer, path := testkit.Client(t), testkit.Path()
	q, calls, first := queue.New(c, path), make(chan string, 2), true
	relay.Record()
	consumer := testkit.Go(t, func(ctx context.Context) (int, error) {
		return 0, q.Consume(ctx, func(ctx context.Context, m queue.Message) error {
			if calls <- string(m.Data); first {
				first = false
				<-ctx.Done()
			}
			return ctx.Err()
		})
	})
	untilWatching(t, relay, path)
	testkit.Expire(t, c) // while it waits
	put(t, queue.New(observer, path), "a")
	assert.Equal(t, "a", testkit.Receive(t, calls))
	testkit.Expire(t, c) // while it handles
	assert.Equal(t, "a", testkit.Receive(t, calls))
	requireSettled(t, observer, path)

	require.NoError(t, c.Close())
	_, err := consumer.Result()
	assert.ErrorIs(t, err, framework.ErrClosed)
}
