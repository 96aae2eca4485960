package election_test

import (
	"context"
	"errors"
	"iter"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/election"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/zktest"
)

func TestOnlookersFollowTheLeader(t *testing.T) {
	t.Parallel()
	ctx, c, watcher, path := testkit.Context(t), testkit.Client(t), testkit.Client(t), testkit.Path()
	onlooker := election.New(watcher, path, "")
	next, stop := iter.Pull2(onlooker.Leaders(ctx))
	defer stop()
	expect := func(want election.Term) {
		t.Helper()
		term, err, _ := next()
		require.NoError(t, err)
		require.Equal(t, want, term)
	}
	expect(election.Term{})
	_, err := onlooker.Leader(ctx)
	assert.ErrorIs(t, err, election.ErrNoLeader)

	ann, err := election.New(c, path, "ann").Campaign(ctx)
	require.NoError(t, err)
	expect(election.Term{ID: "ann", Token: ann.Token()})
	second := testkit.Go(t, election.New(c, path, "böb").Campaign)
	testkit.Children(t, c, path, 2)
	all, err := onlooker.Participants(ctx)
	require.NoError(t, err)
	assert.Equal(t, []string{"ann", "böb"}, []string{string(all[0].Data), string(all[1].Data)})

	testkit.Expire(t, watcher)
	require.NoError(t, ann.Release(ctx))
	bob := second.Must(t)
	expect(election.Term{ID: "böb", Token: bob.Token()})
	id, err := onlooker.Leader(ctx)
	require.NoError(t, err)
	assert.Equal(t, "böb", id)
	require.NoError(t, bob.Release(ctx))
	expect(election.Term{})
}

func TestARevocationIsNotTakenForAnID(t *testing.T) {
	t.Parallel()
	ctx, c, path := testkit.Context(t), testkit.Client(t), testkit.Path()
	e := election.New(c, path, "ann", election.WithSelectorLayout())
	testkit.Go(t, e.Campaign).Must(t)
	require.NoError(t, mutex.New(c, path).Revoke(ctx))
	_, err := e.Leader(ctx)
	assert.ErrorIs(t, err, election.ErrNoLeader)
	assert.ErrorContains(t, err, "asked to resign")
}

// A worker runs an election, and lets the test decide when and how each term's function returns.
type worker struct {
	terms   chan context.Context
	results chan error
	cancel  context.CancelFunc
	run     *testkit.Future[bool]
}

func startWorker(t *testing.T, c *framework.Client, path string) *worker {
	ctx, cancel := context.WithCancel(testkit.Context(t))
	w := &worker{terms: make(chan context.Context, 1), results: make(chan error), cancel: cancel}
	w.run = testkit.Go(t, func(test context.Context) (bool, error) {
		return true, election.New(c, path, "worker").Run(ctx, func(ctx context.Context) error {
			w.terms <- ctx
			select {
			case err := <-w.results:
				return err
			case <-test.Done():
				return nil
			}
		})
	})
	return w
}

func TestRunStandsAgainAfterEveryLossWhateverTheFunctionReturns(t *testing.T) {
	t.Parallel()
	c, path := testkit.Client(t), testkit.Path()
	w := startWorker(t, c, path)
	for _, result := range []error{context.Canceled, nil, errors.New("interrupted")} {
		term := testkit.Receive(t, w.terms)
		testkit.Expire(t, c)
		testkit.Receive(t, term.Done())
		assert.ErrorIs(t, context.Cause(term), lease.ErrLost)
		require.NoError(t, c.Await(t.Context()))
		names, _, _ := c.Children(t.Context(), path)
		assert.Empty(t, names, "it must not stand while the function still runs")
		w.results <- result
	}
	testkit.Receive(t, w.terms)
}

func TestRunYieldsOnNilAndEndsOnAnError(t *testing.T) {
	t.Parallel()
	c, path := testkit.Client(t), testkit.Path()
	workers := []*worker{startWorker(t, c, path)}
	testkit.Receive(t, workers[0].terms)
	workers = append(workers, startWorker(t, testkit.Client(t), path))
	for turn := range 4 {
		testkit.Children(t, c, path, 2)
		workers[turn%2].results <- nil
		testkit.Receive(t, workers[(turn+1)%2].terms)
	}
	broken := errors.New("broken")
	workers[0].results <- broken
	_, err := workers[0].run.Result()
	assert.Equal(t, broken, err)
	testkit.Receive(t, workers[1].terms)
}

func TestRunKeepsOfficeWhileItDrainsAndStillSignalsALoss(t *testing.T) {
	t.Parallel()
	c, path := testkit.Client(t), testkit.Path()
	w := startWorker(t, c, path)
	term := testkit.Receive(t, w.terms)
	rival := testkit.Go(t, election.New(testkit.Client(t), path, "rival").Campaign)
	testkit.Children(t, c, path, 2)

	w.cancel()
	testkit.Receive(t, term.Done())
	office, _ := lease.FromContext(term)
	_, err := c.Commit(t.Context(), framework.Guard(office))
	require.NoError(t, err)
	require.False(t, rival.Done())

	testkit.Expire(t, c)
	testkit.Receive(t, office.Context().Done())
	w.results <- errors.New("late")
	_, err = w.run.Result()
	assert.Equal(t, context.Canceled, err)
}

func TestALeaderCancelledInAnOutageLeavesNoNode(t *testing.T) {
	t.Parallel()
	c, relay := testkit.Relayed(t)
	path, session := testkit.Path(), c.SessionID()
	w := startWorker(t, c, path)
	testkit.Receive(t, w.terms)
	relay.Refuse(true)
	w.cancel()
	w.results <- nil
	_, err := w.run.Result()
	assert.ErrorIs(t, err, context.Canceled)
	relay.Refuse(false)
	testkit.Children(t, testkit.Client(t), path, 0)
	assert.Equal(t, session, c.SessionID())
}

func TestASessionLostOnTheWayToOfficeRunsNoFunction(t *testing.T) {
	t.Parallel()
	c, relay := testkit.Relayed(t)
	other, path := testkit.Client(t), testkit.Path()
	_, err := other.Create(t.Context(), path, nil)
	require.NoError(t, err)
	listed, _ := relay.HoldReply(zktest.Is(zktest.OpGetChildren2))
	w := startWorker(t, c, path)
	testkit.Receive(t, listed)
	relay.Refuse(true)
	testkit.Expire(t, c)
	rival, err := election.New(other, path, "rival").Campaign(testkit.Context(t))
	require.NoError(t, err)
	relay.Refuse(false)

	testkit.Children(t, other, path, 2)
	assert.Empty(t, w.terms)
	require.NoError(t, rival.Release(t.Context()))
	testkit.Receive(t, w.terms)
}

func TestRunEndsWithItsClient(t *testing.T) {
	t.Parallel()
	c := testkit.Client(t)
	err := election.New(c, testkit.Path(), "id").Run(testkit.Context(t), func(ctx context.Context) error {
		require.NoError(t, c.Close())
		<-ctx.Done()
		return ctx.Err()
	})
	assert.ErrorIs(t, err, framework.ErrClosed)
}
