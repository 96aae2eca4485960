package framework_test

import (
	"io"
	"log"
	"regexp"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/zktest"
)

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
