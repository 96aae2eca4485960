package redislock_test

import (
	"context"
	"flag"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/backends/redislock"
	"github.com/docent-go/docent/internal/storetest"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/zktest"
)

// What every store promises is tested in test/conformance. These tests are of what
// is particular to Redis.
func TestMain(m *testing.M) {
	logging.Disable()
	_ = flag.Set("test.parallel", "12") // the tests mostly wait
	testkit.Main(m)
}

const (
	name = "lock"
	// short is the expiry in tests that wait for a renewal.
	short = 5 * time.Second
)

// A site is a test's own servers, each with a direct client and a relay.
type site struct {
	*testing.T
	ctx     context.Context
	servers []*storetest.Server
	direct  []redis.UniversalClient
	relays  []*zktest.TCPRelay
}

func newSite(t *testing.T, servers int, args ...string) *site {
	t.Parallel()
	s := &site{T: t, ctx: testkit.Context(t)}
	for range servers {
		server := storetest.StartRedis(t, args...)
		s.servers = append(s.servers, server)
		s.direct = append(s.direct, storetest.RedisClients(t, server.Addr())...)
		s.relays = append(s.relays, zktest.NewTCPRelay(t, server.Addr()))
	}
	return s
}

// clients returns a new client behind each relay.
func (s *site) clients() (clients []redis.UniversalClient) {
	for _, relay := range s.relays {
		clients = append(clients, storetest.RedisClients(s, relay.Addr())...)
	}
	return clients
}

// store returns a store that, unless opts say otherwise, has no restart wait and whose locks
// do not expire during a test.
func (s *site) store(clients []redis.UniversalClient, opts ...redislock.Option) *redislock.Store {
	store := redislock.NewRedlock(clients, append([]redislock.Option{redislock.WithTTL(time.Hour), redislock.WithRestartWait(0)}, opts...)...)
	s.Cleanup(func() { require.NoError(s, store.Close()) })
	return store
}

func (s *site) mutex(opts ...redislock.Option) lease.Locker {
	return s.store(s.clients(), opts...).Mutex(name)
}

func (s *site) lock(m lease.Locker) *lease.Lease {
	s.Helper()
	l, err := m.Lock(s.ctx)
	require.NoError(s, err)
	return l
}

// turn takes the lock, releases it and returns the token.
func (s *site) turn(m lease.Locker) int64 {
	s.Helper()
	l := s.lock(m)
	require.NoError(s, l.Release(s.ctx))
	return l.Token()
}

func (s *site) requireBusy(m lease.Locker) {
	s.Helper()
	_, err := m.TryLock(s.ctx)
	require.ErrorIs(s, err, lease.ErrBusy)
}

// untilHeldOn waits until the lock's key is on each of those servers.
func (s *site) untilHeldOn(servers ...int) {
	s.Helper()
	for _, i := range servers {
		testkit.Until(s, "the key is set", func() bool { return s.direct[i].Exists(s.ctx, name).Val() == 1 })
	}
}

// untilInLine waits until so many stand in line on the first server.
func (s *site) untilInLine(n int64) {
	s.Helper()
	testkit.Until(s, "they are in line", func() bool { return s.direct[0].ZCard(s.ctx, name+":docent-line").Val() == n })
}

func (s *site) untilLost(l *lease.Lease, why string) {
	s.Helper()
	testkit.Receive(s, l.Context().Done())
	require.ErrorIs(s, context.Cause(l.Context()), lease.ErrLost)
	require.ErrorContains(s, context.Cause(l.Context()), why)
}

// A recorder is a go-redis hook that notes the commands sent.
type recorder struct {
	mu    sync.Mutex
	names []string
}

func (r *recorder) DialHook(next redis.DialHook) redis.DialHook { return next }

func (r *recorder) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (r *recorder) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		r.mu.Lock()
		r.names = append(r.names, cmd.Name())
		r.mu.Unlock()
		return next(ctx, cmd)
	}
}

func (r *recorder) sent() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.names)
}
