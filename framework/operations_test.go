package framework_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
)

func TestANodesLife(t *testing.T) {
	t.Parallel()
	ctx, c, path := testkit.Context(t), testkit.Client(t), testkit.Path()
	_, _, err := c.Get(ctx, path)
	assert.ErrorIs(t, err, zk.ErrNoNode)
	failure, _ := errors.AsType[*framework.Error](err)
	assert.Equal(t, &framework.Error{Op: "get", Path: path, Err: zk.ErrNoNode}, failure)

	assert.Equal(t, path, create(t, c, " "+path+"/", "one"))
	_, err = c.Create(ctx, path, nil)
	assert.ErrorIs(t, err, zk.ErrNodeExists)
	_, err = c.Set(ctx, path, []byte("two"), framework.IfVersion(5))
	assert.ErrorIs(t, err, zk.ErrBadVersion)
	stat, err := c.Set(ctx, path, []byte("two"), framework.IfVersion(0))
	require.NoError(t, err)
	assert.EqualValues(t, 1, stat.Version)
	create(t, c, path, "three", framework.OrSetData())
	data, _ := get(t, c, path)
	assert.Equal(t, "three", data)

	readOnly := zk.WorldACL(zk.PermRead | zk.PermAdmin)
	_, err = c.SetACL(ctx, path, readOnly)
	require.NoError(t, err)
	acl, _, err := c.GetACL(ctx, path)
	require.NoError(t, err)
	assert.Equal(t, readOnly, acl)
	_, err = c.Set(ctx, path, nil)
	assert.ErrorIs(t, err, zk.ErrNoAuth)

	require.NoError(t, c.Delete(ctx, path))
	assert.ErrorIs(t, c.Delete(ctx, path), zk.ErrNoNode)
	assert.NoError(t, c.Delete(ctx, path, framework.Idempotent()))
}

func TestCreateModes(t *testing.T) {
	t.Parallel()
	ctx, c, dir := testkit.Context(t), testkit.Client(t), testkit.Path()
	assert.Equal(t, dir+"/n-0000000000", create(t, c, dir+"/n-", "", framework.Sequential()))
	assert.Equal(t, dir+"/0000000001", create(t, c, dir+"/", "", framework.Sequential()))
	node := create(t, c, dir+"/n-", "", framework.Sequential(), framework.Ephemeral(), framework.Protected())
	assert.Regexp(t, `/_c_[0-9a-f-]{36}-n-0000000002$`, node)
	_, stat := get(t, c, node)
	assert.Equal(t, c.SessionID(), stat.EphemeralOwner)

	awaitGone(t, c, create(t, c, dir+"/ttl", "", framework.TTL(time.Millisecond)))
	awaitGone(t, c, create(t, c, dir+"/ttl", "", framework.TTL(time.Millisecond), framework.Sequential()))

	box := create(t, c, dir+"/box", "", framework.Container())
	_, err := c.Create(ctx, box+"/a/b/leaf", nil, framework.Parents())
	require.NoError(t, err)
	require.NoError(t, c.Delete(ctx, box+"/a/b/leaf"))
	awaitGone(t, c, box)
}

func TestNilDataIsSentAsEmpty(t *testing.T) {
	t.Parallel()
	ctx, c, path := testkit.Context(t), testkit.Client(t), testkit.Path()
	_, err := c.Create(ctx, path, nil)
	require.NoError(t, err)
	data, _, err := c.Get(ctx, path)
	require.NoError(t, err)
	assert.Equal(t, []byte{}, data, "Java readers crash on null")
}

func TestMistakesAreRefusedWithoutDroppingTheConnection(t *testing.T) {
	t.Parallel()
	c, relay := testkit.Relayed(t, framework.WithSessionTimeout(time.Minute))
	ctx, path, attempts := testkit.Context(t), create(t, c, testkit.Path(), ""), relay.Attempts()
	relay.Record()
	for _, bad := range []string{"", "relative", "/a//b", "/a/../b", "/a\x00", "/\U0001F600", "/\uE000", "/\xff"} {
		_, err := c.Create(ctx, bad, nil)
		assert.ErrorIs(t, err, zk.ErrInvalidPath, "%q", bad)
		_, err = c.Commit(ctx, framework.CheckOp("/"), framework.DeleteOp(bad))
		assert.ErrorIs(t, err, zk.ErrInvalidPath, "%q", bad)
	}
	_, err := c.Create(ctx, path, nil, framework.Container(), framework.Ephemeral())
	assert.ErrorContains(t, err, "Container cannot go with Ephemeral")
	_, err = c.Set(ctx, path, nil, framework.Recursive())
	assert.ErrorContains(t, err, "Recursive does not apply")
	half := framework.SetOp(path, make([]byte, 600_000))
	_, err = c.Commit(ctx, half, half)
	assert.ErrorIs(t, err, framework.ErrTooLarge)

	// The header, then the path, the data and the version.
	fits := 1<<20 - 1 - 8 - (4 + len(path)) - 4 - 4
	_, err = c.Set(ctx, path, make([]byte, fits+1))
	assert.ErrorIs(t, err, framework.ErrTooLarge)
	assert.Empty(t, relay.Traffic().Requests())
	_, err = c.Set(ctx, path, make([]byte, fits))
	require.NoError(t, err)
	data, _ := get(t, c, path)
	assert.Len(t, data, fits)
	assert.Equal(t, attempts, relay.Attempts())
}

