package line_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/zktest"
)

func TestFirstComeFirstServedAcrossClientsAndGoroutines(t *testing.T) {
	eachRecipe(t, func(s scene) {
		clients := []*framework.Client{testkit.Client(s), testkit.Client(s), testkit.Client(s)}
		held := s.hold(clients[0])
		var waiters []*testkit.Future[*lease.Lease]
		for i, client := range []int{0, 0, 1, 0, 2, 2, 2, 1, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 0} {
			waiters = append(waiters, s.join(clients[client], i+2))
		}
		for _, next := range waiters {
			s.settle(clients...)
			require.False(s, next.Done())
			s.release(held)
			last := held.Token()
			held = next.Must(s)
			assert.Greater(s, held.Token(), last)
		}
	})
}

func TestAClientWithMoreWaitersThanItKeepsInSightServesThemAllInOrder(t *testing.T) {
	t.Parallel()
	s, clients := newScene(t, recipes[0]), []*framework.Client{testkit.Client(t), testkit.Client(t)}
	first, tokens := s.hold(s.onlooker), make(chan int64, 700)
	for i := range cap(tokens) {
		testkit.Go(t, func(ctx context.Context) (bool, error) {
			l, err := s.open(clients[min(i%5, 1)], s.path)(ctx)
			if err != nil {
				return false, err
			}
			tokens <- l.Token()
			return true, l.Release(ctx)
		})
	}
	s.line(cap(tokens) + 1)
	s.release(first)
	last := first.Token()
	for range cap(tokens) {
		token := testkit.Receive(t, tokens)
		require.Greater(t, token, last)
		last = token
	}
}

// The reaper runs every 10 ms here, so directories vanish under those who are joining.
func TestContendersNeverOverlapAndLeaveNoDirectory(t *testing.T) {
	eachRecipe(t, func(s scene) {
		var inside atomic.Int32
		var last int64 // guarded by the lock under test; inside orders the accesses for the race detector
		var workers sync.WaitGroup
		for _, goroutines := range []int{1, 1, 1, 3, 20} {
			c := testkit.Client(s)
			shared := s.open(c, s.path)
			for i := range goroutines {
				lock := shared
				if i%2 == 1 {
					lock = s.open(c, s.path+"/")
				}
				workers.Go(func() {
					for range 10 {
						l, err := lock(testkit.Context(s))
						if !assert.NoError(s, err) {
							return
						}
						assert.EqualValues(s, 1, inside.Add(1))
						assert.Greater(s, l.Token(), last)
						last = l.Token()
						assert.NoError(s, c.Sync(l.Context(), "/"))
						inside.Add(-1)
						assert.NoError(s, l.Release(s.Context()))
					}
				})
			}
		}
		workers.Wait()
		if s.name != "twins" { // kazoo needs its directory to stay.
			testkit.Children(s, s.onlooker, s.path[:len(s.path)-len("/lock")], 0)
		}
	})
}

func TestAMiddleWaitersLeavingPromotesNobody(t *testing.T) {
	eachRecipe(t, func(s scene) {
		held, middle, last := s.hold(s.onlooker), testkit.Client(s), testkit.Client(s)
		s.join(middle, 2)
		waiter := s.join(last, 3)
		require.NoError(s, middle.Close())
		s.settle(last)
		require.False(s, waiter.Done())
		s.release(held)
		waiter.Must(s)
	})
}

func TestTheHolderMayLeaveBetweenTheListingAndTheWatch(t *testing.T) {
	eachRecipe(t, func(s scene) {
		c, relay := testkit.Relayed(s)
		held := s.hold(s.onlooker)
		watching, pass := relay.HoldRequest(func(r zktest.Request) bool { return r.Watch })
		waiter := s.ask(c)
		testkit.Receive(s, watching)
		s.release(held)
		pass()
		waiter.Must(s)
	})
}

func TestOtherChildrenAreNoContenders(t *testing.T) {
	eachRecipe(t, func(s scene) {
		nested := s
		nested.path = s.dir + "/nested"
		nested.hold(s.onlooker)
		for _, name := range []string{"my-notes", ".keep", "_c_", "backup-0000000000", "user-1234567890"} {
			_, err := s.onlooker.Create(s.Context(), s.dir+"/"+name, nil)
			require.NoError(s, err)
		}
		s.hold(testkit.Client(s))
	})
}

func TestAnUnknownEphemeralContenderIsWaitedFor(t *testing.T) {
	t.Parallel()
	s, c := newScene(t, recipes[0]), testkit.Client(t)
	theirs, err := s.onlooker.Create(t.Context(), s.dir+"/x-42-", nil, framework.Parents(), framework.Ephemeral(), framework.Sequential())
	require.NoError(t, err)
	waiter := s.join(c, 2)
	s.settle(c)
	require.False(t, waiter.Done())
	require.NoError(t, s.onlooker.Delete(t.Context(), theirs))
	waiter.Must(t)
}

func TestTheAcquireContextGivesValuesButDoesNotBoundTheHold(t *testing.T) {
	eachRecipe(t, func(s scene) {
		type key struct{}
		ctx, cancel := context.WithCancel(context.WithValue(s.Context(), key{}, "value"))
		lock := s.open(s.onlooker, s.path)
		held, err := lock(ctx)
		cancel()
		require.NoError(s, err)
		assert.NoError(s, held.Context().Err())
		assert.Equal(s, "value", held.Context().Value(key{}))
		_, err = lock(held.Context())
		assert.ErrorIs(s, err, lease.ErrAlreadyHeld)
	})
}
