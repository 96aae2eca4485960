package session_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/cache"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/recipes/queue"
	"github.com/docent-go/docent/zktest"
	"github.com/docent-go/docent/zktest/zkfake"
)

var throttled = fate{code: proto.Throttled}

// throttleOnce throttles the first request that matches.
func (s *scene) throttleOnce(match func(zktest.Request) bool) {
	done := false
	s.editRequests(func(r zktest.Request, _ int) fate {
		if done || !match(r) {
			return fate{}
		}
		done = true
		return throttled
	})
}

func TestEverythingWorksOnOneConnectionWhileAServerThrottles(t *testing.T) {
	simulate(t, func(s *scene) {
		for i := range 300 {
			s.create(fmt.Sprint("/tree/", i), 1)
		}
		s.create("/lock", 0)
		c := s.client()
		random := rand.New(rand.NewPCG(1, 1))
		s.editRequests(func(zktest.Request, int) fate {
			if random.IntN(10) == 0 {
				return throttled
			}
			return fate{}
		})
		mirror, err := cache.Start(s.Context(), c, "/tree")
		require.NoError(s, err)
		defer mirror.Close()
		assert.Equal(s, 301, mirror.Len())

		var workers sync.WaitGroup
		for range 8 {
			workers.Go(func() {
				for range 20 {
					held := s.hold(c, "/lock")
					_, stat, err := c.Get(s.Context(), "/tree")
					assert.NoError(s, err)
					_, err = c.Set(s.Context(), "/tree", nil, framework.IfVersion(stat.Version))
					assert.NoError(s, err)
					assert.NoError(s, held.Release(s.Context()))
				}
			})
		}
		workers.Wait()

		held := s.hold(c, "/lock")
		time.Sleep(10 * c.SessionTimeout())
		assert.NoError(s, held.Context().Err(), "throttled renewals are repeated too")
		assert.EqualValues(s, 1, s.dials.Load())
	})
}

func TestAThrottledRequestIsRepeatedAfterGrowingPauses(t *testing.T) {
	simulate(t, func(s *scene) {
		c := s.client()
		var times []time.Time
		s.editRequests(func(r zktest.Request, _ int) fate {
			if r.Path != "/a" {
				return fate{}
			}
			times = append(times, time.Now())
			if len(times) <= 4 {
				return throttled
			}
			return fate{}
		})
		_, err := c.Create(s.Context(), "/a", []byte("x"))
		require.NoError(s, err)
		require.Len(s, times, 5)
		assert.GreaterOrEqual(s, times[1].Sub(times[0]), 5*time.Millisecond)
		assert.GreaterOrEqual(s, times[4].Sub(times[3]), 40*time.Millisecond)
	})
}

func TestAReadStillFollowsAThrottledWriteOfItsBurst(t *testing.T) {
	simulate(t, func(s *scene) {
		c := s.client()
		s.create("/a", 0)
		s.throttleOnce(zktest.Is(zktest.OpSetData))
		replies := sessionOf(s.T, c).Do(s.Context(),
			session.Atomic(proto.Op{Kind: proto.Set, Path: "/a", Data: []byte("new")}),
			&session.Call{Op: proto.Op{Kind: proto.Get, Path: "/a"}})
		require.NoError(s, replies[0].Err)
		assert.Equal(s, "new", string(replies[1].Data))
		assert.EqualValues(s, 1, s.dials.Load())
	})
}

func TestWritesThatAreThrottledAgainAndAgainKeepTheirOrder(t *testing.T) {
	simulate(t, func(s *scene) {
		s.create("/a", 0)
		s.relay.Limit(megabit) // The window then has room for one of them at a time.
		c := s.client()
		seen := 0
		s.editRequests(func(r zktest.Request, _ int) fate {
			if r.Op != zktest.OpSetData {
				return fate{}
			}
			seen++
			if seen <= 3 {
				s.relay.Delay(time.Second)
				return throttled
			}
			return fate{}
		})
		set := func(version int32) *session.Call {
			return session.Atomic(proto.Op{Kind: proto.Set, Path: "/a", Data: make([]byte, 40<<10), Version: version})
		}
		for _, r := range sessionOf(s.T, c).Do(s.Context(), set(0), set(1)) {
			assert.NoError(s, r.Err)
		}
		assert.EqualValues(s, 1, s.dials.Load())
	})
}

func TestAWriteThatOvertookAThrottledOneIsReportedAsUnanswered(t *testing.T) {
	simulate(t, func(s *scene) {
		c := s.client()
		s.create("/a", 0)
		s.throttleOnce(zktest.Is(zktest.OpSetData))
		set := func(data string) *session.Call {
			return session.Atomic(proto.Op{Kind: proto.Set, Path: "/a", Data: []byte(data), Version: proto.AnyVersion})
		}
		for _, r := range sessionOf(s.T, c).Do(s.Context(), set("first"), set("second")) {
			assert.True(s, r.Unanswered)
		}
		data, _, err := c.Get(s.Context(), "/a")
		require.NoError(s, err)
		assert.Equal(s, "second", string(data), "the first was not applied after the second")
	})
}

