package interop_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/barrier"
)

func barrierBothWays(t *testing.T, java dataPeer) {
	ctx, path := testkit.Context(t), testkit.Path()+"/gate"
	b := barrier.New(testkit.Client(t), path)
	require.NoError(t, b.Set(ctx))
	assert.Equal(t, "false", java("wait", path, 50))
	java("begin", "wait", path, testkit.Patience.Milliseconds())
	require.NoError(t, b.Remove(ctx))
	assert.Equal(t, "true", java("end"))

	java("set-barrier", path)
	brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	assert.ErrorIs(t, b.Wait(brief), context.DeadlineExceeded)
	java("remove-barrier", path)
	assert.NoError(t, b.Wait(ctx))
}

// barrierRounds alternates who comes last. Names are random, so either side gets to be the lowest.
func barrierRounds(t *testing.T, java dataPeer) {
	c := testkit.Client(t)
	for round := range 12 {
		path, javaLast := testkit.Path(), round%2 == 0
		d := barrier.NewDouble(c, path, 3)
		first := testkit.Go(t, d.Enter)
		var second *testkit.Future[*barrier.Member]
		comers := []func(){func() { java("begin", "enter", path, 3) }, func() { second = testkit.Go(t, d.Enter) }}
		if javaLast {
			comers[0], comers[1] = comers[1], comers[0]
		}
		comers[0]()
		testkit.Children(t, c, path, 2)
		require.False(t, first.Done())
		comers[1]()
		java("end")

		leave := func(entered *testkit.Future[*barrier.Member]) *testkit.Future[int] {
			member := entered.Must(t)
			return testkit.Go(t, func(ctx context.Context) (int, error) { return 0, member.Leave(ctx) })
		}
		second.Must(t)
		lowest := testkit.Children(t, c, path, 4)[0]
		left := []*testkit.Future[int]{leave(first)}
		goers := []func(){func() { java("begin", "leave", path) }, func() { left = append(left, leave(second)) }}
		if javaLast {
			goers[0], goers[1] = goers[1], goers[0]
		}
		goers[0]()
		testkit.Until(t, "a member has gone", func() bool {
			names, _, err := c.Children(t.Context(), path)
			return err == nil && len(names) <= 3
		})
		require.False(t, left[0].Done())
		names, _, err := c.Children(t.Context(), path)
		require.NoError(t, err)
		require.Contains(t, names, lowest, "Curator's members rely on the lowest going last")
		goers[1]()
		java("end")
		left[0].Must(t)
		left[1].Must(t)
		testkit.Children(t, c, path, 0)
	}
}
