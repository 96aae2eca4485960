package queue_test

import (
	"context"
	"math"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/internal/faulttest"
	"github.com/docent-go/docent/recipes/queue"
	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) { testkit.Main(m, zktest.WithSequence("/worn", math.MaxInt32)) }

func items(texts ...string) (all [][]byte) {
	for _, text := range texts {
		all = append(all, []byte(text))
	}
	return all
}

func numbers(n int) (texts []string) {
	for i := range n {
		texts = append(texts, strconv.Itoa(i))
	}
	return texts
}

func put(t *testing.T, q *queue.Queue, texts ...string) {
	t.Helper()
	require.NoError(t, q.Put(testkit.Context(t), items(texts...)...))
}

func take(t *testing.T, q *queue.Consumer, want string) *queue.Item {
	t.Helper()
	item, err := q.Take(testkit.Context(t))
	require.NoError(t, err)
	require.Equal(t, want, string(item.Data))
	return item
}

// drain takes and acknowledges all that is ready.
func drain(t *testing.T, q *queue.Consumer) (texts []string) {
	t.Helper()
	for ctx := testkit.Context(t); ; {
		item, err := q.TryTake(ctx)
		if err != nil {
			require.ErrorIs(t, err, queue.ErrEmpty)
			return texts
		}
		require.NoError(t, item.Ack(ctx))
		texts = append(texts, string(item.Data))
	}
}

func length(t *testing.T, q *queue.Consumer) int {
	t.Helper()
	n, err := q.Len(testkit.Context(t))
	require.NoError(t, err)
	return n
}

// untilWatching waits until the relay's client has been answered a read that watches path.
func untilWatching(t *testing.T, relay *zktest.Relay, path string) {
	t.Helper()
	testkit.Until(t, "it watches "+path, func() bool {
		return len(relay.Traffic().Filter(func(m zktest.Message) bool {
			return m.Kind == zktest.KindReply && m.Watch && m.Path == path && (m.Code == 0 || m.Op == zktest.OpExists)
		})) > 0
	})
}

func TestLayoutsAreCurators(t *testing.T) {
	c, ctx, root, hi := testkit.Client(t), testkit.Context(t), testkit.Path(), []byte("hi")
	put(t, queue.New(c, root+"/fifo"), "hi")
	put(t, queue.NewSimple(c, root+"/simple"), "hi")
	require.NoError(t, queue.NewPriority(c, root+"/five").Put(ctx, 5, hi))
	require.NoError(t, queue.NewPriority(c, root+"/minus").Put(ctx, -1, hi))
	require.NoError(t, queue.NewDelay(c, root+"/delay").Put(ctx, time.UnixMilli(0xABC), hi))
	require.NoError(t, queue.NewID(c, root+"/id").Put(ctx, "a b", hi))
	for _, stem := range []string{"fifo/queue-", "simple/qn-", "five/queue-100000005", "minus/queue-0FFFFFFFF", "delay/queue-|00000ABC|", "id/queue-|a b|"} {
		want := "\x00\x01\x00\x01\x01\x00\x00\x00\x02hi\x02"
		if stem == "simple/qn-" {
			want = "hi"
		}
		data, _, err := c.Get(ctx, root+"/"+stem+"0000000000")
		require.NoError(t, err)
		assert.Equal(t, want, string(data), stem)
	}
}

func TestSettling(t *testing.T) {
	ctx, path := testkit.Context(t), testkit.Path()
	q, rival := queue.New(testkit.Client(t), path), queue.New(testkit.Client(t), path)
	put(t, q, "a", "b", "", "d")
	a, b := take(t, q.Consumer, "a"), take(t, rival.Consumer, "b")
	next, err := q.Peek(ctx)
	require.NoError(t, err)
	assert.Empty(t, next.Data)
	assert.Equal(t, 4, length(t, q.Consumer))

	copy(a.Data, "x")
	require.NoError(t, a.Requeue(ctx))
	require.NoError(t, b.Release(ctx))
	require.NoError(t, b.Ack(ctx), "only the first call counts")
	assert.Equal(t, []string{"b", "", "d", "a"}, drain(t, q.Consumer))
	_, err = q.Peek(ctx)
	assert.ErrorIs(t, err, queue.ErrEmpty)
}

func TestPriorityOrder(t *testing.T) {
	ctx, q := testkit.Context(t), queue.NewPriority(testkit.Client(t), testkit.Path())
	for _, p := range []int32{3, math.MinInt32, -1, math.MaxInt32, 0} {
		require.NoError(t, q.Put(ctx, p, []byte(strconv.Itoa(int(p)))))
	}
	require.NoError(t, q.Put(ctx, -1, []byte("later")))
	require.NoError(t, take(t, q.Consumer, "-2147483648").Ack(ctx))
	item := take(t, q.Consumer, "-1")
	assert.EqualValues(t, -1, item.Priority)
	require.NoError(t, item.Requeue(ctx))
	assert.Equal(t, []string{"later", "-1", "0", "3", "2147483647"}, drain(t, q.Consumer))
}

