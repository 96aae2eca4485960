package line_test

import (
	"context"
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
