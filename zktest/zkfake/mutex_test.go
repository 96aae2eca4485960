package zkfake_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/zktest"
	"github.com/docent-go/docent/zktest/zkfake"
)

func TestAMutexExcludesInABubbleAndInRealTime(t *testing.T) {
	const clients, turns = 3, 10
	for _, servers := range []int{1, 3, 5} {
		takeTurns := func(t *testing.T) {
			e := zkfake.Start(t, zkfake.WithServers(servers), zkfake.WithLatency(0, 300*time.Microsecond))
			var holders, taken atomic.Int32
			var group sync.WaitGroup
			for range clients {
				lock := mutex.New(connect(t, e.NewRelay(), e.Addr()), "/lock")
				group.Go(func() {
					for range turns {
						assert.NoError(t, lease.Do(t.Context(), lock, func(context.Context) error {
							assert.EqualValues(t, 1, holders.Add(1))
							time.Sleep(time.Millisecond)
							holders.Add(-1)
							taken.Add(1)
							return nil
						}))
					}
				})
			}
			group.Wait()
			assert.EqualValues(t, clients*turns, taken.Load())
		}
		t.Run(fmt.Sprint(servers, " in real time"), takeTurns)
		t.Run(fmt.Sprint(servers, " in a bubble"), func(t *testing.T) { synctest.Test(t, takeTurns) })
	}
}

func TestAHolderThatIsCutOffIsToldBeforeTheNextIsGranted(t *testing.T) {
	type cut func(e *zkfake.Ensemble, relay *zkfake.Relay, server *zkfake.Server)
	const follower, leader = 0, 2
	for name, test := range map[string]struct {
		server int
		cut    cut
	}{
		"silence": {follower, func(_ *zkfake.Ensemble, r *zkfake.Relay, _ *zkfake.Server) { r.Silence(zktest.Both) }},
		"refusal": {follower, func(_ *zkfake.Ensemble, r *zkfake.Relay, _ *zkfake.Server) { r.Refuse(true) }},
		"stop":    {leader, func(_ *zkfake.Ensemble, _ *zkfake.Relay, s *zkfake.Server) { s.Stop() }},
		"isolated follower": {follower, func(e *zkfake.Ensemble, _ *zkfake.Relay, s *zkfake.Server) {
			e.Isolate(s, zktest.Silently)
		}},
		"deposed leader": {leader, func(e *zkfake.Ensemble, _ *zkfake.Relay, s *zkfake.Server) {
			e.Isolate(s, zktest.OneSided)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				e := zkfake.Start(t, zkfake.WithServers(3), zkfake.WithTick(2*time.Second))
				relay := e.NewRelay()
				server := e.Members()[test.server]
				first, err := mutex.New(connect(t, relay, server.Addr()), "/lock").Lock(t.Context())
				require.NoError(t, err)
				other := connect(t, e.NewRelay(), e.Members()[1].Addr())

				test.cut(e, relay, server)
				second, err := mutex.New(other, "/lock").Lock(t.Context())
				require.NoError(t, err)
				assert.ErrorIs(t, context.Cause(first.Context()), lease.ErrLost)
				assert.Greater(t, second.Token(), first.Token())
			})
		})
	}
}
