package zktest_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/zktest"
)

// A cluster is an ensemble under test.
type cluster struct {
	*zktest.Ensemble
	t *testing.T
}

// settled waits until the members that can do so serve clients.
func (c cluster) settled(followers int) (*zktest.Server, []*zktest.Server) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	found, err := c.Followers(ctx)
	require.NoError(c.t, err)
	require.Len(c.t, found, followers)
	leader, err := c.Leader(ctx)
	require.NoError(c.t, err)
	return leader, found
}

// write commits a new node through member.
func (c cluster) write(member *zktest.Server) string {
	c.t.Helper()
	conn, path := connect(c.t, member.Addr()), newPath()
	defer conn.Close()
	require.NoError(c.t, create(conn, path))
	return path
}

func (c cluster) requireHas(member *zktest.Server, path string) {
	c.t.Helper()
	conn := connect(c.t, member.Addr())
	defer conn.Close()
	require.True(c.t, exists(c.t, conn, path))
}

func (c cluster) status(member *zktest.Server) string {
	c.t.Helper()
	status, err := member.Command("srvr")
	require.NoError(c.t, err)
	return status
}

func TestEnsembleReplacesALeaderThatFails(t *testing.T) {
	t.Parallel()
	c := cluster{zktest.StartEnsemble(t, zktest.WithSequence("/prepared", 7)), t}
	assert.Len(t, strings.Split(c.Addr(), ","), 3)
	for _, member := range c.Members() {
		c.requireHas(member, "/prepared")
	}

	for _, fault := range []struct{ begin, end func(*zktest.Server) error }{
		{(*zktest.Server).Kill, (*zktest.Server).Restart},
		{(*zktest.Server).Pause, (*zktest.Server).Resume},
	} {
		old, _ := c.settled(2)
		require.NoError(t, fault.begin(old))
		leader, _ := c.settled(1)
		require.NotSame(t, old, leader)
		path := c.write(leader)

		require.NoError(t, fault.end(old))
		_, followers := c.settled(2)
		require.Contains(t, followers, old)
		c.requireHas(old, path)
	}

	// Any member can expire a session that another serves.
	leader, followers := c.settled(2)
	victim := connect(t, leader.Addr())
	path, err := victim.Create(newPath(), nil, zk.FlagEphemeral, open)
	require.NoError(t, err)
	witness := connect(t, followers[0].Addr())
	require.NoError(t, followers[0].Expire(victim.SessionID()))
	assert.False(t, exists(t, witness, path))
	victim.Close()
	witness.Close()

	// Without a majority there is no leader, and a restart does not wait for one.
	require.NoError(t, errors.Join(followers[0].Stop(), followers[1].Kill(), leader.Restart()))
	brief, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err = c.Leader(brief)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.NoError(t, followers[0].Restart())
	c.settled(1)
}

func TestSilentlyIsolatedMemberIsReachedByClientsAlone(t *testing.T) {
	t.Parallel()
	c := cluster{zktest.StartEnsemble(t), t}
	require.ErrorContains(t, c.Isolate(shared, zktest.Silently), "not a member")

	for _, role := range []string{"follower", "leader"} {
		member, followers := c.settled(2)
		if role == "follower" {
			member = followers[0]
		}
		require.NoError(t, c.Isolate(member, zktest.Silently))
		leader, _ := c.settled(1)
		require.NotSame(t, member, leader)
		path := c.write(leader)
		require.Eventually(t, func() bool {
			return strings.Contains(c.status(member), "not currently serving")
		}, patience, 10*often, "the %s never noticed", role)

		c.Heal()
		c.settled(2)
		c.requireHas(member, path)
	}
}

func TestOneSidedIsolationLeavesTwoLeaders(t *testing.T) {
	t.Parallel()
	c := cluster{zktest.StartEnsemble(t, zktest.WithConfig("syncLimit=1200")), t}
	deposed, _ := c.settled(2)
	stale := connect(t, deposed.Addr())

	require.NoError(t, c.Isolate(deposed, zktest.OneSided))
	leader, _ := c.settled(1)
	path := c.write(leader)
	assert.Contains(t, c.status(deposed), "Mode: leader")
	assert.False(t, exists(t, stale, path), "the deposed leader answers from the past")

	c.Heal()
	require.Eventually(t, func() bool { return strings.Contains(c.status(deposed), "Mode: follower") }, patience, 10*often)
	c.requireHas(deposed, path)
}

func TestEachDirectionBetweenMembersStallsByItself(t *testing.T) {
	t.Parallel()
	c := cluster{zktest.StartEnsemble(t, zktest.WithConfig("syncLimit=1200")), t}
	leader, followers := c.settled(2)
	follower := followers[0]
	require.ErrorContains(t, c.Stall(shared, leader), "not a member")
	require.ErrorContains(t, c.Unstall(leader, leader), "itself")

	// A connection answers in order, so one that waits for a write cannot also look.
	atLeader, atFollower, writer := connect(t, leader.Addr()), connect(t, follower.Addr()), connect(t, follower.Addr())
	has := func(conn *zk.Conn, path string) bool {
		found, _, err := conn.Exists(path)
		assert.NoError(t, err)
		return found
	}
	arrives := func(conn *zk.Conn, path string) {
		t.Helper()
		require.Eventually(t, func() bool { return has(conn, path) }, patience, often)
	}
	staysAway := func(conn *zk.Conn, path string) {
		t.Helper()
		for until := time.Now().Add(200 * time.Millisecond); time.Now().Before(until); time.Sleep(often) {
			require.False(t, has(conn, path), path)
		}
	}
	write := func(path string) <-chan error {
		done := make(chan error, 1)
		go func() { done <- create(writer, path) }()
		return done
	}
	for _, conn := range []*zk.Conn{atLeader, atFollower, writer} {
		require.True(t, has(conn, "/"))
	}

	require.NoError(t, c.Stall(leader, follower))
	first := write("/first")
	arrives(atLeader, "/first")
	require.NoError(t, create(atLeader, "/first/child"))
	staysAway(atFollower, "/first")

	require.NoError(t, c.Stall(follower, leader))
	require.NoError(t, c.Unstall(leader, follower))
	require.NoError(t, <-first)
	arrives(atFollower, "/first/child")
	second := write("/second")
	staysAway(atLeader, "/second")

	require.NoError(t, c.Isolate(follower, zktest.Silently))
	require.NoError(t, c.Unstall(follower, leader))
	staysAway(atLeader, "/second")

	c.Heal()
	require.NoError(t, <-second)
}
