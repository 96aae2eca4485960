package line_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/zktest"
)

func TestAnyRequestOrReplyOfATurnMayBeLost(t *testing.T) {
	eachRecipe(t, func(s scene) {
		c, relay := testkit.Relayed(s)
		session, last := c.SessionID(), int64(0)
		grant := func(l *lease.Lease) *lease.Lease {
			assert.Greater(s, l.Token(), last)
			last = l.Token()
			return l
		}
		for _, drop := range []func(func(zktest.Request) bool) <-chan struct{}{relay.DropRequest, relay.DropReply} {
			for _, contended := range []bool{false, true} {
				for step, sprung := 0, true; sprung; step++ {
					dropped := drop(s.nth(step))
					if contended {
						first := grant(s.hold(s.onlooker))
						waiter := s.join(c, 2)
						s.settle(c)
						require.False(s, waiter.Done())
						s.release(first)
						s.release(grant(waiter.Must(s)))
					} else {
						s.release(grant(s.hold(c)))
					}
					s.line(0)
					s.settle(c)
					relay.Disarm()
					select {
					case <-dropped:
					default:
						sprung = false
						require.GreaterOrEqual(s, step, 3, "a turn is at least a create, a listing and a delete")
					}
				}
			}
		}
		assert.Equal(s, session, c.SessionID())
	})
}

func TestReleaseIsFinishedInTheBackground(t *testing.T) {
	eachRecipe(t, func(s scene) {
		c, relay := testkit.Relayed(s)
		session := c.SessionID()
		for _, ctx := range []context.Context{s.Context(), cancelled()} {
			held := s.hold(c)
			waiter := s.join(s.onlooker, 2)
			relay.Refuse(true)
			require.NoError(s, held.Release(ctx))
			assert.ErrorIs(s, context.Cause(held.Context()), lease.ErrReleased)
			relay.Refuse(false)
			s.release(waiter.Must(s))
		}
		assert.Equal(s, session, c.SessionID(), "it was a delete that freed the lock")
	})
}

func TestDeletesThatShareARequestSucceedOrFailEachByItself(t *testing.T) {
	t.Parallel()
	c, relay := testkit.Relayed(t)
	other := testkit.Client(t)
	joint := func(r zktest.Request) bool { return len(r.Ops) > 1 }
	for name, fault := range map[string]func(dir string){
		"nothing":      func(string) {},
		"lost request": func(string) { relay.DropRequest(joint) },
		"lost reply":   func(string) { relay.DropReply(joint) },
		"missing node": func(dir string) { require.NoError(t, other.Delete(t.Context(), dir+"/7", framework.Recursive())) },
	} {
		dir, leases := testkit.Path(), make([]*lease.Lease, 100)
		for i := range leases {
			leases[i] = testkit.Go(t, recipes[0].open(c, fmt.Sprint(dir, "/", i))).Must(t)
		}
		relay.Record()
		held, pass := relay.HoldRequest(zktest.Is(zktest.OpDelete))
		for _, l := range leases {
			require.NoError(t, l.Release(cancelled()))
		}
		testkit.Receive(t, held)
		fault(dir)
		pass()
		testkit.Children(t, other, dir, 0)
		assert.NotEmpty(t, relay.Traffic().Requests().Filter(func(m zktest.Message) bool { return joint(m.Request) }), name)
		relay.Disarm()
	}
}

func TestDeletesTooLargeToShareARequestGoApart(t *testing.T) {
	t.Parallel()
	c, dir := testkit.Client(t, framework.WithMaxRequestSize(1024)), testkit.Path()
	leases := make([]*lease.Lease, 100)
	for i := range leases {
		leases[i] = testkit.Go(t, recipes[0].open(c, fmt.Sprintf("%s/%0500d", dir, i))).Must(t)
	}
	for _, l := range leases {
		require.NoError(t, l.Release(cancelled()))
	}
	testkit.Children(t, c, dir, 0)
}

