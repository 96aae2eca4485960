package queue_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/queue"
	"github.com/docent-go/docent/zktest"
)

// consume runs the consumers until n items have been handled, and returns those in order.
func consume(t *testing.T, n int, consumers ...*queue.Consumer) (got []string) {
	t.Helper()
	ctx, stop := context.WithCancel(testkit.Context(t))
	defer stop()
	var mu sync.Mutex
	var wg sync.WaitGroup
	for _, q := range consumers {
		wg.Go(func() {
			assert.ErrorIs(t, q.Consume(ctx, func(_ context.Context, m queue.Message) error {
				mu.Lock()
				defer mu.Unlock()
				if got = append(got, string(m.Data)); len(got) == n {
					stop()
				}
				return nil
			}), context.Canceled)
		})
	}
	wg.Wait()
	return got
}

func requireSettled(t *testing.T, c *framework.Client, path string) {
	t.Helper()
	testkit.Children(t, c, path, 0)
	testkit.Children(t, c, path+"-locks", 0)
}

func TestOneConsumerKeepsOrderAndListsOnce(t *testing.T) {
	c, relay := testkit.Relayed(t)
	path := testkit.Path()
	q := queue.New(c, path)
	put(t, q, numbers(600)...)
	relay.Record()
	assert.Equal(t, numbers(600), consume(t, 600, q.Consumer))
	listings := relay.Traffic().Requests(zktest.OpGetChildren2).Filter(func(m zktest.Message) bool { return m.Path == path })
	assert.Len(t, listings, 1)
	requireSettled(t, c, path)
}

func TestConsumersShareABacklog(t *testing.T) {
	const n = 1500
	path := testkit.Path()
	c := testkit.Client(t)
	shared := queue.New(c, path)
	put(t, shared, numbers(n)...)
	consumers := []*queue.Consumer{shared.Consumer, shared.Consumer, shared.Consumer, queue.New(c, path).Consumer}
	for range 4 {
		consumers = append(consumers, queue.New(testkit.Client(t), path).Consumer)
	}
	assert.Equal(t, slices.Sorted(slices.Values(numbers(n))), slices.Sorted(slices.Values(consume(t, n, consumers...))))
	requireSettled(t, c, path)
}

func TestConsumerThatFellBehindSkipsAheadWithoutListing(t *testing.T) {
	c, relay := testkit.Relayed(t)
	path := testkit.Path()
	slow := queue.New(c, path)
	put(t, slow, numbers(600)...)
	take(t, slow.Consumer, "0")
	other := testkit.Client(t)
	consume(t, 200, queue.New(other, path).Consumer)
	testkit.Children(t, other, path+"-locks", 1)

	relay.Record()
	take(t, slow.Consumer, "201")
	traffic := relay.Traffic().Under(path).Requests()
	assert.Zero(t, traffic.Count(zktest.OpGetChildren2))
	assert.Equal(t, 2, traffic.Count(zktest.OpMulti))
}

func TestBatchesFitASmallRequestLimit(t *testing.T) {
	path := testkit.Path()
	put(t, queue.New(testkit.Client(t), path), numbers(60)...)
	q := queue.New(testkit.Client(t, framework.WithMaxRequestSize(1<<10)), path)
	assert.Equal(t, numbers(60), consume(t, 60, q.Consumer))
}

// Curator's TestDistributedQueue.testSafetyWithCrash.
func TestFailedItemGoesToAnotherConsumer(t *testing.T) {
	failure := errors.New("out of paper")
	for name, fail := range map[string]func() error{"error": func() error { return failure }, "panic": func() error { panic(failure) }} {
		t.Run(name, func(t *testing.T) {
			c, path := testkit.Client(t), testkit.Path()
			q := queue.New(c, path)
			put(t, q, numbers(30)...)
			var got []string
			func() {
				defer func() { assert.Equal(t, name == "panic", recover() != nil) }()
				assert.ErrorIs(t, q.Consume(testkit.Context(t), func(_ context.Context, m queue.Message) error {
					if len(got) == 10 {
						return fail()
					}
					got = append(got, string(m.Data))
					return nil
				}), failure)
			}()
			assert.Equal(t, numbers(30), append(got, drain(t, queue.New(testkit.Client(t), path).Consumer)...))
		})
	}
}

func TestHandlerCanRequeue(t *testing.T) {
	for _, opts := range [][]queue.Option{nil, {queue.WithAtMostOnce()}} {
		q, enough := queue.New(testkit.Client(t), testkit.Path(), opts...), errors.New("enough")
		put(t, q, "a", "b")
		var got []string
		assert.ErrorIs(t, q.Consume(testkit.Context(t), func(_ context.Context, m queue.Message) error {
			got = append(got, string(m.Data))
			return []error{fmt.Errorf("not now: %w", queue.ErrRequeue), nil, enough}[len(got)-1]
		}), enough)
		assert.Equal(t, []string{"a", "b", "a"}, got)
	}
}

func TestStuckHandlerHoldsOnlyItsOwnItem(t *testing.T) {
	c, path := testkit.Client(t), testkit.Path()
	q := queue.New(c, path)
	put(t, q, numbers(40)...)
	stuck := make(chan struct{})
	testkit.Go(t, func(ctx context.Context) (int, error) {
		return 0, q.Consume(ctx, func(ctx context.Context, m queue.Message) error {
			if string(m.Data) == "10" {
				close(stuck)
				<-ctx.Done()
			}
			return nil
		})
	})
	testkit.Receive(t, stuck)
	assert.ElementsMatch(t, numbers(40)[11:], consume(t, 29, queue.New(testkit.Client(t), path).Consumer))
	require.Equal(t, []string{"queue-0000000010"}, testkit.Children(t, c, path, 1))
}
