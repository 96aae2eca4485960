package rwlock_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/rwlock"
	"github.com/docent-go/docent/zktest"
)

type waiter = *testkit.Future[*lease.Lease]

// A queue lines up contenders on one path, each after the last has joined.
type queue struct {
	*testing.T
	path    string
	clients []*framework.Client
}

func (q *queue) lock(c *framework.Client) *rwlock.RWLock {
	q.clients = append(q.clients, c)
	return rwlock.New(c, q.path)
}

func (q *queue) join(n int, lock func(context.Context) (*lease.Lease, error)) waiter {
	w := testkit.Go(q, lock)
	testkit.Children(q, q.clients[0], q.path, n)
	return w
}

// waiting requires that, once every client has caught up, none of waiters has been let in.
func (q *queue) waiting(waiters ...waiter) {
	q.Helper()
	for range 4 {
		for _, c := range q.clients {
			require.NoError(q, c.Sync(q.Context(), "/"))
		}
	}
	for _, w := range waiters {
		require.False(q, w.Done())
	}
}

// sharedOrNot runs test with a client for each contender, and with one for all.
func sharedOrNot(t *testing.T, test func(q *queue, next func() *rwlock.RWLock)) {
	t.Parallel()
	t.Run("a client each", func(t *testing.T) {
		q := &queue{T: t, path: testkit.Path()}
		test(q, func() *rwlock.RWLock { return q.lock(testkit.Client(t)) })
	})
	t.Run("one client", func(t *testing.T) {
		q, c := &queue{T: t, path: testkit.Path()}, testkit.Client(t)
		test(q, func() *rwlock.RWLock { return q.lock(c) })
	})
}

func TestReadersWaitOnlyForEarlierWritersAndEnterTogether(t *testing.T) {
	sharedOrNot(t, func(q *queue, next func() *rwlock.RWLock) {
		ctx := testkit.Context(q)
		first := q.join(1, next().RLock).Must(q)
		second := q.join(2, next().TryRLock).Must(q)
		assert.Zero(q, first.Token())
		_, err := next().TryLock(ctx)
		assert.ErrorIs(q, err, lease.ErrBusy)

		writer := q.join(3, next().Lock)
		_, err = next().RLocker().TryLock(ctx)
		assert.ErrorIs(q, err, lease.ErrBusy)
		a, b := q.join(4, next().RLock), q.join(5, next().RLocker().Lock)
		last := q.join(6, next().Lock)
		all, err := next().Participants(ctx)
		require.NoError(q, err)
		var holding, shared []bool
		for _, p := range all {
			holding, shared = append(holding, p.Holding), append(shared, p.Shared)
		}
		assert.Equal(q, []bool{true, true, false, false, false, false}, holding)
		assert.Equal(q, []bool{true, true, false, true, true, false}, shared)

		require.NoError(q, second.Release(ctx))
		q.waiting(writer, a, b, last)
		require.NoError(q, first.Release(ctx))
		held := writer.Must(q)
		q.waiting(a, b, last)
		require.NoError(q, held.Release(ctx))
		readers := []*lease.Lease{a.Must(q), b.Must(q)}
		for _, r := range readers {
			q.waiting(last)
			require.NoError(q, r.Release(ctx))
		}
		assert.Greater(q, last.Must(q).Token(), held.Token())
	})
}

func TestADowngradeLetsReadersInAndNoWriter(t *testing.T) {
	sharedOrNot(t, func(q *queue, next func() *rwlock.RWLock) {
		ctx, rw := testkit.Context(q), next()
		write := q.join(1, rw.Lock).Must(q)
		reader, writer := q.join(2, next().RLock), q.join(3, next().Lock)
		read, err := rw.Downgrade(write.Context(), write)
		require.NoError(q, err)
		assert.ErrorIs(q, context.Cause(write.Context()), lease.ErrReleased)
		assert.NoError(q, write.Release(ctx), "a deferred release of the write lease is harmless")
		require.NoError(q, reader.Must(q).Release(ctx))
		q.waiting(writer)
		require.NoError(q, read.Context().Err())
		_, err = rw.Downgrade(ctx, read)
		assert.ErrorContains(q, err, "not a write lease")
		require.NoError(q, read.Release(ctx))
		writer.Must(q)
	})
}

