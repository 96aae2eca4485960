package barrier_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/barrier"
	"github.com/docent-go/docent/recipes/internal/faulttest"
	"github.com/docent-go/docent/zktest"
)

// runRounds has a member on each client go through rounds, with no pause between them.
func runRounds(t *testing.T, path string, rounds int, clients ...*framework.Client) {
	ctx, size := testkit.Context(t), len(clients)
	var arrived, finished atomic.Int64
	var wg sync.WaitGroup
	for _, c := range clients {
		wg.Go(func() {
			for round := 1; round <= rounds; round++ {
				arrived.Add(1)
				member, err := barrier.NewDouble(c, path, size).Enter(ctx)
				if !assert.NoError(t, err) {
					return
				}
				assert.EqualValues(t, round*size, arrived.Load(), "entered early")
				finished.Add(1)
				assert.NoError(t, member.Leave(ctx))
				assert.GreaterOrEqual(t, finished.Load(), int64(round*size), "left early")
			}
		})
	}
	wg.Wait()
	testkit.Children(t, clients[0], path, 0)
}

func enterAll(t *testing.T, barriers ...*barrier.Double) (members []*barrier.Member) {
	var entering []*testkit.Future[*barrier.Member]
	for _, d := range barriers {
		entering = append(entering, testkit.Go(t, d.Enter))
	}
	for _, e := range entering {
		members = append(members, e.Must(t))
	}
	return members
}

func leaveAll(t *testing.T, members ...*barrier.Member) {
	var leaving []*testkit.Future[struct{}]
	for _, m := range members {
		leaving = append(leaving, background(t, m.Leave))
	}
	for _, l := range leaving {
		l.Must(t)
	}
}

func TestRoundsFollowEachOther(t *testing.T) {
	c := testkit.Client(t)
	runRounds(t, testkit.Path(), 15, c, c, testkit.Client(t), testkit.Client(t), testkit.Client(t))
	runRounds(t, testkit.Path(), 2, c)
}

func TestRoundWorksWhicheverStepIsLost(t *testing.T) {
	t.Parallel()
	other := testkit.Client(t)
	faulttest.EachStep(t, func(t *testing.T, c *framework.Client, root string) { runRounds(t, root, 2, other, c) })
}

// Curator's TestDistributedDoubleBarrier.testOverSubscribed.
func TestLatecomersJoinTheRoundAndAreWaitedFor(t *testing.T) {
	c, path := testkit.Client(t), testkit.Path()
	d := barrier.NewDouble(c, path, 3)
	members := enterAll(t, d, d, d, d)
	late := enterAll(t, d)[0]
	var leaving []*testkit.Future[struct{}]
	for _, m := range members {
		leaving = append(leaving, background(t, m.Leave))
	}
	testkit.Until(t, "all but the lowest have gone", func() bool {
		names, _, err := c.Children(t.Context(), path)
		return err == nil && len(names) <= 3
	})
	later := enterAll(t, d)[0]
	for _, l := range leaving {
		assert.False(t, l.Done())
	}
	leaveAll(t, late, later)
	for _, l := range leaving {
		l.Must(t)
	}
	testkit.Children(t, c, path, 0)
}

func TestOneWhoJustMissesARoundWaitsForTheNext(t *testing.T) {
	c, relay := testkit.Relayed(t)
	path := testkit.Path()
	d := barrier.NewDouble(testkit.Client(t), path, 2)
	members := enterAll(t, d, d)
	held, release := relay.HoldRequest(faulttest.Under(path, zktest.OpMulti))
	slow := testkit.Go(t, barrier.NewDouble(c, path, 2).Enter)
	testkit.Receive(t, held)
	leaveAll(t, members...)
	relay.Record()
	release()
	untilWatching(t, relay, path+"/ready")
	assert.False(t, slow.Done())
	leaveAll(t, enterAll(t, d)[0], slow.Must(t))
}

func TestCrashedRoundLetsNobodyThroughEarly(t *testing.T) {
	crashed, c, path := testkit.Client(t), testkit.Client(t), testkit.Path()
	enterAll(t, barrier.NewDouble(crashed, path, 2), barrier.NewDouble(crashed, path, 2))
	require.NoError(t, crashed.Close())
	require.Equal(t, []string{"ready"}, testkit.Children(t, c, path, 1))

	waiting, relay := testkit.Relayed(t)
	relay.Record()
	first := testkit.Go(t, barrier.NewDouble(waiting, path, 2).Enter)
	testkit.Until(t, "it watches the directory", func() bool {
		return first.Done() || len(relay.Traffic().Requests(zktest.OpGetChildren2).Filter(func(m zktest.Message) bool { return m.Watch })) > 0
	})
	require.False(t, first.Done())
	leaveAll(t, enterAll(t, barrier.NewDouble(c, path, 2))[0], first.Must(t))
	testkit.Children(t, c, path, 0)
}

func TestWaiterRejoinsAfterExpiryOrDeletion(t *testing.T) {
	c, relay := testkit.Relayed(t)
	other, path := testkit.Client(t), testkit.Path()
	relay.Record()
	first := testkit.Go(t, barrier.NewDouble(c, path, 2).Enter)
	untilWatching(t, relay, path+"/ready")
	name := testkit.Children(t, other, path, 1)[0]
	for _, fault := range []func(){
		func() { testkit.Expire(t, c) },
		func() { require.NoError(t, other.Delete(t.Context(), path+"/"+name)) },
	} {
		relay.Record()
		fault()
		untilWatching(t, relay, path+"/ready")
		require.Equal(t, []string{name}, testkit.Children(t, other, path, 1), "a new name could be counted beside the old")
		require.False(t, first.Done())
	}
	leaveAll(t, enterAll(t, barrier.NewDouble(other, path, 2))[0], first.Must(t))
}

func TestCancelledMemberStopsCounting(t *testing.T) {
	c, relay := testkit.Relayed(t)
	other, path := testkit.Client(t), testkit.Path()
	ctx, cancel := context.WithCancel(t.Context())
	entering := testkit.Go(t, func(context.Context) (*barrier.Member, error) { return barrier.NewDouble(c, path, 2).Enter(ctx) })
	testkit.Children(t, other, path, 1)
	relay.Refuse(true)
	cancel()
	_, err := entering.Result()
	require.ErrorIs(t, err, context.Canceled)
	relay.Heal()
	testkit.Children(t, other, path, 0)

	d := barrier.NewDouble(c, path, 2)
	members := enterAll(t, d, d)
	requireBlocks(t, members[0].Leave)
	leaveAll(t, members...)
	testkit.Children(t, other, path, 0)
}

func TestDroppedMemberIsToldAndHoldsNobodyUp(t *testing.T) {
	c, path := testkit.Client(t), testkit.Path()
	members := enterAll(t, barrier.NewDouble(c, path, 2), barrier.NewDouble(testkit.Client(t), path, 2))
	leaving := background(t, members[1].Leave)
	testkit.Expire(t, c)
	leaving.Must(t)
	testkit.Receive(t, members[0].Lost())
	assert.ErrorIs(t, members[0].Leave(testkit.Context(t)), barrier.ErrLost)
	testkit.Children(t, c, path, 0)
}
