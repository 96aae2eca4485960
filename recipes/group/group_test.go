package group_test

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/cache"
	"github.com/docent-go/docent/recipes/group"
	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func join(t *testing.T, c *framework.Client, path, id, payload string) *group.Member {
	t.Helper()
	m, err := group.Join(testkit.Context(t), c, path, id, []byte(payload))
	require.NoError(t, err)
	t.Cleanup(func() { _ = m.Close() })
	return m
}

// watch returns an onlooker's view, and a function that describes its next change.
func watch(t *testing.T, path string) (*group.Group, func() string) {
	g, err := group.Watch(testkit.Context(t), testkit.Client(t), path)
	require.NoError(t, err)
	t.Cleanup(func() { _ = g.Close() })
	next, stop := iter.Pull2(g.Changes(testkit.Context(t)))
	t.Cleanup(stop)
	return g, func() string {
		t.Helper()
		change, err, _ := next()
		require.NoError(t, err)
		return strings.TrimSpace(fmt.Sprintf("%v %s %s", change.Type, change.ID, change.Payload))
	}
}

func TestMembersJoinUpdateAndLeave(t *testing.T) {
	t.Parallel()
	ctx, c, path := testkit.Context(t), testkit.Client(t), testkit.Path()
	onlooker, next := watch(t, path+"/")
	require.Equal(t, "loaded", next())

	a := join(t, c, path, "a", "1")
	require.Equal(t, "joined a 1", next())
	b := join(t, testkit.Client(t), path+"/", " b ", "2")
	require.Equal(t, "b", b.ID())
	require.Equal(t, map[string][]byte{"a": []byte("1"), "b": []byte("2")}, b.Members())
	require.Equal(t, "joined b 2", next())

	require.NoError(t, a.SetPayload(ctx, []byte("3")))
	require.Equal(t, "3", string(a.Members()["a"]))
	require.Equal(t, "updated a 3", next())
	require.NoError(t, a.Close())
	require.Equal(t, "left a 3", next())
	require.Equal(t, map[string][]byte{"b": []byte("2")}, onlooker.Members())

	var last error
	for _, last = range a.Changes(ctx) {
	}
	require.ErrorIs(t, last, cache.ErrClosed)
}

func TestMemberReturnsAfterAnExpiry(t *testing.T) {
	t.Parallel()
	ctx, path := testkit.Context(t), testkit.Path()
	c, relay := testkit.Relayed(t)
	a, b := join(t, c, path, "a", "1"), join(t, testkit.Client(t), path, "b", "2")
	require.NoError(t, a.SetPayload(ctx, []byte("3")))
	_, next := watch(t, path)
	require.Equal(t, []string{"joined a 3", "joined b 2", "loaded"}, []string{next(), next(), next()})

	relay.Refuse(true)
	testkit.Expire(t, c)
	require.Equal(t, "left a 3", next())
	testkit.Until(t, "the member doubts its place", func() bool { return a.Err() != nil })
	require.NoError(t, b.Close())
	require.Equal(t, "left b 2", next())

	relay.Heal()
	require.Equal(t, "joined a 3", next())
	require.NoError(t, a.Sync(ctx))
	require.Equal(t, map[string][]byte{"a": []byte("3")}, a.Members())
	testkit.Until(t, "the member is sure again", func() bool { return a.Err() == nil })
}

func TestEachReplyOfAJoinMayBeLost(t *testing.T) {
	t.Parallel()
	c, relay := testkit.Relayed(t)
	for step := range 8 {
		path, n := testkit.Path(), 0
		dropped := relay.DropReply(func(r zktest.Request) bool {
			if strings.HasPrefix(r.Path, path) {
				n++
			}
			return n > step
		})
		m := join(t, c, path, "a", "1")
		testkit.Receive(t, dropped)
		require.Equal(t, map[string][]byte{"a": []byte("1")}, m.Members())
	}
}

func TestSuccessorWaitsForItsID(t *testing.T) {
	t.Parallel()
	path, old := testkit.Path(), testkit.Client(t)
	join(t, old, path, "a", "old")
	c, relay := testkit.Relayed(t)
	held, release := relay.HoldReply(func(r zktest.Request) bool { return r.Path == path+"/a" })
	joining := testkit.Go(t, func(ctx context.Context) (*group.Member, error) {
		return group.Join(ctx, c, path, "a", []byte("new"))
	})
	testkit.Receive(t, held)
	release()
	require.NoError(t, old.Close())
	m := joining.Must(t)
	defer m.Close()
	require.Equal(t, map[string][]byte{"a": []byte("new")}, m.Members())
}

func TestFailedJoinLeavesNoMember(t *testing.T) {
	t.Parallel()
	ctx, c, path := testkit.Context(t), testkit.Client(t), testkit.Path()
	for id, want := range map[string]string{" ": "is empty", "a/b": "has a slash", "..": "not allowed"} {
		_, err := group.Join(ctx, c, path, id, nil)
		require.ErrorContains(t, err, want)
	}
	_, err := c.Create(ctx, path, nil, framework.NodeACL(zk.WorldACL(zk.PermAll&^zk.PermRead)...))
	require.NoError(t, err)
	_, err = group.Join(ctx, c, path, "a", nil)
	require.ErrorIs(t, err, zk.ErrNoAuth)
	exists, _, err := c.Exists(ctx, path+"/a")
	require.NoError(t, err)
	require.False(t, exists)
}

func TestCancelledJoinLeavesNoMember(t *testing.T) {
	t.Parallel()
	c, relay := testkit.Relayed(t, framework.WithSessionTimeout(time.Minute))
	path := testkit.Path()
	held, release := relay.HoldReply(zktest.Is(zktest.OpGetChildren2))
	ctx, cancel := context.WithCancel(testkit.Context(t))
	joining := testkit.Go(t, func(context.Context) (*group.Member, error) { return group.Join(ctx, c, path, "a", nil) })
	testkit.Receive(t, held)
	other := testkit.Client(t)
	testkit.Children(t, other, path, 1)
	cancel()
	_, err := joining.Result()
	require.ErrorIs(t, err, context.Canceled)
	release()
	testkit.Children(t, other, path, 0)
}
