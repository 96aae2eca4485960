package barrier_test

import (
	"context"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/barrier"
	"github.com/docent-go/docent/recipes/internal/faulttest"
	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func background(t *testing.T, call func(context.Context) error) *testkit.Future[struct{}] {
	return testkit.Go(t, func(ctx context.Context) (struct{}, error) { return struct{}{}, call(ctx) })
}

// untilWatching waits until a watch on a path with this prefix has been set through the relay.
func untilWatching(t *testing.T, relay *zktest.Relay, prefix string) {
	t.Helper()
	testkit.Until(t, "it watches "+prefix, func() bool {
		return len(relay.Traffic().Filter(func(m zktest.Message) bool {
			return m.Kind == zktest.KindReply && m.Watch && faulttest.Under(prefix)(m.Request)
		})) > 0
	})
}

func requireBlocks(t *testing.T, call func(context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), faulttest.Moment)
	defer cancel()
	require.ErrorIs(t, call(ctx), context.DeadlineExceeded)
}

func TestBarrierHoldsWhileItIsSet(t *testing.T) {
	ctx, b := testkit.Context(t), barrier.New(testkit.Client(t), testkit.Path()+"/deep/gate")
	require.NoError(t, b.Remove(ctx))
	require.NoError(t, b.Wait(ctx))
	require.NoError(t, b.Set(ctx))
	require.NoError(t, b.Set(ctx))
	requireBlocks(t, b.Wait)
	require.NoError(t, b.Remove(ctx))
	require.NoError(t, b.Wait(ctx))
}

func TestBarrierWorksWhicheverStepIsLost(t *testing.T) {
	observer := testkit.Client(t)
	faulttest.EachStep(t, func(t *testing.T, c *framework.Client, root string) {
		ctx, b := testkit.Context(t), barrier.New(c, root+"/gate")
		require.NoError(t, b.Set(ctx))
		waiter := background(t, b.Wait)
		require.Equal(t, []string{"gate"}, testkit.Children(t, c, root, 1))
		require.False(t, waiter.Done())
		require.NoError(t, b.Remove(ctx))
		waiter.Must(t)
		testkit.Children(t, observer, root, 0)
	})
}

func TestWaiterOutlastsOutagesAndSeesABriefOpening(t *testing.T) {
	c, relay := testkit.Relayed(t)
	ctx, path := testkit.Context(t), testkit.Path()
	keeper := barrier.New(testkit.Client(t), path)
	require.NoError(t, keeper.Set(ctx))
	relay.Record()
	waiter := background(t, barrier.New(c, path).Wait)
	for _, fault := range []func(){relay.Reset, func() { testkit.Expire(t, c) }} {
		untilWatching(t, relay, path)
		relay.Record()
		fault()
	}
	untilWatching(t, relay, path)
	if waiter.Done() {
		waiter.Must(t)
		require.FailNow(t, "it passed early")
	}

	relay.Refuse(true)
	require.NoError(t, keeper.Remove(ctx))
	require.NoError(t, keeper.Set(ctx))
	relay.Heal()
	waiter.Must(t)
}

func TestWaiterSeesAnOpeningBeforeItsFirstRead(t *testing.T) {
	c, relay := testkit.Relayed(t)
	ctx, path := testkit.Context(t), testkit.Path()
	keeper := barrier.New(testkit.Client(t), path)
	require.NoError(t, keeper.Set(ctx))
	reading, pass := relay.HoldRequest(zktest.Is(zktest.OpGetData))
	waiter := background(t, barrier.New(c, path).Wait)
	testkit.Receive(t, reading)
	require.NoError(t, keeper.Remove(ctx))
	require.NoError(t, keeper.Set(ctx))
	pass()
	waiter.Must(t)
}

func TestRetriedRemoveSparesTheNextBarrier(t *testing.T) {
	c, relay := testkit.Relayed(t)
	ctx, path := testkit.Context(t), testkit.Path()
	keeper := barrier.New(testkit.Client(t), path)
	require.NoError(t, keeper.Set(ctx))
	held, release := relay.HoldReply(faulttest.Under(path, zktest.OpMulti, zktest.OpDelete))
	removal := background(t, barrier.New(c, path).Remove)
	testkit.Receive(t, held)
	relay.Refuse(true)
	release()
	require.NoError(t, keeper.Set(ctx))
	relay.Heal()
	removal.Must(t)
	requireBlocks(t, keeper.Wait)
}

func TestRefusals(t *testing.T) {
	c, ctx := testkit.Client(t), testkit.Context(t)
	assert.ErrorIs(t, barrier.New(c, "/").Remove(ctx), zk.ErrBadArguments)
	assert.ErrorIs(t, barrier.New(c, "gate").Wait(ctx), zk.ErrInvalidPath)
	_, err := barrier.NewDouble(c, testkit.Path(), 0).Enter(ctx)
	assert.ErrorIs(t, err, zk.ErrBadArguments)
}
