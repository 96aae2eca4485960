package zkmodel_test

import (
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/zkmodel"
)

func TestASilentSessionExpiresAtTheNextTickAfterItsTimeout(t *testing.T) {
	for _, servers := range []int{1, 3, 5} {
		w := newWorld(t, servers)
		c := w.open(servers-1, 5*time.Second)
		c.must(create("/mine", zk.FlagEphemeral))

		w.until(func() bool { return !c.alive() })
		assert.Equal(t, 3*tick, w.Elapsed().Truncate(moment))
		assert.True(t, c.hungUp)
		last := w.history[len(w.history)-1]
		assert.Equal(t, zkmodel.SessionExpiry, last.Kind)
		require.Len(t, last.Changes, 1)
		assert.Equal(t, c.greeting.SessionID, last.Changes[0].Owner)
		assert.False(t, w.exists("/mine"))
		w.Advance(moment)
		assert.Equal(t, &zkmodel.Greeting{}, c.resume(0).greeting)
	}
}

func TestAnIsolatedFollowerAnswersReadsAfterTheSessionHasExpired(t *testing.T) {
	const timeout = 4 * time.Second
	w := newWorld(t, 3)
	c := w.open(followerA, timeout)
	c.must(create("/mine", zk.FlagEphemeral))
	c.keepSending(exists("/mine"))
	w.Advance(time.Minute)

	w.Cut(followerA, firstLeader)
	expired := w.until(func() bool { return !w.exists("/mine") })
	assert.Greater(t, expired, timeout-tick/2)
	assert.LessOrEqual(t, expired, timeout+tick)
	c.must(exists("/mine"))

	told := expired + moment + w.until(func() bool { return c.hungUp })
	assert.Greater(t, told, syncTimeout-tick/2)
	assert.LessOrEqual(t, told, syncTimeout)
	assert.False(t, w.Serving(followerA))

	w.Heal()
	w.until(func() bool { return w.InQuorum(followerA) })
	assert.Equal(t, zkmodel.NoNode, w.open(followerA, timeout).try(exists("/mine")).Code)
}

func TestADeposedLeaderAnswersSyncButCommitsNothing(t *testing.T) {
	const timeout = 6 * time.Second
	w := newWorld(t, 3)
	c := w.open(firstLeader, timeout)
	writer := w.open(firstLeader, timeout)
	created := c.must(create("/mine", zk.FlagEphemeral))
	c.keepSending(syncRoot())

	w.Break(followerA, firstLeader)
	w.Break(followerB, firstLeader)
	began := w.Elapsed()
	assert.Nil(t, writer.try(create("/lost", 0)))
	w.until(func() bool { return !w.exists("/mine") })
	assert.Greater(t, w.Elapsed()-began, timeout, "a new leader gives every session a whole timeout")
	leader, _ := w.Leader()
	assert.Equal(t, followerB, leader)
	assert.Equal(t, created.Zxid>>32+1, w.LastZxid()>>32)
	c.must(syncRoot())
	c.must(exists("/mine"))

	w.until(func() bool { return c.hungUp })
	assert.Greater(t, w.Elapsed()-began, syncTimeout-tick/2)
	assert.LessOrEqual(t, w.Elapsed()-began, syncTimeout+tick)

	w.Heal()
	w.until(func() bool { return w.InQuorum(firstLeader) })
	assert.Equal(t, zkmodel.NoNode, w.open(firstLeader, timeout).try(exists("/lost")).Code)
}

func TestAFollowerReportsSessionsOnlyWhenPinged(t *testing.T) {
	const timeout = 4 * time.Second
	w := newWorld(t, 3)
	c := w.open(followerA, timeout)

	// The leader receives and commits the client's writes, but its pings do not get through.
	w.Stall(firstLeader, followerA)
	c.keepSending(create("/n", zk.FlagSequence))
	took := w.until(func() bool { return !c.alive() })
	assert.LessOrEqual(t, took, timeout+tick)
	assert.Greater(t, len(w.Children("/")), 20)
}

func TestReadsWaitBehindTheirOwnSessionsWritesOnly(t *testing.T) {
	for _, ahead := range []*zkmodel.Request{create("/a", 0), syncRoot()} {
		w := newWorld(t, 3)
		c := w.open(followerA, time.Minute)
		other := w.open(followerA, time.Minute)
		w.Stall(firstLeader, followerA)
		w.open(followerB, time.Minute).must(create("/b", 0))

		c.Send(ahead)
		assert.Nil(t, c.try(exists("/b")))
		assert.Equal(t, zkmodel.NoNode, other.try(exists("/b")).Code)

		w.Unstall(firstLeader, followerA)
		w.Advance(moment)
		require.Len(t, c.replies, 2)
		assert.Same(t, ahead, c.replies[0].Request)
		assert.Equal(t, zkmodel.OK, c.replies[1].Code)
	}
}

