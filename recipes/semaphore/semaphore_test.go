package semaphore_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/recipes/semaphore"
)

func clients(t *testing.T, n int) (all []*framework.Client) {
	for range n {
		all = append(all, testkit.Client(t))
	}
	return all
}

// settle returns once the clients have acted on what has happened so far.
func settle(t *testing.T, clients ...*framework.Client) {
	for range 4 {
		for _, c := range clients {
			require.NoError(t, c.Sync(t.Context(), "/"))
		}
	}
}

func TestImpossibleRequestsFailAtOnce(t *testing.T) {
	t.Parallel()
	ctx, c, path := testkit.Context(t), testkit.Client(t), testkit.Path()
	for _, n := range []int{-1, 0, 4} {
		_, err := semaphore.New(c, path, 3).Acquire(ctx, n)
		assert.ErrorIs(t, err, zk.ErrBadArguments)
	}
	_, err := semaphore.New(c, path, 0).Lock(ctx)
	assert.ErrorContains(t, err, "1 of 0 permits")
	_, err = semaphore.New(c, path, 1<<40).Acquire(ctx, 1<<39)
	assert.ErrorIs(t, err, framework.ErrTooLarge)

	s := semaphore.New(c, path, 3)
	two, err := s.Acquire(ctx, 2)
	require.NoError(t, err)
	assert.Zero(t, two.Token())
	_, err = s.Acquire(two.Context(), 2)
	assert.ErrorIs(t, err, lease.ErrAlreadyHeld)
	_, err = s.TryAcquire(ctx, 2)
	assert.ErrorIs(t, err, lease.ErrBusy)
	_, err = s.TryAcquire(two.Context(), 1)
	assert.NoError(t, err)
}

// The model: of those who have not left, in order of arrival, exactly the longest run whose
// permits fit within the smallest of their limits holds.
func TestExactlyThoseWhoFitHold(t *testing.T) {
	t.Parallel()
	all := clients(t, 14)
	type contender struct {
		permits, limit int
		leave          context.CancelFunc
		result         *testkit.Future[*lease.Lease]
	}
	scripts := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) [4]int {
		pick := func(from, to int) int { return rapid.IntRange(from, to).Draw(t, "") }
		return [4]int{pick(0, len(all)-1), pick(1, 3), pick(3, 5), pick(0, 1000)}
	}), 30, 30)
	for seed := range 4 {
		path, script := testkit.Path(), scripts.Example(seed)
		var line []contender
		check := func() {
			nodes := 0
			for _, c := range line {
				nodes += c.permits
			}
			testkit.Children(t, all[0], path+"/leases", nodes)
			permits, limit, holders := 0, 100, 0
			for _, c := range line {
				if permits, limit = permits+c.permits, min(limit, c.limit); permits <= limit {
					c.result.Must(t)
					holders++
				}
			}
			settle(t, all...)
			for _, c := range line[holders:] {
				require.False(t, c.result.Done(), "seed %d", seed)
			}
		}
		leave := func(i int) {
			line[i].leave()
			if l, err := line[i].result.Result(); err == nil {
				require.NoError(t, l.Release(t.Context()))
			}
			line = append(line[:i], line[i+1:]...)
			check()
		}
		for i, step := range script {
			ctx, cancel := context.WithCancel(testkit.Context(t))
			s := semaphore.New(all[step[0]], path, step[2])
			line = append(line, contender{step[1], step[2], cancel,
				testkit.Go(t, func(context.Context) (*lease.Lease, error) { return s.Acquire(ctx, step[1]) })})
			if check(); i%4 == 3 {
				leave(step[3] % len(line))
			}
		}
		for i := 0; len(line) > 0; i++ {
			leave(script[i][3] % min(len(line), 1+i%3*4))
		}
	}
}

// Those far back watch a waiter rather than the directory, and here no waiter ever leaves.
func TestOneReleaseAdmitsAsManyAsFit(t *testing.T) {
	t.Parallel()
	const limit = 20
	ctx, all, path := testkit.Context(t), clients(t, limit+4), testkit.Path()
	everything, err := semaphore.New(all[0], path, limit).Acquire(ctx, limit)
	require.NoError(t, err)
	var waiters []*testkit.Future[*lease.Lease]
	for i, c := range all {
		waiters = append(waiters, testkit.Go(t, semaphore.New(c, path, limit).Lock))
		testkit.Children(t, c, path+"/leases", limit+i+1)
	}
	require.NoError(t, everything.Release(ctx))
	for _, w := range waiters[:limit] {
		w.Must(t)
	}
	settle(t, all...)
	assert.False(t, waiters[limit].Done())
}