// Only a read behind a commit is sure to show a write whose reply was lost.
func TestNoReadOvertakesAThrottledFirstRenewal(t *testing.T) {
	simulate(t, func(s *scene) {
		c := s.client()
		s.create("/a", 0)
		var order []string
		s.relay.DropReplies(zktest.Is(zktest.OpSetData))
		s.editRequests(func(r zktest.Request, _ int) fate {
			order = append(order, r.Op.String())
			if slices.Equal(order, []string{"setData", "multi"}) {
				return throttled
			}
			return fate{}
		})
		_, _ = c.Set(s.Context(), "/a", []byte("x"), framework.IfVersion(0))
		s.editRequests(nil)
		require.Greater(s, len(order), 3)
		assert.Equal(s, []string{"multi", "getData"}, order[len(order)-2:], order)
	}, zkfake.WithLatency(20*time.Millisecond, 20*time.Millisecond))
}

func TestARefusalThatOvertakesEarlierRepliesKeepsTheConnection(t *testing.T) {
	t.Parallel()
	ensemble := zktest.StartEnsemble(t, zktest.WithProperty("zookeeper.enableEagerACLCheck", "true"))
	ctx := testkit.Context(t)
	followers, err := ensemble.Followers(ctx)
	require.NoError(t, err)
	relay := zktest.NewTCPRelay(t, followers[0].Addr())
	c := testkit.Connect(t, relay.Addr(), framework.WithFixedServers())
	_, err = c.Create(ctx, "/private", nil, framework.NodeACL(zk.WorldACL(zk.PermRead)...))
	require.NoError(t, err)

	create := func(path string) *session.Call {
		return session.Atomic(proto.Op{Kind: proto.Create, Path: path, ACL: zk.WorldACL(zk.PermAll), Flags: zk.FlagSequence})
	}
	for range 20 {
		replies := sessionOf(t, c).Do(ctx, create("/a"), create("/private/b"), create("/private/c"), create("/d"))
		require.NoError(t, errors.Join(replies[0].Err, replies[3].Err))
		require.ErrorIs(t, replies[1].Err, zk.ErrNoAuth)
		require.ErrorIs(t, replies[2].Err, zk.ErrNoAuth)
	}
	assert.Equal(t, 1, relay.Attempts())
}

func TestARequestThatIsTooLargeForTheServerFailsWithThatCause(t *testing.T) {
	simulate(t, func(s *scene) {
		const serversLimit = 256 << 10
		c := s.client()
		held := s.hold(c, "/lock")
		s.editRequests(func(_ zktest.Request, size int) fate { return fate{hangUp: size > serversLimit} })

		// A smaller one beside it is not blamed.
		innocent := testkit.Go(s, func(ctx context.Context) (bool, error) {
			return true, queue.New(c, "/small").Put(ctx, make([]byte, serversLimit/2))
		})
		err := queue.New(c, "/large").Put(s.Context(), make([]byte, 2*serversLimit))
		assert.ErrorIs(s, err, framework.ErrTooLarge)
		assert.ErrorContains(s, err, "jute.maxbuffer")
		innocent.Must(s)
		assert.Less(s, s.dials.Load(), int32(10))
		assert.NoError(s, held.Context().Err())

		// The limit may be raised.
		s.editRequests(nil)
		time.Sleep(time.Minute)
		assert.NoError(s, queue.New(c, "/large").Put(s.Context(), make([]byte, 2*serversLimit)))
	})
}

func TestAServerWithoutContainersIsNamedAsSuch(t *testing.T) {
	for name, answer := range map[string]fate{"it hangs up": {hangUp: true}, "it says so": {code: proto.Unimplemented}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(s *scene) {
				c := s.client()
				s.editRequests(func(r zktest.Request, _ int) fate {
					if r.Op == zktest.OpCreateContainer {
						return answer
					}
					return fate{}
				})
				start := time.Now()
				_, err := mutex.New(c, "/locks/a").Lock(s.Context())
				assert.ErrorIs(s, err, errors.ErrUnsupported)
				assert.ErrorContains(s, err, "container nodes")
				assert.ErrorContains(s, err, "WithPersistentDirectory")
				assert.Less(s, time.Since(start), c.SessionTimeout()/16, "nothing waits for a timer")

				_, err = mutex.New(c, "/locks/a", mutex.WithPersistentDirectory()).Lock(s.Context())
				assert.NoError(s, err)
			})
		})
	}
}

func TestABadNetworkIsNotBlamedOnARequest(t *testing.T) {
	simulate(t, func(s *scene) {
		c := s.client()
		// Every second connection breaks at a container, and the others at their first listing.
		containers := 0
		s.editRequests(func(r zktest.Request, _ int) fate {
			if r.Op == zktest.OpCreateContainer {
				containers++
				return fate{hangUp: containers <= 30}
			}
			return fate{hangUp: r.Op == zktest.OpGetChildren2 && s.dials.Load()%2 == 0 && containers <= 30}
		})
		s.hold(c, "/lock")
		assert.Greater(s, containers, 30)
	})
}
