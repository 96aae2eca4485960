package interop_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/queue"
)

func queuesToJava(t *testing.T, java dataPeer) {
	c, ctx, root := testkit.Client(t), testkit.Context(t), testkit.Path()
	a, b, now := []byte("a"), []byte("b"), time.Now()
	priority, delay, id := queue.NewPriority(c, root+"/priority"), queue.NewDelay(c, root+"/delay"), queue.NewID(c, root+"/id")
	for _, err := range []error{
		queue.New(c, root+"/fifo").Put(ctx, a, b), queue.NewSimple(c, root+"/simple").Put(ctx, a, b),
		priority.Put(ctx, 2, b), priority.Put(ctx, -7, a),
		delay.Put(ctx, now.Add(300*time.Millisecond), b), delay.Put(ctx, now, a),
		id.Put(ctx, "z", a), id.Put(ctx, "y", b),
	} {
		require.NoError(t, err)
	}
	for _, kind := range []string{"delay", "fifo", "priority", "id"} {
		path := root + "/" + kind
		java("open", path, kind, "safe")
		assert.Equal(t, "ab", java("consumed", path)+java("consumed", path), kind)
	}
	assert.Equal(t, "ab", java("take", root+"/simple")+java("take", root+"/simple"))
}

func queuesFromJava(t *testing.T, java dataPeer) {
	c, ctx, root := testkit.Client(t), testkit.Context(t), testkit.Path()
	a, b, past := []byte("a"), []byte("b"), time.UnixMilli(1_700_000_000_000)
	for kind, test := range map[string]struct {
		q    *queue.Consumer
		puts []string
		want []queue.Message
	}{
		"fifo":     {queue.New(c, root+"/fifo").Consumer, []string{"- a b", "-", "- a"}, []queue.Message{{Data: a}, {Data: b}, {Data: a}}},
		"priority": {queue.NewPriority(c, root+"/priority").Consumer, []string{"2 b", "-7 a"}, []queue.Message{{Data: a, Priority: -7}, {Data: b, Priority: 2}}},
		"delay":    {queue.NewDelay(c, root+"/delay").Consumer, []string{"9000000000000 b", "1700000000000 a"}, []queue.Message{{Data: a, Due: past}}},
		"id":       {queue.NewID(c, root+"/id").Consumer, []string{"z a", "y b"}, []queue.Message{{Data: a, ID: "z"}, {Data: b, ID: "y"}}},
	} {
		java("open", root+"/"+kind, kind, "producer")
		for _, put := range test.puts {
			java("put", root+"/"+kind, put)
		}
		for _, want := range test.want {
			item := dataOK(test.q.Take(ctx))(t)
			assert.Equal(t, want, item.Message, kind)
			require.NoError(t, item.Ack(ctx))
		}
		_, err := test.q.TryTake(ctx)
		assert.ErrorIs(t, err, queue.ErrEmpty, kind)
	}
	java("offer", root+"/simple", "a")
	assert.Equal(t, a, dataOK(queue.NewSimple(c, root+"/simple").Take(ctx))(t).Data)
}

func queueClaims(t *testing.T, java dataPeer) {
	ctx, path := testkit.Context(t), testkit.Path()
	q := queue.NewID(testkit.Client(t), path)
	require.NoError(t, q.Put(ctx, "go", []byte("claimed"), []byte("free")))
	item := dataOK(q.Take(ctx))(t)
	java("open", path, "id", "producer")
	assert.Equal(t, "1", java("remove", path, "go"), "Curator respects the claim")
	java("put", path, "java", "doomed")
	assert.Equal(t, 1, dataOK(q.Remove(ctx, "java"))(t))

	require.NoError(t, q.Put(ctx, "go", []byte("next")))
	java("open", path, "id", "safe")
	assert.Equal(t, "next", java("consumed", path))
	require.NoError(t, item.Requeue(ctx))
	assert.Equal(t, "claimed", java("consumed", path))
}

func queueMixedConsumers(t *testing.T, java dataPeer) {
	for role, opts := range map[string][]queue.Option{"safe": nil, "plain": {queue.WithAtMostOnce()}} {
		const n = 60
		c, path := testkit.Client(t), testkit.Path()
		q, ours := queue.New(c, path, opts...), make(chan string, 2*n)
		var want []string
		var items [][]byte
		for i := range n {
			want, items = append(want, fmt.Sprint(i)), append(items, fmt.Append(nil, i))
		}
		java("open", path, "fifo", role)
		testkit.Go(t, func(ctx context.Context) (int, error) {
			return 0, q.Consume(ctx, func(_ context.Context, m queue.Message) error {
				ours <- string(m.Data)
				return nil
			})
		})
		require.NoError(t, q.Put(testkit.Context(t), items...))
		testkit.Children(t, c, path, 0)
		testkit.Until(t, "all are handled", func() bool { return len(ours)+len(strings.Fields(java("drained", path))) >= n })
		got := strings.Fields(java("drained", path))
		for len(ours) > 0 {
			got = append(got, <-ours)
		}
		assert.ElementsMatch(t, want, got, role)
	}
}
