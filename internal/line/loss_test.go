package line_test

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/zktest"
)

// together runs subtests that mostly wait all at once, however few cores there are.
func together(t *testing.T, n int, test func(t *testing.T, i int)) {
	done := make(chan bool)
	for i := range n {
		go func() { done <- t.Run(fmt.Sprint(i), func(t *testing.T) { test(t, i) }) }()
	}
	for range n {
		<-done
	}
}

func TestACutOffHolderIsToldBeforeItsRivalIsGranted(t *testing.T) {
	t.Parallel()
	// The server lowers the timeout that the holders ask for.
	server := zktest.Start(t, zktest.WithConfig("maxSessionTimeout=6000"))
	cuts := []func(*zktest.Relay){
		func(r *zktest.Relay) { r.Silence(zktest.Both) },
		func(r *zktest.Relay) { r.Silence(zktest.ToServer) },
		func(r *zktest.Relay) { r.Refuse(true) },
	}
	together(t, len(recipes)*len(cuts), func(t *testing.T, i int) {
		s, relay := newScene(t, recipes[i/len(cuts)]), zktest.NewRelay(t, server.Addr())
		s.onlooker = testkit.Connect(t, server.Addr())
		held := s.hold(testkit.Connect(t, relay.Addr(), framework.WithSessionTimeout(time.Minute)))
		rival := testkit.Go(t, func(ctx context.Context) (*lease.Lease, error) {
			next, err := s.open(s.onlooker, s.path)(ctx)
			assert.ErrorIs(t, context.Cause(held.Context()), lease.ErrLost)
			return next, err
		})
		s.line(2)
		cuts[i%len(cuts)](relay)
		assert.Less(t, time.Until(held.ValidUntil()), 6*time.Second*19/20, "the holder has time to stop")
		assert.Greater(t, rival.Must(t).Token(), held.Token())
		assert.ErrorIs(t, held.Release(t.Context()), lease.ErrLost)
		assert.Zero(t, held.ValidUntil())
	})
}

// The server still hears this holder, so its session would block the line for ever if it were not closed.
func TestAHolderThatHearsNothingGivesUpItsSession(t *testing.T) {
	t.Parallel()
	s := newScene(t, recipes[0])
	c, relay := testkit.Relayed(t, framework.WithSessionTimeout(4*time.Second))
	held := s.hold(c)
	relay.Silence(zktest.ToClient)
	s.awaitLoss(held)
	relay.Heal()
	s.release(s.hold(s.onlooker))
	s.hold(c)
}

func TestAnOutageUnderAThirdOfTheTimeoutCostsNothingAtAnyPhase(t *testing.T) {
	t.Parallel()
	const timeout, phases = 15 * time.Second, 16
	together(t, 2*phases, func(t *testing.T, i int) {
		s := newScene(t, recipes[i%len(recipes)])
		relay := zktest.NewRelay(t, testkit.Server(t).Addr())
		holder := testkit.Connect(t, relay.Addr(), framework.WithSessionTimeout(timeout))
		held := s.hold(holder)
		next := s.join(testkit.Connect(t, relay.Addr(), framework.WithSessionTimeout(timeout)), 2)
		s.join(testkit.Connect(t, relay.Addr(), framework.WithSessionTimeout(timeout)), 3)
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
		testkit.Until(t, "the lease is renewed or lost", func() bool { return !held.ValidUntil().Equal(deadline) })

		require.NoError(t, context.Cause(held.Context()))
		assert.Equal(t, before, s.line(3))
		s.release(held)
		next.Must(t)
	})
}

func TestAHolderLearnsThatItsNodeWasDeleted(t *testing.T) {
	eachRecipe(t, func(s scene) {
		c, relay := testkit.Relayed(s)
		for _, offline := range []bool{false, true} {
			held := s.hold(c)
			nodes := s.line(1)
			if offline {
				relay.Refuse(true)
			}
			require.NoError(s, s.onlooker.Delete(s.Context(), nodes[len(nodes)-1]))
			relay.Refuse(false)
			s.awaitLoss(held)
			s.line(0) // Losing one node loses all.
		}
	})
}

