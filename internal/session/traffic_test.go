package session_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/zktest"
)

const (
	megabit = 125_000 // bytes a second
	large   = 1_000_000
)

var sizes = []int{100, 100, 10_000, 200_000, large}

// load has goroutines read and write nodes of mixed sizes until ctx ends, and returns how many bytes they moved.
func load(ctx context.Context, t *testing.T, c *framework.Client, dir string, writeOneIn int) int64 {
	var moved atomic.Int64
	var workers sync.WaitGroup
	for worker := range 16 {
		workers.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(worker)))
			for ctx.Err() == nil {
				size := sizes[random.IntN(len(sizes))]
				path := fmt.Sprint(dir, "/", size)
				var err error
				if random.IntN(writeOneIn) == 0 {
					_, err = c.Set(ctx, path, make([]byte, size), framework.Idempotent())
				} else {
					_, _, err = c.Get(ctx, path)
				}
				if ctx.Err() == nil && assert.NoError(t, err) {
					moved.Add(int64(size))
				}
			}
		})
	}
	workers.Wait()
	return moved.Load()
}

func TestAClientsOwnTrafficCostsItNoLease(t *testing.T) {
	for _, megabits := range []int{2, 20, 100} {
		for name, writeOneIn := range map[string]int{"reads": 1 << 30, "both": 2, "writes": 1} {
			t.Run(fmt.Sprint(megabits, " Mbit/s of ", name), func(t *testing.T) {
				simulate(t, func(s *scene) {
					for _, size := range sizes[1:] {
						s.create(fmt.Sprint("/data/", size), size)
					}
					s.relay.Limit(megabits * megabit)
					c := s.client()
					held := s.hold(c, "/lock")
					time.Sleep(c.SessionTimeout()) // The first deadline is further away than later ones.

					length := 400 * time.Second / time.Duration(megabits)
					ctx, cancel := context.WithTimeout(s.Context(), length)
					defer cancel()
					moved := load(ctx, s.T, c, "/data", writeOneIn)
					assert.NoError(s, context.Cause(held.Context()))
					assert.LessOrEqual(s, s.dials.Load(), int32(2), "only the first burst may be too much")
					assert.Greater(s, float64(moved), length.Seconds()*float64(megabits*megabit)/2, "the link is kept busy")
				})
			})
		}
	}
}

func TestALeaseSurvivesTrafficOnARealServer(t *testing.T) {
	t.Parallel()
	dir := testkit.Path()
	other := testkit.Client(t)
	for _, size := range sizes[1:] {
		_, err := other.Create(t.Context(), fmt.Sprint(dir, "/", size), make([]byte, size), framework.Parents())
		require.NoError(t, err)
	}
	c, relay := testkit.Relayed(t, framework.WithSessionTimeout(6*time.Second))
	relay.Limit(20 * megabit)
	held := testkit.Go(t, mutex.New(c, dir+"/lock").Lock).Must(t)
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Second)
	defer cancel()
	assert.Positive(t, load(ctx, t, c, dir, 4))
	assert.NoError(t, context.Cause(held.Context()))
}

func TestALockDoesNotWaitBehindABacklogOfReads(t *testing.T) {
	simulate(t, func(s *scene) {
		s.create("/large", large)
		s.create("/lock", 0)
		s.relay.Limit(20 * megabit)
		c := s.client()
		_, _, err := c.Get(s.Context(), "/large")
		require.NoError(s, err)
		for range 100 { // These take 40 s.
			testkit.Go(s, func(ctx context.Context) ([]byte, error) {
				data, _, err := c.Get(ctx, "/large")
				return data, err
			})
		}
		time.Sleep(time.Second)
		start := time.Now()
		s.hold(c, "/lock")
		assert.Less(s, time.Since(start), time.Second)
	})
}

// The session has no way to know the size of these replies when it asks.
func TestASessionOutlastsADownloadOfSeveralTimeouts(t *testing.T) {
	simulate(t, func(s *scene) {
		s.create("/large", large)
		s.relay.Limit(2 * megabit)
		c := s.client()
		id := c.SessionID()
		var readers sync.WaitGroup
		for range 16 {
			readers.Go(func() {
				_, _, err := c.Get(s.Context(), "/large")
				assert.NoError(s, err)
			})
		}
		readers.Wait()
		require.NoError(s, c.Sync(s.Context(), "/"))
		assert.Equal(s, id, c.SessionID())
		assert.EqualValues(s, 1, s.dials.Load())
	})
}

func TestASessionIsResumedAfterAResetInALongDownload(t *testing.T) {
	simulate(t, func(s *scene) {
		s.create("/large", large)
		s.relay.Limit(megabit / 4)
		c := s.client()
		id := c.SessionID()
		time.AfterFunc(c.SessionTimeout()*3/2, s.relay.Reset)
		_, _, err := c.Get(s.Context(), "/large")
		assert.NoError(s, err)
		assert.Equal(s, id, c.SessionID())
	})
}

func TestARequestThatNoLeaseCouldOutlastIsRefused(t *testing.T) {
	simulate(t, func(s *scene) {
		s.create("/large", large)
		s.relay.Limit(megabit / 4)
		c := s.client()
		held := s.hold(c, "/lock")
		_, _, err := c.Get(s.Context(), "/large")
		assert.ErrorIs(s, err, framework.ErrTooLarge)
		_, err = c.Set(s.Context(), "/large", make([]byte, large), framework.Idempotent())
		assert.ErrorIs(s, err, framework.ErrTooLarge)
		assert.NoError(s, context.Cause(held.Context()))
	})
}

// Silence is allowed for while a large request may be on its way, but not until it costs the lease.
func TestALeaseSurvivesAConnectionThatDiesUnderAnUpload(t *testing.T) {
	simulate(t, func(s *scene) {
		s.create("/large", 0)
		c := s.client()
		held := s.hold(c, "/lock")
		time.Sleep(c.SessionTimeout())

		s.relay.Silence(zktest.Both)
		s.relay = s.ensemble.NewRelay() // New connections work.
		_, err := c.Set(s.Context(), "/large", make([]byte, large), framework.Idempotent())
		assert.NoError(s, err)
		assert.NoError(s, context.Cause(held.Context()))
	})
}

func TestAnIdleClientIsSmall(t *testing.T) {
	const clients = 100
	testkit.Client(t)
	before := testkit.Memory()
	for range clients {
		require.NoError(t, testkit.Client(t).Sync(t.Context(), "/"))
	}
	assert.Less(t, (testkit.Memory()-before)/clients, 100_000)
}
