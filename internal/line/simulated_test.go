package line_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/semaphore"
	"github.com/docent-go/docent/zktest"
	"github.com/docent-go/docent/zktest/zkfake"
)

// These tests wait for timeouts, so they run in simulated time on servers in memory.

// A simulation is a scene on an ensemble of its own.
type simulation struct {
	scene
	ensemble *zkfake.Ensemble
}

func simulate(t *testing.T, r recipe, test func(simulation)) {
	synctest.Test(t, func(t *testing.T) {
		s := simulation{scene{T: t, recipe: r, path: "/test/lock", dir: "/test/lock" + r.sub}, zkfake.Start(t, zkfake.WithServers(3))}
		s.onlooker, _ = s.client()
		test(s)
	})
}

func simulateEachRecipe(t *testing.T, test func(simulation)) {
	for _, r := range recipes {
		t.Run(r.name, func(t *testing.T) { simulate(t, r, test) })
	}
}

// client returns a new client, and the relay that it dials through.
func (s simulation) client(opts ...framework.Option) (*framework.Client, *zkfake.Relay) {
	relay := s.ensemble.NewRelay()
	return s.clientBehind(relay, opts...), relay
}

func (s simulation) clientBehind(relay *zkfake.Relay, opts ...framework.Option) *framework.Client {
	return testkit.Connect(s, s.ensemble.Addr(), append(opts, framework.WithDialer(relay.Dial))...)
}

func (s simulation) setRights(path string, rights int32) {
	_, err := s.onlooker.SetACL(s.Context(), path, zk.WorldACL(rights))
	require.NoError(s, err)
}

func TestACutOffHolderIsToldBeforeItsRivalIsGranted(t *testing.T) {
	const granted = time.Minute // The servers lower the timeout that the holder asks for.
	for name, cut := range map[string]func(*zkfake.Relay){
		"silence":            func(r *zkfake.Relay) { r.Silence(zktest.Both) },
		"silence one way":    func(r *zkfake.Relay) { r.Silence(zktest.ToServer) },
		"connection refused": func(r *zkfake.Relay) { r.Refuse(true) },
	} {
		t.Run(name, func(t *testing.T) {
			simulateEachRecipe(t, func(s simulation) {
				c, relay := s.client(framework.WithSessionTimeout(10 * granted))
				held := s.hold(c)
				rival := testkit.Go(s, func(ctx context.Context) (*lease.Lease, error) {
					next, err := s.open(s.onlooker, s.path)(ctx)
					assert.ErrorIs(s, context.Cause(held.Context()), lease.ErrLost)
					return next, err
				})
				s.line(2)
				cut(relay)
				assert.Less(s, time.Until(held.ValidUntil()), granted*19/20, "the holder has time to stop")
				assert.Greater(s, rival.Must(s).Token(), held.Token())
				assert.ErrorIs(s, held.Release(s.Context()), lease.ErrLost)
				assert.Zero(s, held.ValidUntil())
			})
		})
	}
}

// The server still hears this holder, so its session would block the line for ever if it were not closed.
func TestAHolderThatHearsNothingGivesUpItsSession(t *testing.T) {
	simulateEachRecipe(t, func(s simulation) {
		c, relay := s.client()
		held := s.hold(c)
		relay.Silence(zktest.ToClient)
		s.awaitLoss(held)
		relay.Heal()
		s.release(s.hold(s.onlooker))
		s.hold(c)
	})
}

func TestAnOutageUnderAThirdOfTheTimeoutCostsNothingAtAnyPhase(t *testing.T) {
	const timeout, phases = 15 * time.Second, 16
	for i := range 2 * phases {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			simulate(t, recipes[i%len(recipes)], func(s simulation) {
				relay := s.ensemble.NewRelay()
				connect := func() *framework.Client { return s.clientBehind(relay, framework.WithSessionTimeout(timeout)) }
				held := s.hold(connect())
				next := s.join(connect(), 2)
				s.join(connect(), 3)
				before := s.line(3)

				// These sleeps are the scenario: outlast the first deadline's cover, pick a phase of the T/8 cycle, and cut.
				time.Sleep(timeout*3/4 + timeout/8*time.Duration(i/2)/phases)
				if i%2 == 0 {
					relay.Silence(zktest.Both)
				} else {
					relay.Refuse(true)
				}
				time.Sleep(timeout * 33 / 100)
				deadline := held.ValidUntil()
				relay.Heal()
				testkit.Until(s, "the lease is renewed or lost", func() bool { return !held.ValidUntil().Equal(deadline) })

				require.NoError(s, context.Cause(held.Context()))
				assert.Equal(s, before, s.line(3))
				s.release(held)
				next.Must(s)
			})
		})
	}
}

// An ensemble can apply a create after the client has found no trace of it. Here another client plays that part.
func TestACreateThatLandsLateIsRemoved(t *testing.T) {
	simulateEachRecipe(t, func(s simulation) {
		c, relay := s.client()
		dropped := make(chan string, 1)
		relay.DropRequests(func(r zktest.Request) bool {
			first := r.Write && strings.HasPrefix(r.Path, s.dir) && len(dropped) == 0
			if first {
				dropped <- r.Path
			}
			return first
		})
		held := s.hold(c)
		relay.DropRequests(nil)
		lost := testkit.Receive(s, dropped)
		require.NotContains(s, held.Node(), lost)
		s.release(held)
		_, err := s.onlooker.Create(s.Context(), lost, nil, framework.Ephemeral(), framework.Sequential(), framework.Parents())
		require.NoError(s, err)
		s.hold(s.onlooker)
	})
}

func TestARefusedDeleteIsRepeatedUntilTheRightsAreMended(t *testing.T) {
	simulateEachRecipe(t, func(s simulation) {
		c, _ := s.client()
		held := s.hold(c)
		s.line(1)
		s.setRights(s.dir, zk.PermAll&^zk.PermDelete)
		assert.ErrorIs(s, held.Release(s.Context()), zk.ErrNoAuth)
		s.setRights(s.dir, zk.PermAll)
		s.line(0)
	})
}

// A server sends no event for a node that the client may not read.
func TestAWaiterWhoseEventWasDroppedIsGranted(t *testing.T) {
	simulateEachRecipe(t, func(s simulation) {
		c, _ := s.client()
		held := s.hold(s.onlooker)
		waiter := s.join(c, 2)
		s.settle(c)
		s.setRights(held.Node(), zk.PermAll&^zk.PermRead)
		s.setRights(s.dir, zk.PermAll&^zk.PermRead)
		s.release(held)
		s.setRights(s.dir, zk.PermAll)
		s.settle(c)
		require.False(s, waiter.Done())
		waiter.Must(s)
	})
}

func TestHoldersThatWaitForEachOthersRoomAreRefused(t *testing.T) {
	simulate(t, recipes[0], func(s simulation) {
		c, _ := s.client(framework.WithMaxRequestSize(smallBudget))
		held := fill(s.T, c)
		// These permits would fit if the other holders let go, but they need permits too.
		sem := semaphore.New(c, longPath(), 20)
		var waiters []*testkit.Future[*lease.Lease]
		for _, l := range held {
			waiters = append(waiters, testkit.Go(s, func(context.Context) (*lease.Lease, error) { return sem.Acquire(l.Context(), 20) }))
		}
		for _, w := range waiters {
			_, err := w.Result()
			assert.ErrorIs(s, err, framework.ErrEphemeralLimit)
		}
		assert.NoError(s, held[0].Context().Err())
	})
}
