package counter_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/counter"
	"github.com/docent-go/docent/recipes/internal/faulttest"
	"github.com/docent-go/docent/zktest"
)

func TestAddAppliesOnceWhicheverStepIsLost(t *testing.T) {
	observer := testkit.Client(t)
	faulttest.EachStep(t, func(t *testing.T, c *framework.Client, root string) {
		ctx, path := testkit.Context(t), root+"/deep/counter"
		n := counter.NewInt64(c, path)
		assert.EqualValues(t, 1, ok(n.Add(ctx, 1))(t))
		assert.EqualValues(t, 3, ok(n.Add(ctx, 2))(t))
		assert.True(t, ok(n.CompareAndSet(ctx, 3, 4))(t))
		assert.EqualValues(t, 4, ok(counter.NewInt64(observer, path).Get(ctx))(t))
		testkit.Children(t, observer, path, 0)
	})
}

// The node alone cannot tell these cases apart: in both, someone has moved it on from 0.
func TestRivalWritesWhileTheOutcomeIsInDoubt(t *testing.T) {
	for _, arrived := range []bool{true, false} {
		t.Run(fmt.Sprint("arrived=", arrived), func(t *testing.T) {
			c, relay := testkit.Relayed(t)
			ctx, path := testkit.Context(t), testkit.Path()
			rival := counter.NewInt64(testkit.Client(t), path)
			require.NoError(t, rival.Set(ctx, 0))

			hold, want := relay.HoldRequest, int64(2)
			if arrived {
				hold, want = relay.HoldReply, 1
			}
			held, release := hold(faulttest.Under(path, zktest.OpMulti))
			add := testkit.Go(t, func(ctx context.Context) (int64, error) { return counter.NewInt64(c, path).Add(ctx, 1) })
			testkit.Receive(t, held)
			relay.Refuse(true)
			release()
			assert.Equal(t, 3-want, ok(rival.Add(ctx, 1))(t))
			relay.Heal()
			assert.Equal(t, want, add.Must(t))
			assert.EqualValues(t, 2, ok(rival.Get(ctx))(t))
		})
	}
}

func TestAddUnderWayIsNotRepeatedAfter(t *testing.T) {
	for _, end := range []string{"expiry", "cancel", "close"} {
		t.Run(end, func(t *testing.T) {
			c, relay := testkit.Relayed(t)
			observer, path := testkit.Client(t), testkit.Path()
			ctx, cancel := context.WithCancel(testkit.Context(t))
			defer cancel()
			n := counter.NewInt64(c, path)
			held, release := relay.HoldReply(faulttest.Under(path, zktest.OpMulti))
			add := testkit.Go(t, func(context.Context) (int64, error) { return n.Add(ctx, 1) })
			testkit.Receive(t, held)
			relay.Refuse(true)
			release()
			switch end {
			case "expiry":
				testkit.Expire(t, c)
				relay.Heal()
			case "cancel":
				cancel()
			case "close":
				defer testkit.Go(t, func(context.Context) (int, error) { return 0, c.Close() }).Must(t)
			}
			_, err := add.Result()
			assert.ErrorIs(t, err, framework.ErrOutcomeUnknown)
			relay.Heal()
			if end != "close" {
				assert.EqualValues(t, 2, ok(n.Add(testkit.Context(t), 1))(t))
				testkit.Children(t, observer, path, 0)
			}
		})
	}
}

func TestUnsentAddWaitsForANewSession(t *testing.T) {
	c, relay := testkit.Relayed(t)
	n := counter.NewInt64(c, testkit.Path())
	relay.Refuse(true)
	testkit.Expire(t, c)
	testkit.Until(t, "the client is offline", func() bool { return c.State() == framework.Suspended })

	brief, cancel := context.WithTimeout(t.Context(), faulttest.Moment)
	defer cancel()
	_, err := n.Add(brief, 100)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	assert.NotErrorIs(t, err, framework.ErrOutcomeUnknown)

	add := testkit.Go(t, func(ctx context.Context) (int64, error) { return n.Add(ctx, 1) })
	relay.Heal()
	assert.EqualValues(t, 1, add.Must(t))
}