func TestUrgentItemOvertakesALongBacklog(t *testing.T) {
	ctx, path := testkit.Context(t), testkit.Path()
	q := queue.NewPriority(testkit.Client(t), path)
	require.NoError(t, q.Put(ctx, 9, items(numbers(400)...)...))
	require.NoError(t, take(t, q.Consumer, "0").Ack(ctx))
	require.NoError(t, queue.NewPriority(testkit.Client(t), path).Put(ctx, 1, []byte("urgent")))
	take(t, q.Consumer, "urgent")
}

func TestDelayedItemsComeWhenDue(t *testing.T) {
	c, relay := testkit.Relayed(t)
	ctx, path := testkit.Context(t), testkit.Path()
	q := queue.NewDelay(c, path)
	require.NoError(t, q.Put(ctx, time.Now().Add(time.Hour), []byte("distant")))
	require.NoError(t, q.Put(ctx, time.Now().Add(-time.Second), []byte("past")))
	require.NoError(t, q.Put(ctx, time.Time{}, []byte("ancient")))
	assert.Equal(t, []string{"ancient", "past"}, drain(t, q.Consumer))

	relay.Record()
	taken := testkit.Go(t, q.Take)
	untilWatching(t, relay, path)
	due := time.Now().Add(100 * time.Millisecond)
	require.NoError(t, queue.NewDelay(testkit.Client(t), path).Put(ctx, due, []byte("soon")))
	item := taken.Must(t)
	assert.False(t, time.Now().Before(due))
	assert.Equal(t, "soon", string(item.Data))
	assert.WithinDuration(t, due, item.Due, time.Millisecond)
}

func TestRemoveByID(t *testing.T) {
	ctx, q := testkit.Context(t), queue.NewID(testkit.Client(t), testkit.Path())
	for i, id := range []string{"z", "zz", "z", "a", "z"} {
		require.NoError(t, q.Put(ctx, id, []byte(strconv.Itoa(i))))
	}
	claimed := take(t, q.Consumer, "0")
	assert.Equal(t, "z", claimed.ID)
	removed, err := q.Remove(ctx, "z")
	require.NoError(t, err)
	assert.Equal(t, 2, removed)
	require.NoError(t, claimed.Requeue(ctx))
	assert.Equal(t, []string{"1", "3", "0"}, drain(t, q.Consumer))
}

func TestWaitersGetOneItemEach(t *testing.T) {
	c, relay := testkit.Relayed(t)
	path := testkit.Path() + "/not/yet"
	q := queue.New(c, path)
	relay.Record()
	waiters := []*testkit.Future[*queue.Item]{testkit.Go(t, q.Take), testkit.Go(t, q.Take), testkit.Go(t, q.Take)}
	untilWatching(t, relay, path)
	assert.Empty(t, drain(t, q.Consumer), "a try does not queue behind the waiters")
	put(t, queue.New(testkit.Client(t), path), "a", "b", "c")
	var got []string
	for _, waiter := range waiters {
		got = append(got, string(waiter.Must(t).Data))
	}
	assert.ElementsMatch(t, []string{"a", "b", "c"}, got)
}

func TestPartsOfOneNodeAreSettledSeparately(t *testing.T) {
	c, ctx, path := testkit.Client(t), testkit.Context(t), testkit.Path()
	for _, parts := range []string{"", "\x01\x00\x00\x00\x01a\x01\x00\x00\x00\x01b\x01\x00\x00\x00\x01c", "\x01\x00\x00\x00\x01d"} {
		_, err := c.Create(ctx, path+"/queue-", []byte("\x00\x01\x00\x01"+parts+"\x02"), framework.Sequential(), framework.PersistentParents())
		require.NoError(t, err)
	}
	q := queue.New(c, path)
	require.NoError(t, take(t, q.Consumer, "a").Ack(ctx))
	require.NoError(t, take(t, q.Consumer, "b").Release(ctx))
	assert.Equal(t, []string{"b", "c", "d"}, drain(t, q.Consumer))
	assert.Zero(t, length(t, q.Consumer))
}

