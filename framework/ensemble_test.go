package framework_test

import (
	"context"
	"io"
	"log"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/zktest"
)

func TestAWriteStuckInAFollowerIsNotAppliedAfterItsRetry(t *testing.T) {
	t.Parallel()
	ctx, ensemble := testkit.Context(t), zktest.StartEnsemble(t, zktest.WithConfig("syncLimit=1000"))
	followers, err := ensemble.Followers(ctx)
	require.NoError(t, err)
	stuck, other := zktest.NewRelay(t, followers[0].Addr()), zktest.NewRelay(t, followers[1].Addr())
	other.Refuse(true)
	c := testkit.Connect(t, stuck.Addr()+","+other.Addr(), framework.WithSessionTimeout(time.Minute))
	bystander := testkit.Connect(t, followers[0].Addr(), framework.WithSessionTimeout(time.Minute))
	session, dir := c.SessionID(), create(t, c, "/items", "")

	require.NoError(t, ensemble.Isolate(followers[0], zktest.Silently))
	stuck.Record()
	put := testkit.Go(t, func(ctx context.Context) (string, error) {
		return c.Create(ctx, dir+"/item-", nil, framework.Sequential(), framework.Protected())
	})
	testkit.Until(t, "the follower has the write", func() bool {
		connections, err := followers[0].Command("cons")
		return err == nil && strings.Contains(connections, "queued=1")
	})
	stuck.Reset()
	testkit.Until(t, "the follower is tried again, in vain", func() bool { return stuck.Traffic().Count(zktest.OpHandshake) >= 2 })
	other.Refuse(false)
	put.Must(t)

	ensemble.Heal()
	create(t, bystander, "/behind-the-stuck-write", "")
	names, _, err := bystander.Children(ctx, dir)
	require.NoError(t, err)
	assert.Len(t, names, 1)

	other.Refuse(true)
	create(t, c, "/through-the-first-server-again", "", framework.Idempotent())
	assert.Equal(t, session, c.SessionID())
}

func TestAClientFollowsAReconfiguration(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	ensemble := zktest.StartEnsemble(t, zktest.WithConfig("reconfigEnabled=true", "skipACL=yes"))
	leader, err := ensemble.Leader(ctx)
	require.NoError(t, err)
	followers, err := ensemble.Followers(ctx)
	require.NoError(t, err)
	joiner, misleading := followers[0].Addr(), followers[1].Addr()

	admin, _, err := zk.Connect([]string{leader.Addr()}, time.Minute, zk.WithLogger(log.New(io.Discard, "", 0)))
	require.NoError(t, err)
	defer admin.Close()
	config, _, err := admin.Get("/zookeeper/config")
	require.NoError(t, err)
	member := regexp.MustCompile(`(?m)^server\.(\d)=.*;` + joiner + `$`).FindStringSubmatch(string(config))
	_, err = admin.IncrementalReconfig(nil, member[1:], -1)
	require.NoError(t, err)

	// From here the leader has a name of its own, and one member's address leads to another ZooKeeper.
	seed := zktest.NewRelay(t, leader.Addr())
	var names resolver
	names.Store("seed:2181", seed.Addr())
	names.Store(joiner, joiner)
	names.Store(misleading, testkit.Server(t).Addr())
	var journal journal
	c := testkit.Connect(t, "seed", framework.WithDialer(names.dial), framework.WithSessionTimeout(time.Minute), journal.option())
	node := create(t, c, "/mine", "", framework.Ephemeral())
	testkit.Until(t, "the stranger is found out", func() bool { return journal.has("serves another configuration") })

	const found = `msg="found a member of the ensemble" server=`
	assert.False(t, journal.has(found))
	_, err = admin.IncrementalReconfig(member[:1], nil, -1)
	require.NoError(t, err)
	testkit.Until(t, "the new member is adopted", func() bool { return journal.has(found + joiner) })

	seed.Refuse(true)
	assert.True(t, exists(t, c, node), "the session moves to the new member")
	assert.False(t, journal.has(found+misleading))

	names.Delete(joiner)
	seed.Refuse(false)
	require.NoError(t, followers[0].Kill())
	assert.True(t, exists(t, c, node), "the address that it was given still serves")
}
