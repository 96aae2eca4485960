package zkfake_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/zktest"
	"github.com/docent-go/docent/zktest/zkfake"
)

func TestAResetTouchesOneRelayAndWatchesAreRestored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := zkfake.Start(t)
		relay := e.NewRelay()
		watcher := connectPlain(t, relay.DialTimeout, e.Addr())
		bystander := openRaw(t, e.Dial, e.Addr())
		session := watcher.SessionID()
		_, _, events, err := watcher.ExistsW("/a")
		require.NoError(t, err)

		relay.Refuse(true)
		_, err = relay.Dial(t.Context(), "tcp", e.Addr())
		assert.ErrorContains(t, err, "refused")
		bystander.send(createFrame("/a"))
		require.NotNil(t, bystander.receive())

		relay.Heal()
		assert.Equal(t, zk.EventNodeCreated, (<-events).Type)
		assert.Equal(t, session, watcher.SessionID())

		c := openRaw(t, relay.Dial, e.Addr())
		relay.Reset()
		assert.Nil(t, c.receive())
	})
}

func TestSilenceHoldsBackOneDirectionAndLosesNothing(t *testing.T) {
	for _, direction := range []zktest.Direction{zktest.ToServer, zktest.ToClient} {
		synctest.Test(t, func(t *testing.T) {
			e := zkfake.Start(t)
			relay := e.NewRelay()
			c := openRaw(t, relay.Dial, e.Addr())
			observer := connectPlain(t, e.DialTimeout, e.Addr())

			relay.Silence(direction)
			c.send(createFrame("/a"))
			c.requireSilent(time.Second)
			assert.Equal(t, direction == zktest.ToClient, exists(t, observer, "/a"))

			relay.Heal()
			assert.NotNil(t, c.receive())
			assert.True(t, exists(t, observer, "/a"))
		})
	}
}

func TestAConnectionGivenUpInSilenceNeverReachesTheServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := zkfake.Start(t)
		relay := e.NewRelay()
		relay.Silence(zktest.ToServer)
		c := dialRaw(t, relay.Dial, e.Addr())
		c.send(handshake(session{}))
		c.send(createFrame("/a"))
		require.NoError(t, c.Close())
		relay.Heal()
		assert.False(t, exists(t, connectPlain(t, e.DialTimeout, e.Addr()), "/a"))
	})
}

func TestDelayAddsToTheLatencyEachWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := zkfake.Start(t, zkfake.WithLatency(time.Millisecond, time.Millisecond))
		relay := e.NewRelay()
		relay.Delay(10 * time.Millisecond)
		began := time.Now()
		openRaw(t, relay.Dial, e.Addr())
		assert.Equal(t, 22*time.Millisecond, time.Since(began))
	})
}

func TestADroppedRequestIsNotAppliedButOneWithADroppedReplyIs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := zkfake.Start(t)
		relay := e.NewRelay()
		relay.DropRequests(func(r zktest.Request) bool { return r.Path == "/request" })
		relay.DropReplies(func(r zktest.Request) bool { return r.Path == "/reply" })
		for _, path := range []string{"/request", "/reply"} {
			c := openRaw(t, relay.Dial, e.Addr())
			c.send(createFrame("/sound"))
			assert.NotNil(t, c.receive())
			c.send(createFrame(path))
			assert.Nil(t, c.receive())
		}
		observer := connectPlain(t, e.DialTimeout, e.Addr())
		assert.False(t, exists(t, observer, "/request"))
		assert.True(t, exists(t, observer, "/reply"))

		relay.DropReplies(zktest.Is(zktest.OpHandshake))
		c := dialRaw(t, relay.Dial, e.Addr())
		c.send(handshake(session{}))
		assert.Nil(t, c.receive())
	})
}

func TestAMutexWorksWhenAFifthOfAllRequestsBreakTheConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const clients, turns = 3, 20
		e := zkfake.Start(t, zkfake.WithServers(3))
		random := rand.New(rand.NewPCG(1, 0))
		var broken, holders atomic.Int32
		oneInTen := func(zktest.Request) bool {
			drop := random.IntN(10) == 0
			if drop {
				broken.Add(1)
			}
			return drop
		}
		var group sync.WaitGroup
		for range clients {
			relay := e.NewRelay()
			lock := mutex.New(connect(t, relay, e.Addr()), "/lock")
			relay.DropRequests(oneInTen)
			relay.DropReplies(oneInTen)
			group.Go(func() {
				for taken := 0; taken < turns; {
					err := lease.Do(t.Context(), lock, func(context.Context) error {
						assert.EqualValues(t, 1, holders.Add(1))
						time.Sleep(time.Millisecond)
						holders.Add(-1)
						taken++
						return nil
					})
					if err != nil && !assert.ErrorIs(t, err, lease.ErrLost) {
						return
					}
				}
			})
		}
		group.Wait()
		assert.Greater(t, broken.Load(), int32(turns))
	})
}
