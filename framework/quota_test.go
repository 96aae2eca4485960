package framework_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/zktest"
)

func TestAHardQuotaRefusesWritesAndLocksAndKeepsTheConnection(t *testing.T) {
	t.Parallel()
	server := zktest.Start(t, zktest.WithProperty("zookeeper.enforceQuota", "true"))
	relay := zktest.NewRelay(t, server.Addr())
	ctx := testkit.Context(t)
	c := testkit.Connect(t, relay.Addr(), framework.WithSessionTimeout(time.Minute))
	create(t, c, "/team/lock", "")
	filler := create(t, c, "/team/filler", "")
	// This is what "setquota -N 3 /team" writes. The count includes /team itself.
	create(t, c, "/zookeeper/quota/team/zookeeper_limits", "count=-1,bytes=-1=;byteHardLimit=-1;countHardLimit=3")
	create(t, c, "/zookeeper/quota/team/zookeeper_stats", "count=0,bytes=0")
	attempts := relay.Attempts()

	_, err := c.Create(ctx, "/team/more", nil)
	assert.ErrorIs(t, err, framework.ErrQuota)
	assert.ErrorContains(t, err, "setquota")
	assert.NotErrorIs(t, err, framework.ErrOutcomeUnknown)
	_, err = c.Commit(ctx, framework.CheckOp("/team"), framework.CreateOp("/team/more", nil))
	assert.ErrorIs(t, err, framework.ErrQuota)
	assert.ErrorContains(t, err, "/team/more")
	for _, path := range []string{"/team/lock", "/team/lock-without-a-directory"} {
		_, err = mutex.New(c, path).Lock(ctx)
		assert.ErrorIs(t, err, framework.ErrQuota, path)
	}

	require.NoError(t, c.Delete(ctx, filler))
	held, err := mutex.New(c, "/team/lock").Lock(ctx)
	require.NoError(t, err)
	require.NoError(t, held.Release(ctx))
	assert.Equal(t, attempts, relay.Attempts())
}
