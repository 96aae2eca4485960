package framework_test

import (
	"iter"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/zktest"
)

func pull[T any](t *testing.T, seq iter.Seq2[T, error]) func() T {
	next, stop := iter.Pull2(seq)
	t.Cleanup(stop)
	return func() T {
		t.Helper()
		value, err, _ := next()
		require.NoError(t, err)
		return value
	}
}

func TestWatchesReachTheLatestStateAfterAnyOutage(t *testing.T) {
	t.Parallel()
	c, relay := testkit.Relayed(t)
	ctx, writer, path := testkit.Context(t), testkit.Client(t), testkit.Path()
	node, children := pull(t, c.Watch(ctx, path)), pull(t, c.WatchChildren(ctx, path))
	assert.Nil(t, node().Stat)
	assert.Empty(t, children())

	create(t, writer, path+"/a", "")
	assert.NotNil(t, node().Stat)
	assert.Equal(t, []string{"a"}, children())

	// A second break, while catching up from the first, loses go-zookeeper's own watches.
	relay.Refuse(true)
	create(t, writer, path, "offline", framework.OrSetData())
	relay.DropReply(zktest.Is(zktest.OpGetData))
	relay.Refuse(false)
	assert.Equal(t, "offline", string(node().Data))

	testkit.Expire(t, c)
	create(t, writer, path+"/b", "")
	assert.Equal(t, []string{"a", "b"}, children())

	require.NoError(t, writer.Delete(ctx, path, framework.Recursive()))
	assert.Nil(t, node().Stat)
	assert.Empty(t, children())
}

func TestAWatchEndsWithItsClient(t *testing.T) {
	t.Parallel()
	c := testkit.Client(t)
	var last error
	for _, last = range c.Watch(testkit.Context(t), "/") {
		require.NoError(t, c.Close())
	}
	assert.ErrorIs(t, last, framework.ErrClosed)
}
