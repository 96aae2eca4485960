package framework_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/zktest"
)

func TestABlipKeepsTheSessionAndItsHealth(t *testing.T) {
	t.Parallel()
	c, relay := testkit.Relayed(t)
	expect, session := states(t, c), c.SessionID()
	relay.Refuse(true)
	expect(framework.Connected, framework.Suspended)
	assert.NoError(t, c.Healthy())
	relay.Refuse(false)
	expect(framework.Reconnected)
	assert.Equal(t, session, c.SessionID())
	require.NoError(t, c.Close())
	expect(framework.Closed)
}

func TestLossNeedsNoServerToAnnounceIt(t *testing.T) {
	t.Parallel()
	c, relay := testkit.Relayed(t, framework.WithSessionTimeout(3*time.Second))
	expect, session := states(t, c), c.SessionID()
	relay.Silence(zktest.Both)
	expect(framework.Connected, framework.Suspended, framework.Lost)
	assert.Error(t, c.Healthy())
	relay.Heal()
	expect(framework.Reconnected)
	assert.NotEqual(t, session, c.SessionID())
	assert.NoError(t, c.Healthy())
}

func TestASlowSubscriberBlocksNobodyAndMissesNoLoss(t *testing.T) {
	t.Parallel()
	c, relay := testkit.Relayed(t)
	slow, expect := c.States(testkit.Context(t)), states(t, c)
	relay.Refuse(true) // Or the client could be back before the expiry takes effect.
	testkit.Expire(t, c)
	relay.Refuse(false)
	expect(framework.Connected, framework.Suspended, framework.Lost, framework.Reconnected)
	for range 33 {
		relay.Reset()
		expect(framework.Suspended, framework.Reconnected)
	}
	require.NoError(t, c.Close())
	assert.Equal(t, []framework.State{framework.Lost, framework.Closed}, slices.Collect(slow))
}

func TestARequestNeverSlipsIntoALaterSession(t *testing.T) {
	t.Parallel()
	c, relay := testkit.Relayed(t)
	path := testkit.Path()
	held, _ := relay.HoldRequest(zktest.Is(zktest.OpCreate))
	call := testkit.Go(t, func(ctx context.Context) (string, error) { return c.Create(ctx, path, nil, framework.Ephemeral()) })
	testkit.Receive(t, held)
	relay.Refuse(true)
	testkit.Expire(t, c)
	relay.Refuse(false)

	_, err := call.Result()
	assert.ErrorIs(t, err, framework.ErrSessionLost)
	assert.ErrorIs(t, err, zk.ErrSessionExpired)
	assert.False(t, exists(t, c, path), "the next session works, and has not made the node")
}