func TestWaitersHeal(t *testing.T) {
	eachRecipe(t, func(s scene) {
		c, held := testkit.Client(s), s.hold(s.onlooker)
		waiter := s.join(c, 2)
		for _, harm := range []func(node string){
			func(string) { testkit.Expire(s, c) },
			func(node string) { require.NoError(s, s.onlooker.Delete(s.Context(), node)) },
		} {
			node := s.line(2)[s.nodes]
			harm(node)
			testkit.Until(s, "it has rejoined", func() bool { return s.line(2)[s.nodes] != node })
			require.False(s, waiter.Done())
		}
		s.release(held)
		assert.Equal(s, s.line(1)[0], waiter.Must(s).Node())
	})
}

func TestAWaiterRemakesADirectoryThatWasDeletedDuringAnOutage(t *testing.T) {
	eachRecipe(t, func(s scene) {
		c, relay := testkit.Relayed(s)
		held := s.hold(s.onlooker)
		waiter := s.join(c, 2)
		relay.Refuse(true)
		require.NoError(s, s.onlooker.Delete(s.Context(), s.path, framework.Recursive()))
		s.awaitLoss(held)
		relay.Refuse(false)
		node := waiter.Must(s).Node()
		assert.Equal(s, s.line(1)[0], node)
	})
}

func TestAWaiterOutlivesTheSessionThatItSharedWithTheHolder(t *testing.T) {
	eachRecipe(t, func(s scene) {
		c := testkit.Client(s)
		held := s.hold(c)
		waiter := s.join(c, 2)
		testkit.Expire(s, c)
		next := waiter.Must(s)
		assert.ErrorIs(s, context.Cause(held.Context()), lease.ErrLost)
		assert.Equal(s, s.line(1)[0], next.Node())
	})
}

func TestAWaiterWhoseNodeWasDeletedIsNotGrantedOnIt(t *testing.T) {
	eachRecipe(t, func(s scene) {
		held := s.hold(s.onlooker)
		c := testkit.Client(s)
		robbed := s.join(c, 2)
		third := s.join(testkit.Client(s), 3)
		s.settle(c)
		for _, node := range s.line(3)[s.nodes : 2*s.nodes] {
			require.NoError(s, s.onlooker.Delete(s.Context(), node, framework.Idempotent()))
		}
		s.release(held)
		next := third.Must(s)
		s.line(2)
		s.settle(c)
		require.False(s, robbed.Done())
		s.release(next)
		robbed.Must(s)
	})
}

func TestAServerRestartCostsNoLeaseAndNoPlace(t *testing.T) {
	t.Parallel()
	server := zktest.Start(t, zktest.WithOwnServer())
	connect := func() *framework.Client {
		return testkit.Connect(t, server.Addr(), framework.WithSessionTimeout(time.Minute))
	}
	s := newScene(t, recipes[0])
	s.onlooker = connect()
	held := s.hold(connect())
	waiter := s.join(connect(), 2)
	require.NoError(t, server.Restart())
	s.release(held)
	assert.Greater(t, waiter.Must(t).Token(), held.Token())
}

// A server that has lost its data turns away a session that has seen later state, without calling it expired.
func TestWaitersMoveOnToAServerThatCameBackEmpty(t *testing.T) {
	t.Parallel()
	s, empty := newScene(t, recipes[0]), zktest.Start(t, zktest.WithOwnServer())
	relay, wiped := zktest.NewRelay(t, testkit.Server(t).Addr()), atomic.Bool{}
	c := testkit.Connect(t, relay.Addr(), framework.WithSessionTimeout(4*time.Second),
		framework.WithDialer(func(ctx context.Context, network, address string) (net.Conn, error) {
			if wiped.Load() {
				address = empty.Addr()
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		}))
	held := s.hold(c)
	waiter := s.join(c, 2)
	wiped.Store(true)
	relay.Reset()
	waiter.Must(t)
	assert.ErrorIs(t, context.Cause(held.Context()), lease.ErrLost)
}