// A limitFunc is a shared limit that never signals a change.
type limitFunc func() int

func (f limitFunc) Limit() (int, <-chan struct{}) { return f(), nil }

func TestAfterASharedLimitFallsHoldersAreNotTakenForWaiters(t *testing.T) {
	t.Parallel()
	ctx, c, other, path := testkit.Context(t), testkit.Client(t), testkit.Client(t), testkit.Path()
	var holders []*lease.Lease
	for range 12 {
		holders = append(holders, testkit.Go(t, semaphore.NewShared(c, path, limitFunc(func() int { return 12 })).Lock).Must(t))
	}
	waiter := testkit.Go(t, semaphore.NewShared(other, path, limitFunc(func() int { return 2 })).Lock)
	testkit.Children(t, other, path+"/leases", 13)
	settle(t, other)
	for _, l := range slices.Delete(holders, 4, 5) { // The fifth is the one that it would watch.
		require.NoError(t, l.Release(ctx))
	}
	waiter.Must(t)
}

// The limit is asked for between choosing a session and joining the line in it.
func TestASessionMayEndJustBeforeItsFirstAcquire(t *testing.T) {
	t.Parallel()
	c, asked := testkit.Client(t), 0
	_, err := semaphore.NewShared(c, testkit.Path(), limitFunc(func() int {
		if asked++; asked == 2 {
			session := c.SessionID()
			testkit.Expire(t, c)
			testkit.Until(t, "the session is replaced", func() bool { return c.SessionID() != session })
		}
		return 1
	})).Lock(testkit.Context(t))
	assert.NoError(t, err)
	assert.Equal(t, 3, asked)
}

func TestTheLimitHoldsUnderContention(t *testing.T) {
	t.Parallel()
	const limit = 5
	ctx, path := testkit.Context(t), testkit.Path()
	var inside atomic.Int64
	var workers sync.WaitGroup
	for i, c := range clients(t, 16) {
		for j := range 1 + i/14*9 {
			random := rand.New(rand.NewPCG(uint64(i), uint64(j)))
			workers.Go(func() {
				for range 15 {
					n := 1 + random.IntN(3)
					assert.NoError(t, lease.Do(ctx, semaphore.New(c, path, limit).Locker(n), func(ctx context.Context) error {
						assert.LessOrEqual(t, inside.Add(int64(n)), int64(limit))
						defer inside.Add(-int64(n))
						return c.Sync(ctx, "/")
					}))
				}
			})
		}
	}
	workers.Wait()
}

// This plays Curator's part: its first waiter holds the gate, and waits for the count of all permits to fall.
func TestWaitersQueueAtTheGateBehindCurators(t *testing.T) {
	t.Parallel()
	ctx, c, java, path := testkit.Context(t), testkit.Client(t), testkit.Client(t), testkit.Path()
	s := semaphore.New(c, path, 1)
	held, err := s.Lock(ctx)
	require.NoError(t, err)
	var theirs []string
	for _, name := range []string{"/locks/_c_01234567-89ab-4def-8123-456789abcdef-lock-", "/leases/_c_01234567-89ab-4def-8123-456789abcdef-lease-"} {
		node, err := java.Create(ctx, path+name, nil, framework.Parents(), framework.Ephemeral(), framework.Sequential())
		require.NoError(t, err)
		theirs = append(theirs, node)
	}
	waiter := testkit.Go(t, s.Lock)
	testkit.Children(t, java, path+"/locks", 2)
	all, err := s.Participants(ctx)
	require.NoError(t, err)
	require.Len(t, all, 3)
	assert.Equal(t, []int{1, 1, 0}, []int{all[0].Permits, all[1].Permits, all[2].Permits})

	require.NoError(t, held.Release(ctx))
	testkit.Children(t, java, path+"/leases", 1)
	require.NoError(t, java.Delete(ctx, theirs[0]))
	testkit.Children(t, java, path+"/leases", 2)
	_, err = mutex.New(java, path+"/locks").Lock(ctx)
	require.NoError(t, err, "the gate is left as soon as the permits are made")
	require.False(t, waiter.Done())
	require.NoError(t, java.Delete(ctx, theirs[1]))
	waiter.Must(t)
}