func TestNamespacesNestAndMakeTheirRoot(t *testing.T) {
	t.Parallel()
	ctx, plain, root := testkit.Context(t), testkit.Client(t), testkit.Path()
	c, err := testkit.Connect(t, testkit.Server(t).Addr()+root).Namespace("/team/")
	require.NoError(t, err)
	names, _, err := c.Children(ctx, "/")
	require.NoError(t, err)
	assert.Empty(t, names)
	results, err := c.Commit(ctx, framework.CreateOp("/job-", nil, framework.Sequential()))
	require.NoError(t, err)
	assert.Equal(t, "/job-0000000000", results[0].Path)
	assert.True(t, exists(t, plain, root+"/team/job-0000000000"))
	_, err = c.Namespace("/../other")
	assert.ErrorIs(t, err, zk.ErrInvalidPath)
}

func TestCommitIsAtomicAndNamesTheRefusal(t *testing.T) {
	t.Parallel()
	ctx, c := testkit.Context(t), testkit.Client(t)
	dir := create(t, c, testkit.Path(), "old")
	ops := []framework.Op{framework.SetOp(dir, []byte("new")), framework.CreateOp(dir+"/a/b", nil, framework.Parents())}
	_, err := c.Commit(ctx, append(ops, framework.DeleteOp(dir+"/missing"), framework.CheckOp(dir))...)
	assert.ErrorIs(t, err, zk.ErrNoNode)
	assert.ErrorContains(t, err, dir+"/missing")
	data, _ := get(t, c, dir)
	assert.Equal(t, "old", data)

	results, err := c.Commit(ctx, ops...)
	require.NoError(t, err)
	assert.EqualValues(t, 1, results[0].Stat.Version)
	assert.Equal(t, dir+"/a/b", results[1].Path)
}

func TestRecursiveDeletesMayRace(t *testing.T) {
	t.Parallel()
	ctx, c, dir := testkit.Context(t), testkit.Client(t), testkit.Path()
	for i := range 60 {
		create(t, c, fmt.Sprintf("%s/%d/%d/leaf", dir, i%6, i), "")
	}
	assert.ErrorIs(t, c.Delete(ctx, dir), zk.ErrNotEmpty)
	var deleters sync.WaitGroup
	for _, c := range []*framework.Client{c, testkit.Client(t)} {
		deleters.Go(func() { assert.NoError(t, c.Delete(ctx, dir, framework.Recursive())) })
	}
	deleters.Wait()
	assert.False(t, exists(t, c, dir))
}

func TestConcurrentCallsGetTheirOwnReplies(t *testing.T) {
	t.Parallel()
	ctx, c := testkit.Context(t), testkit.Client(t)
	dir := create(t, c, testkit.Path(), "")
	var callers sync.WaitGroup
	for i := range 1500 {
		callers.Go(func() {
			path := fmt.Sprint(dir, "/", i)
			// Calls abandoned at any stage must not disturb the others.
			hasty, cancel := context.WithTimeout(ctx, time.Duration(i)*10*time.Microsecond)
			defer cancel()
			_ = c.Sync(hasty, path)
			_, err := c.Create(ctx, path, []byte(path))
			assert.NoError(t, err)
			data, _, err := c.Get(ctx, path)
			assert.NoError(t, err)
			assert.Equal(t, path, string(data))
		})
	}
	callers.Wait()
}

// It counts goroutines, so it does not run in parallel.
func TestCancelledCallsLeaveNoGoroutine(t *testing.T) {
	c := testkit.Client(t)
	before := runtime.NumGoroutine()
	for i := range 2000 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i%100)*time.Microsecond)
		_ = c.Sync(ctx, "/")
		cancel()
	}
	require.NoError(t, c.Sync(t.Context(), "/"))
	testkit.Until(t, "the calls have returned", func() bool { return runtime.NumGoroutine() <= before })
}

func TestACompressedViewStoresGzip(t *testing.T) {
	t.Parallel()
	ctx, plain, dir := testkit.Context(t), testkit.Client(t), testkit.Path()
	c, text := plain.Compressed(), strings.Repeat("squeeze ", 1<<18)
	path := create(t, c, dir+"/big", text)
	stored, _ := get(t, plain, path)
	assert.Equal(t, "\x1f\x8b", stored[:2])
	data, _ := get(t, c, path)
	assert.Equal(t, text, data)

	_, err := c.Commit(ctx, framework.SetOp(path, []byte("small")))
	require.NoError(t, err)
	for node, err := range c.Watch(ctx, path) {
		require.NoError(t, err)
		assert.Equal(t, "small", string(node.Data))
		break
	}
	data, _ = get(t, c, dir)
	assert.Empty(t, data, "a parent has no data")
	_, _, err = c.Get(ctx, create(t, plain, dir+"/plain", "not compressed at all"))
	assert.ErrorContains(t, err, "not gzip")
	_, err = c.Set(ctx, path, bytes.Repeat([]byte{0}, 64<<20+1))
	assert.ErrorIs(t, err, framework.ErrTooLarge)
}