func TestADowngradeKeepsOutTheWriterRightBehindWhateverIsLost(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	c, relay := testkit.Relayed(t)
	other, otherRelay := testkit.Relayed(t)
	isDowngrade := func(r zktest.Request) bool { return len(r.Ops) > 1 }
	for _, fault := range []func(){
		func() {},
		func() { relay.DropRequest(isDowngrade) },
		func() { relay.DropReply(isDowngrade) },
		func() { otherRelay.Refuse(true) },
	} {
		q := &queue{T: t, path: testkit.Path()}
		rw := q.lock(c)
		write := q.join(1, rw.Lock).Must(t)
		writers := []waiter{q.join(2, q.lock(other).Lock), q.join(3, rw.Lock)}
		q.waiting(writers...)
		fault()
		read, err := rw.Downgrade(ctx, write)
		require.NoError(t, err)
		otherRelay.Refuse(false)
		q.waiting(writers...)
		require.NoError(t, read.Release(ctx))
		for _, w := range writers {
			require.NoError(t, w.Must(t).Release(ctx))
		}
		testkit.Children(t, c, q.path, 0)
	}
}

// The writer has listed the old node but not yet watched it, so it finds it missing.
func TestADowngradeBetweenAWritersListingAndItsWatch(t *testing.T) {
	t.Parallel()
	c, relay := testkit.Relayed(t)
	q := &queue{T: t, path: testkit.Path()}
	rw := q.lock(testkit.Client(t))
	write := q.join(1, rw.Lock).Must(t)
	watching, pass := relay.HoldRequest(func(r zktest.Request) bool { return r.Watch })
	writer := q.join(2, q.lock(c).Lock)
	testkit.Receive(t, watching)
	read, err := rw.Downgrade(t.Context(), write)
	require.NoError(t, err)
	pass()
	q.waiting(writer)
	require.NoError(t, read.Release(t.Context()))
	writer.Must(t)
}

func TestADowngradeTooLargeToSendChangesNothing(t *testing.T) {
	t.Parallel()
	ctx, c := testkit.Context(t), testkit.Client(t, framework.WithMaxRequestSize(1024))
	rw := rwlock.New(c, testkit.Path(), rwlock.WithData(make([]byte, 850)))
	write, err := rw.Lock(ctx)
	require.NoError(t, err)
	_, err = rw.Downgrade(ctx, write)
	assert.ErrorIs(t, err, framework.ErrTooLarge)
	assert.NoError(t, write.Context().Err())
	assert.NoError(t, write.Release(ctx))
}

func TestAnUpgradeIsAnErrorAndNotAHang(t *testing.T) {
	t.Parallel()
	rw := rwlock.New(testkit.Client(t), testkit.Path())
	err := lease.Do(testkit.Context(t), rw.RLocker(), func(ctx context.Context) error {
		_, err := rw.Lock(ctx)
		return err
	})
	assert.ErrorIs(t, err, lease.ErrAlreadyHeld)
}

func TestWritersAreAlwaysAlone(t *testing.T) {
	t.Parallel()
	const writer = 1000 // what one adds to inside; a reader adds 1
	ctx, path := testkit.Context(t), testkit.Path()
	var inside atomic.Int32
	turn := func(c *framework.Client, rw *rwlock.RWLock, choice int) (err error) {
		var l *lease.Lease
		if choice < 2 {
			if l, err = rw.Lock(ctx); err != nil {
				return err
			}
			assert.EqualValues(t, writer, inside.Add(writer))
			assert.NoError(t, c.Sync(ctx, "/"))
			if choice == 0 {
				inside.Add(-writer)
				return l.Release(ctx)
			}
			inside.Add(1 - writer)
			l, err = rw.Downgrade(ctx, l)
		} else if l, err = rw.RLock(ctx); err == nil {
			assert.Less(t, inside.Add(1), int32(writer))
		}
		if err != nil {
			return err
		}
		assert.NoError(t, c.Sync(ctx, "/"))
		inside.Add(-1)
		return l.Release(ctx)
	}
	var workers sync.WaitGroup
	for i, goroutines := range []int{1, 1, 2, 12} {
		c := testkit.Client(t)
		for j := range goroutines {
			random := rand.New(rand.NewPCG(uint64(i), uint64(j)))
			workers.Go(func() {
				for range 30 {
					assert.NoError(t, turn(c, rwlock.New(c, path), random.IntN(4)))
				}
			})
		}
	}
	workers.Wait()
}
