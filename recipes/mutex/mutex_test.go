package mutex_test

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/zktest"
)

func lock(t *testing.T, m *mutex.Mutex) *lease.Lease {
	t.Helper()
	return testkit.Go(t, m.Lock).Must(t)
}

func TestTryLockTellsBusyFromUnreachable(t *testing.T) {
	t.Parallel()
	c, relay := testkit.Relayed(t)
	ctx, other, path := testkit.Context(t), testkit.Client(t), testkit.Path()
	held, err := mutex.New(other, path).TryLock(ctx)
	require.NoError(t, err)
	for _, c := range []*framework.Client{other, c} {
		_, err = mutex.New(c, path).TryLock(ctx)
		assert.ErrorIs(t, err, lease.ErrBusy)
		names, _, err := c.Children(ctx, path)
		require.NoError(t, err)
		assert.Len(t, names, 1)
	}

	relay.Refuse(true)
	_, err = mutex.New(c, path).TryLock(ctx)
	assert.ErrorIs(t, err, lease.ErrUnavailable)
	assert.NotErrorIs(t, err, lease.ErrBusy)
	assert.NoError(t, ctx.Err())

	relay.Refuse(false)
	require.NoError(t, held.Release(ctx))
	require.NoError(t, c.Await(ctx))
	relay.DropReply(zktest.Is(zktest.OpCreate))
	_, err = mutex.New(c, path).TryLock(ctx)
	assert.NoError(t, err, "a blip is no reason to fail")
}

func TestABadArgumentFailsTheFirstCall(t *testing.T) {
	t.Parallel()
	ctx, c := testkit.Context(t), testkit.Client(t)
	for _, path := range []string{"", "locks/a", "/a//b", "/a "} {
		_, err := mutex.New(c, path).Lock(ctx)
		assert.ErrorIs(t, err, zk.ErrInvalidPath, "%q", path)
		_, err = mutex.New(c, path).Participants(ctx)
		assert.ErrorIs(t, err, zk.ErrInvalidPath, "%q", path)
	}
	_, err := mutex.New(c, testkit.Path(), mutex.WithData(make([]byte, 1<<20))).Lock(ctx)
	assert.ErrorIs(t, err, framework.ErrTooLarge)
	_, err = mutex.New(nil, "/a").Lock(ctx)
	assert.ErrorContains(t, err, "nil")
}

func TestParticipantsAreInOrderWithTheirData(t *testing.T) {
	t.Parallel()
	ctx, c, path := testkit.Context(t), testkit.Client(t), testkit.Path()
	m := mutex.New(c, path)
	all, err := m.Participants(ctx)
	require.NoError(t, err)
	assert.Empty(t, all)

	held := lock(t, m)
	testkit.Go(t, mutex.New(c, path, mutex.WithData([]byte("second"))).Lock)
	testkit.Children(t, c, path, 2)
	all, err = m.Participants(ctx)
	require.NoError(t, err)
	require.Len(t, all, 2)
	assert.Contains(t, string(all[0].Data), fmt.Sprint("pid=", os.Getpid()))
	assert.Equal(t, held.Token(), all[0].Token)
	assert.Equal(t, "second", string(all[1].Data))
	assert.Equal(t, []bool{true, false}, []bool{all[0].Holding, all[1].Holding})
}

func TestRevocationIsASignalAndNotALoss(t *testing.T) {
	t.Parallel()
	ctx, path := testkit.Context(t), testkit.Path()
	rival := mutex.New(testkit.Client(t), path)
	require.NoError(t, rival.Revoke(ctx), "there is nobody to ask")
	c := testkit.Client(t)
	held := lock(t, mutex.New(c, path))
	waiter := testkit.Go(t, rival.Lock)
	testkit.Children(t, c, path, 2)

	require.NoError(t, rival.Revoke(ctx))
	testkit.Receive(t, held.Revoked())
	assert.NoError(t, held.Context().Err())
	assert.False(t, waiter.Done())
	require.NoError(t, held.Release(ctx))
	select {
	case <-waiter.Must(t).Revoked():
		t.Error("only the holder was asked")
	default:
	}
}

func TestReentryIsByContext(t *testing.T) {
	t.Parallel()
	ctx, c, path := testkit.Context(t), testkit.Client(t), testkit.Path()
	m := mutex.New(c, path, mutex.Reentrant())
	outer := lock(t, m)
	inner, err := m.Lock(outer.Context())
	require.NoError(t, err)
	assert.Equal(t, outer.Token(), inner.Token())
	_, err = mutex.New(c, path).Lock(inner.Context())
	assert.ErrorIs(t, err, lease.ErrAlreadyHeld)

	require.NoError(t, outer.Release(ctx))
	_, err = m.TryLock(ctx)
	assert.ErrorIs(t, err, lease.ErrBusy, "an unrelated context is another contender")
	require.NoError(t, inner.Release(ctx))
	_, err = m.TryLock(ctx)
	assert.NoError(t, err)
}