func TestAServerRefusesAClientThatHasSeenMore(t *testing.T) {
	w := newWorld(t, 3)
	w.Stall(firstLeader, followerA)
	seen := w.open(followerB, time.Minute).must(create("/a", 0)).Zxid

	refused := w.dial(followerA, zkmodel.Handshake{LastZxid: seen})
	assert.True(t, refused.hungUp)
	assert.Nil(t, refused.greeting)
	assert.NotNil(t, w.dial(followerB, zkmodel.Handshake{LastZxid: seen}).greeting)
}

func TestAStuckWriteIsAppliedOnlyIfAHandshakeFollowsIt(t *testing.T) {
	for _, comesBack := range []bool{false, true} {
		w := newWorld(t, 3)
		first := w.open(followerA, time.Minute)
		w.Stall(followerA, firstLeader)
		first.Send(create("/stuck", 0))

		second := first.resume(followerB)
		second.must(&zkmodel.Request{Op: zkmodel.OpMulti})
		require.Equal(t, zkmodel.NoNode, second.try(exists("/stuck")).Code)
		if comesBack {
			first.resume(followerA)
		}
		w.Unstall(followerA, firstLeader)
		w.Advance(moment)

		assert.Equal(t, comesBack, w.exists("/stuck"))
		assert.True(t, first.hungUp)
		assert.Empty(t, first.replies)
		if !comesBack {
			assert.Equal(t, zkmodel.SessionMoved, w.history[len(w.history)-1].Code)
		}
	}
}

func TestANewLeaderCommitsTheProposalsInItsLog(t *testing.T) {
	w := newWorld(t, 3)
	c := w.open(firstLeader, time.Minute)
	w.Stall(followerA, firstLeader)
	w.Cut(followerB, firstLeader)
	require.Nil(t, c.try(create("/logged", 0)))
	require.False(t, w.exists("/logged"))

	w.Stop(firstLeader)
	w.until(func() bool { return w.InQuorum(followerB) })
	leader, _ := w.Leader()
	assert.Equal(t, followerA, leader, "the longer log wins")
	c.resume(followerB).must(exists("/logged"))
}

func TestAMinorityDoesNotServe(t *testing.T) {
	w := newWorld(t, 3)
	c := w.open(firstLeader, 4*time.Second)
	w.Stop(followerA)
	w.Stop(followerB)
	assert.LessOrEqual(t, w.until(func() bool { return c.hungUp }), tick)
	w.Advance(time.Minute)
	_, led := w.Leader()
	assert.False(t, led)
	assert.False(t, w.Expire(c.greeting.SessionID))

	w.Restart(followerA)
	w.until(func() bool { return w.Serving(followerA) })
	assert.Equal(t, c.greeting, c.resume(followerA).greeting, "no time passes for sessions without a leader")
	assert.True(t, w.Expire(c.greeting.SessionID))
	w.Advance(moment)
	assert.False(t, c.alive())
}

func TestRequestsSentBeforeTheGreetingAreAnsweredAfterIt(t *testing.T) {
	w := newWorld(t, 3)
	c := &client{world: w}
	c.Conn = w.Connect(followerA, zkmodel.Handshake{}, c)
	c.Send(create("/a", zk.FlagEphemeral))
	assert.Equal(t, c.must(exists("/a")).Stat.EphemeralOwner, c.greeting.SessionID)
}

func TestTheReaperDeletesUsedContainersAndOldTTLNodes(t *testing.T) {
	w := newWorld(t, 3)
	c := w.open(followerA, time.Minute)
	for _, path := range []string{"/unused", "/used", "/full"} {
		c.must(&zkmodel.Request{Op: zkmodel.OpCreateContainer, Path: path, Flags: zk.FlagContainer, ACL: openACL})
	}
	c.must(&zkmodel.Request{Op: zkmodel.OpCreateTTL, Path: "/ttl", Flags: zk.FlagTTL, TTL: 90 * time.Second, ACL: openACL})
	c.must(create("/flagged", zk.FlagContainer))
	for _, path := range []string{"/used/child", "/flagged/child"} {
		c.must(create(path, 0))
		c.must(remove(path))
	}
	c.must(create("/full/child", 0))

	w.Advance(time.Minute)
	assert.Equal(t, []string{"flagged", "full", "ttl", "unused", "zookeeper"}, w.Children("/"))
	w.Advance(time.Minute)
	assert.Equal(t, []string{"flagged", "full", "unused", "zookeeper"}, w.Children("/"))
}

func TestTheReaperMayDeleteANodeThatWasJustMadeAgain(t *testing.T) {
	w := newWorld(t, 3)
	c := w.open(firstLeader, time.Minute)
	c.keepSending(syncRoot())
	c.must(&zkmodel.Request{Op: zkmodel.OpCreateContainer, Path: "/dir", Flags: zk.FlagContainer, ACL: openACL})
	c.must(create("/dir/child", 0))
	c.must(remove("/dir/child"))

	w.Advance(time.Minute - latency - w.Elapsed())
	c.Send(remove("/dir"))
	c.must(create("/dir", zk.FlagPersistent))
	assert.False(t, w.exists("/dir"))
	assert.Equal(t, zkmodel.Reaped, w.history[len(w.history)-1].Kind)
}