func TestStrayNodesAreKeptAndPassedOver(t *testing.T) {
	c, ctx, path := testkit.Client(t), testkit.Context(t), testkit.Path()
	put(t, queue.New(c.Compressed(), path), "packed")
	_, err := c.Create(ctx, path+"/notes", nil)
	require.NoError(t, err)
	q := queue.New(c, path)
	put(t, q, "plain")
	assert.Equal(t, []string{"plain"}, drain(t, q.Consumer))
	_, err = q.TryTake(ctx)
	assert.ErrorContains(t, err, "1 that cannot be decoded")
	assert.Equal(t, []string{"packed"}, drain(t, queue.New(c.Compressed(), path).Consumer))
}

func TestAckSparesANamesakeInAReplacedQueue(t *testing.T) {
	c, ctx, path := testkit.Client(t), testkit.Context(t), testkit.Path()
	q := queue.New(c, path)
	put(t, q, "old")
	item := take(t, q.Consumer, "old")
	require.NoError(t, c.Delete(ctx, path, framework.Recursive()))
	put(t, q, "new")
	assert.ErrorIs(t, item.Ack(ctx), queue.ErrLost)
	assert.Equal(t, []string{"new"}, drain(t, q.Consumer))
}

func TestProducersNeverPassTheLimit(t *testing.T) {
	ctx, path := testkit.Context(t), testkit.Path()
	q := queue.New(testkit.Client(t), path, queue.WithLimit(2))
	put(t, q, "a", "b")
	brief, cancel := context.WithTimeout(ctx, faulttest.Moment)
	defer cancel()
	assert.ErrorIs(t, q.Put(brief, nil), context.DeadlineExceeded)

	var wg sync.WaitGroup
	defer wg.Wait()
	for range 4 {
		producer := queue.New(testkit.Client(t), path, queue.WithLimit(2))
		wg.Go(func() {
			for range 4 {
				assert.NoError(t, producer.Put(ctx, nil))
			}
		})
	}
	for range 18 {
		item, err := q.Take(ctx)
		require.NoError(t, err)
		assert.LessOrEqual(t, length(t, q.Consumer), 2)
		require.NoError(t, item.Ack(ctx))
	}
}

func TestAtMostOnceRemovesBeforeDelivery(t *testing.T) {
	ctx, q := testkit.Context(t), queue.NewSimple(testkit.Client(t), testkit.Path(), queue.WithAtMostOnce())
	put(t, q, "a", "b")
	item := take(t, q.Consumer, "a")
	assert.Equal(t, 1, length(t, q.Consumer))
	require.NoError(t, item.Requeue(ctx))
	assert.Equal(t, []string{"b", "a"}, drain(t, q.Consumer))
}

func TestAtMostOnceGivesBackDespiteACancelledContextAndAFullQueue(t *testing.T) {
	c, path := testkit.Client(t), testkit.Path()
	q := queue.New(c, path, queue.WithAtMostOnce(), queue.WithLimit(1))
	put(t, q, "a")
	item := take(t, q.Consumer, "a")
	put(t, q, "b")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_ = item.Release(ctx)
	testkit.Children(t, c, path, 2)
	assert.Equal(t, []string{"b", "a"}, drain(t, q.Consumer))
}

func TestRefusals(t *testing.T) {
	c, ctx, path := testkit.Client(t), testkit.Context(t), testkit.Path()
	for _, q := range []*queue.Queue{
		queue.New(nil, path), queue.New(c, "/"), queue.New(c, path, queue.WithLimit(0)),
		queue.New(c, path, queue.WithLockPath(path)), queue.New(c, path, queue.WithLockPath(path+"/locks")),
	} {
		assert.ErrorIs(t, q.Put(ctx, nil), zk.ErrBadArguments)
		assert.ErrorIs(t, q.Consume(ctx, nil), zk.ErrBadArguments)
	}
	for _, id := range []string{"", "a/b", "a|b"} {
		assert.ErrorIs(t, queue.NewID(c, path).Put(ctx, id, nil), zk.ErrBadArguments)
	}
	assert.ErrorIs(t, queue.NewID(c, path).Put(ctx, "a\n", nil), zk.ErrInvalidPath)
	assert.ErrorIs(t, queue.New(c, path, queue.WithLockPath("locks")).Put(ctx, nil), zk.ErrInvalidPath)
	assert.ErrorIs(t, queue.New(c, path, queue.WithLimit(1)).Put(ctx, nil, nil), zk.ErrBadArguments)
	assert.ErrorIs(t, queue.New(c, path).Put(ctx, nil, make([]byte, 1<<20)), framework.ErrTooLarge)
	assert.Zero(t, length(t, queue.New(c, path).Consumer))

	worn := queue.New(c, "/worn")
	put(t, worn, "last")
	assert.ErrorContains(t, worn.Put(ctx, nil), "sequence numbers have run out")
	assert.Equal(t, []string{"last"}, drain(t, worn.Consumer))
}
