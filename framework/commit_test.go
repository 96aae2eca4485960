package framework_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/counter"
	"github.com/docent-go/docent/zktest"
)

func TestATransactionMakesContainersAndTTLNodes(t *testing.T) {
	t.Parallel()
	ctx, c, dir := testkit.Context(t), testkit.Client(t), testkit.Path()
	results, err := c.Commit(ctx,
		framework.CreateOp(dir+"/brief-", nil, framework.TTL(time.Millisecond), framework.Sequential(), framework.Parents()),
		framework.CreateOp(dir+"/hour", nil, framework.TTL(time.Hour)),
		framework.CreateOp(dir+"/box", []byte("label"), framework.Container()),
		framework.CreateOp(dir+"/box/item", nil))
	require.NoError(t, err)
	assert.Equal(t, []framework.Result{
		{Path: dir + "/brief-0000000000"}, {Path: dir + "/hour"}, {Path: dir + "/box"}, {Path: dir + "/box/item"},
	}, results)
	awaitGone(t, c, results[0].Path)

	// As after Create, a plain write does not make the caller's own container stay.
	_, err = c.Commit(ctx, framework.SetOp(dir+"/box", []byte("other")), framework.DeleteOp(dir+"/box/item"))
	require.NoError(t, err)
	awaitGone(t, c, dir+"/box")
	assert.True(t, exists(t, c, dir+"/hour"))
}

func TestARefusedTransactionLeavesNoContainerOrTTLNode(t *testing.T) {
	t.Parallel()
	ctx, c := testkit.Context(t), testkit.Client(t)
	dir := create(t, c, testkit.Path(), "")
	box := framework.CreateOp(dir+"/box", nil, framework.Container())
	hour := framework.CreateOp(dir+"/hour", nil, framework.TTL(time.Hour))
	_, err := c.Commit(ctx, box, hour, hour)
	assert.ErrorIs(t, err, zk.ErrNodeExists)
	assert.ErrorContains(t, err, "/hour")

	const longerThanServersAllow = 40 * 365 * 24 * time.Hour
	_, err = c.Commit(ctx, box, framework.CreateOp(dir+"/long", nil, framework.TTL(longerThanServersAllow)))
	assert.ErrorIs(t, err, zk.ErrBadArguments)
	_, err = c.Commit(ctx, box, framework.CreateOp(dir+"/both", nil, framework.Container(), framework.TTL(time.Hour)))
	assert.ErrorContains(t, err, "Container cannot go with TTL")
	testkit.Children(t, c, dir, 0)
}

func TestARecipesValueStaysInAContainerMadeBesideAnOrdinaryNode(t *testing.T) {
	t.Parallel()
	ctx, c := testkit.Context(t), testkit.Client(t)
	for _, containerFirst := range []bool{true, false} {
		dir := create(t, c, testkit.Path(), "")
		ops := []framework.Op{framework.CreateOp(dir+"/box", nil, framework.Container()), framework.CreateOp(dir+"/plain", nil)}
		if !containerFirst {
			slices.Reverse(ops)
		}
		testkit.Must(c.Commit(ctx, ops...))(t)
		testkit.Must(counter.NewInt64(c, dir+"/box").Add(ctx, 1))(t)

		// Each round of the reaper lists the empty containers anew, so after two it has passed the box.
		require.NoError(t, c.Delete(ctx, create(t, c, dir+"/box/item", "")))
		for range 2 {
			awaitGone(t, c, create(t, c, dir+"/witness", "", framework.TTL(time.Millisecond)))
		}
		assert.True(t, exists(t, c, dir+"/box"), "container first: %v", containerFirst)
	}
}

func TestATransactionNamesTTLNodesIfTheServerLacksThem(t *testing.T) {
	t.Parallel()
	ctx, c := testkit.Context(t), testkit.Connect(t, zktest.Start(t, zktest.WithOwnServer()).Addr())
	box := framework.CreateOp("/box", nil, framework.Container())
	_, err := c.Commit(ctx, box, framework.CreateOp("/hour", nil, framework.TTL(time.Hour)))
	assert.ErrorIs(t, err, errors.ErrUnsupported)
	assert.ErrorContains(t, err, "extendedTypesEnabled")

	_, err = c.Commit(ctx, box, framework.CheckOp("/box"))
	assert.NoError(t, err)
}
