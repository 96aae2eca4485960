package zkfake_test

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/zktest"
	"github.com/docent-go/docent/zktest/zkfake"
)

func TestExpireWaitsForAQuorumAndRemovesEphemeralNodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := zkfake.Start(t, zkfake.WithServers(3))
		owner := connectPlain(t, e.DialTimeout, e.Addr())
		_, err := owner.Create("/mine", nil, zk.FlagEphemeral, openACL)
		require.NoError(t, err)
		session := owner.SessionID()

		leader, err := e.Leader(t.Context())
		require.NoError(t, err)
		e.Isolate(leader, zktest.Silently)
		began := time.Now()
		require.NoError(t, e.Expire(t.Context(), session))
		assert.InDelta(t, 2.2, time.Since(began).Seconds(), 0.1, "syncLimit and an election")

		leader, err = e.Leader(t.Context())
		require.NoError(t, err)
		assert.False(t, exists(t, connectPlain(t, e.DialTimeout, leader.Addr()), "/mine"))
		assert.ErrorIs(t, e.Expire(t.Context(), session), zktest.ErrNoSession)
	})
}

func TestAStalledFollowerServesThePast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := zkfake.Start(t, zkfake.WithServers(3), zkfake.WithSyncLimit(600))
		leader, err := e.Leader(t.Context())
		require.NoError(t, err)
		followers, err := e.Followers(t.Context())
		require.NoError(t, err)
		reader := connectPlain(t, e.DialTimeout, followers[0].Addr())

		e.Stall(leader, followers[0])
		_, err = connectPlain(t, e.DialTimeout, leader.Addr()).Create("/a", nil, 0, openACL)
		require.NoError(t, err)
		time.Sleep(sessionTimeout / 2)
		assert.False(t, exists(t, reader, "/a"))

		e.Unstall(leader, followers[0])
		assert.True(t, exists(t, reader, "/a"))
	})
}

func TestAnIsolatedLeaderIsReplacedAndRejoinsAsAFollower(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := zkfake.Start(t, zkfake.WithServers(5))
		first, err := e.Leader(t.Context())
		require.NoError(t, err)
		e.Isolate(first, zktest.OneSided)
		followers, err := e.Followers(t.Context())
		require.NoError(t, err)
		assert.Len(t, followers, 3)
		assert.NotContains(t, followers, first)

		e.Heal()
		followers, err = e.Followers(t.Context())
		require.NoError(t, err)
		assert.Len(t, followers, 4)
		assert.Contains(t, followers, first)
	})
}

func TestARestartKeepsDataAndSessions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := zkfake.Start(t)
		c := connectPlain(t, e.DialTimeout, e.Addr())
		_, err := c.Create("/mine", nil, zk.FlagEphemeral, openACL)
		require.NoError(t, err)

		e.Members()[0].Stop()
		_, err = e.Dial(t.Context(), "tcp", e.Addr())
		assert.ErrorContains(t, err, "refused")
		ctx, cancel := context.WithTimeout(t.Context(), 10*sessionTimeout)
		defer cancel()
		_, err = e.Leader(ctx)
		assert.ErrorIs(t, err, context.DeadlineExceeded)

		e.Members()[0].Restart()
		time.Sleep(2 * sessionTimeout)
		assert.True(t, exists(t, c, "/mine"))
	})
}

func TestTheReaperRunsAtItsInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := zkfake.Start(t, zkfake.WithReaperInterval(time.Second))
		began := time.Now()
		c := connectPlain(t, e.DialTimeout, e.Addr())
		_, err := c.CreateTTL("/brief", nil, zk.FlagTTL, openACL, 1500*time.Millisecond)
		require.NoError(t, err)
		_, _, events, err := c.GetW("/brief")
		require.NoError(t, err)
		assert.Equal(t, zk.EventNodeDeleted, (<-events).Type)
		assert.Equal(t, 2*time.Second, time.Since(began).Truncate(time.Millisecond))
	})
}

func TestOnlyAnEnsembleHasAConfiguration(t *testing.T) {
	for servers, pattern := range map[int]string{1: `^$`, 3: `^(server\.\d=.*:participant;.*:2181\n){3}version=0$`} {
		e := zkfake.Start(t, zkfake.WithServers(servers))
		config, _, err := connectPlain(t, e.DialTimeout, e.Addr()).Get("/zookeeper/config")
		require.NoError(t, err)
		assert.Regexp(t, pattern, string(config))
	}
}

func TestCloseEndsReadsWaitsAndDials(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := zkfake.Start(t, zkfake.WithServers(3))
		c := openRaw(t, e.Dial, e.Members()[0].Addr())
		e.Members()[1].Stop()
		e.Members()[2].Stop()
		time.AfterFunc(time.Microsecond, func() { assert.NoError(t, e.Close()) })

		_, err := e.Leader(t.Context())
		assert.ErrorIs(t, err, net.ErrClosed)
		assert.Nil(t, c.receive())
		_, err = e.Followers(t.Context())
		assert.ErrorIs(t, err, net.ErrClosed)
		_, err = e.Dial(t.Context(), "tcp", e.Members()[0].Addr())
		assert.Error(t, err)
	})
}

func TestMisuseIsReported(t *testing.T) {
	for _, option := range []zkfake.Option{
		zkfake.WithServers(0), zkfake.WithServers(64), zkfake.WithTick(0), zkfake.WithSyncLimit(-1),
		zkfake.WithReaperInterval(0), zkfake.WithLatency(-1, 0), zkfake.WithLatency(2, 1),
	} {
		_, err := zkfake.Run(option)
		assert.ErrorContains(t, err, "zkfake: ")
	}

	e := zkfake.Start(t)
	_, err := e.Dial(t.Context(), "tcp", "elsewhere.invalid:2181")
	assert.ErrorContains(t, err, "no server of the ensemble")
	assert.Panics(t, func() { e.Isolate(zkfake.Start(t).Members()[0], zktest.Silently) })
}
