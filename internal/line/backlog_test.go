package line_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/counter"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/recipes/queue"
	"github.com/docent-go/docent/recipes/rwlock"
	"github.com/docent-go/docent/recipes/semaphore"
	"github.com/docent-go/docent/zktest"
)

// smallBudget is that of a client from tight. A node below longPath takes about 1 kB of it.
const smallBudget = 80 << 10

func tight(t *testing.T) *framework.Client {
	return testkit.Client(t, framework.WithMaxRequestSize(smallBudget))
}

func longPath() string { return testkit.Path() + strings.Repeat("x", 950) }

// ask starts an acquire, and returns once it has a place in line or in memory.
func ask(t *testing.T, lock lockFunc) *testkit.Future[*lease.Lease] {
	waiting := make(chan struct{})
	waiter := testkit.Go(t, func(ctx context.Context) (*lease.Lease, error) {
		return lock(watchedContext{ctx, sync.OnceFunc(func() { close(waiting) })})
	})
	testkit.Receive(t, waiting)
	return waiter
}

// A watchedContext tells when someone begins to wait for it.
type watchedContext struct {
	context.Context
	waited func()
}

func (c watchedContext) Done() <-chan struct{} {
	c.waited()
	return c.Context.Done()
}

func TestAServerRestartsAfterASessionThatUsedAllItsBudget(t *testing.T) {
	t.Parallel()
	server := zktest.Start(t, zktest.WithProperty("jute.maxbuffer", strconv.Itoa(smallBudget)))
	c, path := testkit.Connect(t, server.Addr(), framework.WithMaxRequestSize(smallBudget)), longPath()
	for i := range 200 {
		ask(t, semaphore.New(c, fmt.Sprint(path, "/", i%50), 1000).Locker(4).Lock)
	}
	var err error
	for i := 0; i < 200 && err == nil; i++ {
		_, err = c.Create(t.Context(), fmt.Sprint(path, i), nil, framework.Ephemeral())
	}
	assert.ErrorIs(t, err, framework.ErrEphemeralLimit)
	require.NoError(t, c.Close())
	require.NoError(t, server.Restart())
}

func TestWaitersInMemoryKeepTheirOrderAndLeaveRoomForTheHolder(t *testing.T) {
	eachRecipe(t, func(s scene) {
		c := tight(s.T)
		lock := s.open(c, longPath())
		held := ask(s.T, lock).Must(s)
		waiters := make([]*testkit.Future[*lease.Lease], 150)
		for i := range waiters {
			waiters[i] = ask(s.T, lock)
		}
		// One that gives up leaves no gap.
		ctx, cancel := context.WithTimeout(s.Context(), time.Millisecond)
		defer cancel()
		_, err := lock(ctx)
		assert.ErrorIs(s, err, context.DeadlineExceeded)

		s.release(ask(s.T, s.open(c, longPath())).Must(s))
		_, err = counter.NewInt64(c, longPath()).Add(s.Context(), 1)
		assert.NoError(s, err)
		_, err = c.Create(s.Context(), longPath(), nil, framework.Ephemeral())
		assert.NoError(s, err)
		for _, next := range waiters {
			s.release(held)
			held = next.Must(s)
		}
	})
}

// fill takes locks until the next has to wait for room, and returns them.
func fill(t *testing.T, c *framework.Client) (held []*lease.Lease) {
	dir := longPath()
	// A node's path, with the four bytes of its length, is 66 bytes longer than dir.
	for i := range smallBudget * 7 / 8 / (len(dir) + 66) {
		held = append(held, ask(t, mutex.New(c, fmt.Sprintf("%s/%05d", dir, i)).Lock).Must(t))
	}
	return held
}

func TestALockWaitsForRoomAndSaysSoIfItGivesUp(t *testing.T) {
	t.Parallel()
	c := tight(t)
	held, lock := fill(t, c), mutex.New(c, longPath())
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := lock.Lock(ctx)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	assert.ErrorIs(t, err, framework.ErrEphemeralLimit)
	assert.ErrorContains(t, err, strconv.Itoa(smallBudget))

	waiter := ask(t, lock.Lock)
	_, err = lock.TryLock(t.Context())
	assert.ErrorIs(t, err, lease.ErrBusy)
	require.NoError(t, held[0].Release(t.Context()))
	waiter.Must(t)
}