func TestCancelledWaitsLeaveNothing(t *testing.T) {
	eachRecipe(t, func(s scene) {
		c, relay := testkit.Relayed(s)
		session, lock, random := c.SessionID(), s.open(c, s.path), rand.New(rand.NewPCG(1, 1))
		for round := range 10 {
			release := func() {}
			if round%2 == 1 {
				_, release = relay.HoldReply(s.nth(round))
			}
			var waiters sync.WaitGroup
			for range 50 {
				ctx, cancel := context.WithTimeout(s.Context(), time.Duration(random.IntN(20_000))*time.Microsecond)
				waiters.Go(func() {
					defer cancel()
					if l, err := lock(ctx); err == nil {
						assert.NoError(s, l.Release(ctx))
					} else {
						assert.ErrorIs(s, err, context.DeadlineExceeded)
					}
				})
			}
			waiters.Wait()
			if round%4 == 3 {
				relay.Reset()
			}
			release()
			relay.Disarm()
		}
		s.settle(c)
		s.line(0)
		assert.Equal(s, session, c.SessionID())
	})
}

func TestOnlyTheContextBoundsAWait(t *testing.T) {
	eachRecipe(t, func(s scene) {
		c, relay := testkit.Relayed(s)
		_, err := s.open(c, s.path)(cancelled())
		assert.ErrorIs(s, err, context.Canceled)
		assert.NotErrorIs(s, err, lease.ErrBusy)

		relay.Refuse(true)
		testkit.Until(s, "the client notices", func() bool { return c.State() == framework.Suspended })
		brief, cancel := context.WithTimeout(s.Context(), 50*time.Millisecond)
		defer cancel()
		_, err = s.open(c, s.path)(brief)
		assert.ErrorIs(s, err, context.DeadlineExceeded)
		assert.ErrorIs(s, err, lease.ErrUnavailable)

		// A client that has never reached a server waits too.
		late, err := framework.New(relay.Addr())
		require.NoError(s, err)
		defer late.Close()
		waiter, attempts := s.ask(late), relay.Attempts()
		testkit.Until(s, "more attempts fail", func() bool { return relay.Attempts() > attempts+4 })
		relay.Refuse(false)
		waiter.Must(s)
	})
}

func TestCloseEndsLeasesAndWaitsAndLeavesNothing(t *testing.T) {
	eachRecipe(t, func(s scene) {
		c, relay := testkit.Relayed(s)
		held := s.hold(c)
		waiter := s.join(c, 2)
		inFlight, release := relay.HoldReply(func(r zktest.Request) bool { return r.Write && strings.HasPrefix(r.Path, s.dir) })
		defer release()
		joining := s.ask(c)
		testkit.Receive(s, inFlight)
		rival := testkit.Go(s, func(ctx context.Context) (error, error) {
			_, err := s.open(s.onlooker, s.path)(ctx)
			return context.Cause(held.Context()), err
		})
		require.NoError(s, c.Close())
		for _, f := range []*testkit.Future[*lease.Lease]{waiter, joining} {
			_, err := f.Result()
			assert.ErrorIs(s, err, framework.ErrClosed)
		}
		assert.ErrorIs(s, rival.Must(s), lease.ErrLost)
		s.line(1)
	})
}

func TestARefusedListingLeavesNoNode(t *testing.T) {
	eachRecipe(t, func(s scene) {
		ctx := testkit.Context(s)
		_, err := s.onlooker.Create(ctx, s.dir, nil, framework.PersistentParents())
		require.NoError(s, err)
		_, err = s.onlooker.SetACL(ctx, s.dir, zk.WorldACL(zk.PermAll&^zk.PermRead))
		require.NoError(s, err)
		_, err = s.ask(testkit.Client(s)).Result()
		assert.ErrorIs(s, err, zk.ErrNoAuth)
		_, err = s.onlooker.SetACL(ctx, s.dir, zk.WorldACL(zk.PermAll))
		require.NoError(s, err)
		s.line(0)
	})
}