func TestTheACLCoversCreatedParents(t *testing.T) {
	t.Parallel()
	c, path, acl := testkit.Client(t), testkit.Path(), zk.WorldACL(zk.PermCreate|zk.PermRead|zk.PermDelete)
	held := lock(t, mutex.New(c, path+"/lock", mutex.WithACL(acl...)))
	for _, node := range []string{path, path + "/lock", held.Node()} {
		has, _, err := c.GetACL(t.Context(), node)
		require.NoError(t, err)
		assert.Equal(t, acl, has)
	}
	assert.NoError(t, held.Release(t.Context()), "those are all the rights that it needs")
}

func TestAGuardedWriteNeedsTheLease(t *testing.T) {
	t.Parallel()
	c, relay := testkit.Relayed(t)
	ctx, other, path := testkit.Context(t), testkit.Client(t), testkit.Path()
	m := mutex.New(c, path+"/lock")
	write := func(ctx context.Context, l *lease.Lease) ([]framework.Result, error) {
		return c.Commit(ctx, framework.Guard(l), framework.SetOp(path, nil))
	}
	held := lock(t, m)
	_, err := write(ctx, held)
	require.NoError(t, err)
	require.NoError(t, held.Release(ctx))
	_, err = write(ctx, held)
	assert.ErrorIs(t, err, lease.ErrReleased)

	// The write is on its way when the lock passes on, so only the server can stop it.
	held = lock(t, m)
	sent, pass := relay.HoldRequest(func(r zktest.Request) bool { return len(r.Ops) == 2 })
	late := testkit.Go(t, func(ctx context.Context) ([]framework.Result, error) { return write(ctx, held) })
	testkit.Receive(t, sent)
	require.NoError(t, other.Delete(ctx, held.Node()))
	pass()
	_, err = late.Result()
	assert.ErrorIs(t, err, lease.ErrLost)
	_, stat, err := other.Get(ctx, path)
	require.NoError(t, err)
	assert.EqualValues(t, 1, stat.Version)
}

// Another connection may be checking the node, so a local waiter must not start while it exists.
func TestAnExposedNodeIsGoneBeforeTheNextHolderStarts(t *testing.T) {
	t.Parallel()
	c, relay := testkit.Relayed(t)
	ctx, other, path := testkit.Context(t), testkit.Client(t), testkit.Path()
	m := mutex.New(c, path)
	held := lock(t, m)
	node := held.Node()
	waiter := testkit.Go(t, func(ctx context.Context) (stillThere bool, err error) {
		if _, err = m.Lock(ctx); err == nil {
			stillThere, _, err = other.Exists(ctx, node)
		}
		return stillThere, err
	})
	testkit.Children(t, c, path, 2)
	deleting, pass := relay.HoldRequest(zktest.Is(zktest.OpDelete))
	testkit.Go(t, func(ctx context.Context) (bool, error) { return true, held.Release(ctx) })
	testkit.Receive(t, deleting)
	for range 10 { // Time for a waiter that was let in to look.
		require.NoError(t, other.Sync(ctx, path))
	}
	pass()
	assert.False(t, waiter.Must(t))
}

func TestSeveralLocksInOppositeOrdersDoNotDeadlock(t *testing.T) {
	t.Parallel()
	root := testkit.Path()
	var workers []*testkit.Future[bool]
	for _, order := range [][2]string{{"/a", "/b"}, {"/b", "/a"}} {
		c := testkit.Client(t)
		both := lease.All(mutex.New(c, root+order[0]), mutex.New(c, root+order[1]))
		workers = append(workers, testkit.Go(t, func(ctx context.Context) (_ bool, err error) {
			for i := 0; i < 30 && err == nil; i++ {
				err = lease.Do(ctx, both, func(ctx context.Context) error {
					held, _ := lease.FromContext(ctx)
					_, err := c.Commit(ctx, framework.Guard(held))
					return err
				})
			}
			return true, err
		}))
	}
	for _, w := range workers {
		w.Must(t)
	}

	ctx, c := testkit.Context(t), testkit.Client(t)
	lock(t, mutex.New(testkit.Client(t), root+"/b"))
	_, err := lease.All(mutex.New(c, root+"/a"), mutex.New(c, root+"/b")).TryLock(ctx)
	assert.ErrorIs(t, err, lease.ErrBusy)
	testkit.Children(t, c, root+"/a", 0)
}