func TestAHolderGetsRoomAheadOfWaiters(t *testing.T) {
	t.Parallel()
	c := tight(t)
	held, lock := fill(t, c), rwlock.New(c, longPath())
	// The holder has to wait behind this one, which therefore gets room too.
	reader := ask(t, lock.RLock)
	nested := testkit.Go(t, func(context.Context) (*lease.Lease, error) { return lock.RLock(held[0].Context()) })
	reader.Must(t)
	nested.Must(t)
}

func TestGoroutinesThatEachNeedSeveralLocksCannotDeadlockOverRoom(t *testing.T) {
	t.Parallel()
	c, dir := tight(t), longPath()
	var workers sync.WaitGroup
	for i := range 300 {
		part := func(name string) lease.NamedLocker { return mutex.New(c, fmt.Sprint(dir, "/", name, i)) }
		workers.Go(func() {
			assert.NoError(t, lease.Do(testkit.Context(t), lease.All(part("a"), part("b"), part("c")), func(ctx context.Context) error {
				_, err := counter.NewInt64(c, fmt.Sprint(dir, "-count")).Add(ctx, 1)
				return err
			}))
		})
	}
	workers.Wait()
}

func TestTriesLeaveRoomForTheirOwnNextLock(t *testing.T) {
	t.Parallel()
	c, dir := tight(t), longPath()
	fill(t, c)
	var last *lease.Lease
	for i := 0; ; i++ {
		l, err := mutex.New(c, fmt.Sprint(dir, "/", i)).TryLock(t.Context())
		if err != nil {
			require.ErrorIs(t, err, framework.ErrEphemeralLimit)
			break
		}
		last = l
	}
	require.NotNil(t, last)
	_, err := mutex.New(c, testkit.Path()).Lock(last.Context())
	assert.NoError(t, err)
}

func TestAHolderTakesAnItemWhileWaitersHaveFilledTheirPart(t *testing.T) {
	t.Parallel()
	c := tight(t)
	jobs := queue.New(c, longPath())
	require.NoError(t, jobs.Put(t.Context(), []byte("job")))
	fill(t, c)
	ask(t, mutex.New(c, longPath()).Lock)
	testkit.Go(t, jobs.Take).Must(t)
}

func TestWaitersInMemoryMoveToTheNextSession(t *testing.T) {
	t.Parallel()
	c := tight(t)
	fill(t, c)
	waiter := ask(t, mutex.New(c, longPath()).Lock)
	testkit.Expire(t, c)
	waiter.Must(t)

	for range 100 {
		waiter = ask(t, mutex.New(c, longPath()).Lock)
	}
	require.NoError(t, c.Close())
	_, err := waiter.Result()
	assert.ErrorIs(t, err, framework.ErrClosed)
}

func TestPermitsThatCanNeverFitAreRefusedAtOnce(t *testing.T) {
	t.Parallel()
	c := tight(t)
	sem := semaphore.New(c, longPath(), 1000)
	_, err := sem.Acquire(testkit.Context(t), 72)
	assert.ErrorIs(t, err, framework.ErrEphemeralLimit)
	assert.ErrorContains(t, err, strconv.Itoa(smallBudget))

	held, err := sem.Acquire(testkit.Context(t), 40)
	require.NoError(t, err)
	_, err = sem.Acquire(held.Context(), 40)
	assert.ErrorIs(t, err, framework.ErrEphemeralLimit, "it would wait for its own permits")
	_, err = semaphore.New(c, longPath(), 40).Acquire(held.Context(), 40)
	assert.ErrorIs(t, err, framework.ErrTooLarge, "and so it would on another semaphore")
	_, err = sem.TryAcquire(t.Context(), 40)
	assert.ErrorIs(t, err, framework.ErrEphemeralLimit)

	large := ask(t, sem.Locker(40).Lock)
	ask(t, mutex.New(c, longPath()).Lock).Must(t)
	require.NoError(t, held.Release(t.Context()))
	large.Must(t)
}
