package redislock_test

import (
	"bytes"
	"context"
	"errors"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/backends/redislock"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/zktest"
)

const counter = "docent:token"

func TestAFreeLockCostsOneRequestToTakeAndOneToRelease(t *testing.T) {
	s := newSite(t, 1)
	clients, r := s.clients(), new(recorder)
	clients[0].AddHook(r)
	m := s.store(clients).Mutex(name)
	s.turn(m) // connects and loads the scripts
	before := len(r.sent())
	s.turn(m)
	assert.Equal(t, []string{"evalsha", "evalsha"}, r.sent()[before:])
}

func TestCancelEndsAnAcquireThatTheServerNeverAnswers(t *testing.T) {
	s := newSite(t, 1)
	clients, r := s.clients(), new(recorder)
	clients[0].AddHook(r)
	m := s.store(clients).Mutex(name)
	for range 5 { // prompt answers, so that the next request is sent direct
		s.turn(m)
	}
	s.relays[0].Silence(zktest.ToServer)
	before := len(r.sent())
	ctx, cancel := context.WithCancel(s.ctx)
	wait := testkit.Go(t, func(context.Context) (*lease.Lease, error) { return m.Lock(ctx) })
	testkit.Until(t, "it has asked", func() bool { return len(r.sent()) > before })
	cancel()
	_, err := wait.Result()
	require.ErrorIs(t, err, context.Canceled)

	// The request arrives after all, before or after the one that withdraws it.
	s.relays[0].Heal()
	s.turn(m)
	s.turn(s.mutex())
}

func TestReleaseWakesTheFirstWaiterAlone(t *testing.T) {
	s := newSite(t, 1)
	l := s.lock(s.mutex())
	var waits []*testkit.Future[*lease.Lease]
	for i := range int64(3) {
		waits = append(waits, testkit.Go(t, s.mutex().Lock))
		s.untilInLine(i + 1)
	}
	line := s.direct[0].ZRange(s.ctx, name+":docent-line", 0, -1).Val()
	testkit.Until(t, "all listen", func() bool { return len(s.direct[0].PubSubChannels(s.ctx, "docent:*").Val()) == 3 })
	calls := s.direct[0].PSubscribe(s.ctx, "docent:*")
	defer calls.Close()
	_, err := calls.Receive(s.ctx)
	require.NoError(t, err)

	for i, wait := range waits {
		require.NoError(t, l.Release(s.ctx))
		call, err := calls.ReceiveMessage(s.ctx)
		require.NoError(t, err)
		assert.Equal(t, line[i], call.Payload)
		assert.Contains(t, s.direct[0].PubSubChannels(s.ctx, "docent:*").Val(), call.Channel)
		l = wait.Must(t)
	}
	require.NoError(t, l.Release(s.ctx))
	assert.Equal(t, []string{counter}, s.direct[0].Keys(s.ctx, "*").Val(), "nothing else is left")
}

// A waiter polls once a second, so without being woken these turns would take
// longer than the test's patience.
func TestWaitersDoNotDependOnPolling(t *testing.T) {
	s := newSite(t, 1)
	m := s.mutex()
	l := s.lock(m)
	for range 2 * testkit.Patience / time.Second {
		next := testkit.Go(t, m.Lock)
		testkit.Until(t, "it is in line", func() bool { return s.direct[0].Exists(s.ctx, name+":docent-line").Val() == 1 })
		require.NoError(t, l.Release(s.ctx))
		l = next.Must(t)
	}
}

func TestTokensGrowThroughARestartOrAClockSetBack(t *testing.T) {
	s := newSite(t, 1)
	m := s.mutex()
	first := s.turn(m)
	require.Positive(t, first)
	require.NoError(t, s.servers[0].Restart())
	require.Greater(t, s.turn(m), first, "the counter is lost")

	ahead := first + time.Hour.Microseconds()
	require.NoError(t, s.direct[0].Set(s.ctx, counter, ahead, 0).Err())
	assert.Equal(t, []int64{ahead + 1, ahead + 2}, []int64{s.turn(m), s.turn(m)}, "the clock is behind the counter")
}

func TestTokenIsZeroWhereServersCanChange(t *testing.T) {
	s := newSite(t, 1)
	ring := redis.NewRing(&redis.RingOptions{Addrs: map[string]string{"only": s.servers[0].Addr()}})
	t.Cleanup(func() { _ = ring.Close() })
	assert.Zero(t, s.turn(s.store([]redis.UniversalClient{ring}).Mutex(name)))
	assert.Zero(t, s.turn(s.mutex(redislock.NoFencing())))
	assert.Empty(t, s.direct[0].Keys(s.ctx, "*").Val())
}

// newCluster returns a cluster of one node.
func newCluster(t *testing.T) *site {
	args := []string{"--cluster-enabled", "yes", "--cluster-announce-ip", "127.0.0.1"}
	version, err := exec.Command("redis-server", "--version").Output()
	require.NoError(t, err)
	if !bytes.Contains(version, []byte(" v=6.")) { // Redis 6 cannot be told which port to use.
		args = append(args, "--cluster-port", strconv.Itoa(zktest.ReservePort(t)))
	}
	s := newSite(t, 1, args...)
	require.NoError(t, s.direct[0].ClusterAddSlotsRange(s.ctx, 0, 16383).Err())
	return s
}

func TestLocksWorkOnAClusterBehindOneAddress(t *testing.T) {
	s := newCluster(t)
	for _, key := range []string{"plain", "a{tag}b"} {
		assert.Zero(t, s.lock(s.store(s.clients()).Mutex(key)).Token())
		s.requireBusy(s.store(s.clients(), redislock.NoFencing()).Mutex(key))
	}
}

func TestARefusedKeyIsNamed(t *testing.T) {
	s := newSite(t, 1, "--user", "default", "on", "nopass", "~app:*", "+@all")
	_, err := s.store(s.direct).Mutex("app:job").Lock(s.ctx)
	require.ErrorContains(t, err, `must allow the keys "app:job" and "app:job:docent-*", and "docent:token" for fencing`)
	assert.True(t, redis.IsPermissionError(err))
	s.turn(s.store(s.direct, redislock.NoFencing()).Mutex("app:job"))
}

func TestLocksWorkOnACluster(t *testing.T) {
	s := newCluster(t)
	cluster := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{s.servers[0].Addr()}})
	t.Cleanup(func() { _ = cluster.Close() })
	store := s.store([]redis.UniversalClient{cluster})
	for _, key := range []string{"plain", "a{tag}b", "open{"} {
		l := s.lock(store.Mutex(key))
		assert.Zero(t, l.Token())
		s.requireBusy(store.Mutex(key))
	}
	_, err := store.Mutex("no{}tag").Lock(s.ctx)
	require.ErrorContains(t, err, "hash tag")
}

func TestHolderLearnsOfARestartThatLostItsKey(t *testing.T) {
	s := newSite(t, 1)
	old := s.lock(s.mutex(redislock.WithTTL(2 * short)))
	require.NoError(t, s.servers[0].Restart())
	next := s.lock(s.mutex())
	require.Greater(t, next.Token(), old.Token())
	s.untilLost(old, "its key is gone")

	require.ErrorIs(t, old.Release(s.ctx), lease.ErrLost)
	s.requireBusy(s.mutex())
	assert.Greater(t, s.direct[0].PTTL(s.ctx, name).Val(), time.Minute, "the loser's renewal changed nothing")
}

func TestReleaseNeverRemovesAnothersKey(t *testing.T) {
	s := newSite(t, 1)
	l := s.lock(s.mutex())
	require.NoError(t, s.direct[0].Set(s.ctx, name, "another's", 0).Err())
	require.ErrorIs(t, l.Release(s.ctx), lease.ErrLost)
	assert.Equal(t, "another's", s.direct[0].Get(s.ctx, name).Val())
}

func TestSharesANameWithRedsync(t *testing.T) {
	s := newSite(t, 1)
	theirs := redsync.New(goredis.NewPool(s.direct[0])).NewMutex(name, redsync.WithExpiry(time.Hour), redsync.WithTimeoutFactor(0.1))
	ours := s.store(s.clients()).Mutex(" " + name + "/ ")
	require.NoError(t, theirs.LockContext(s.ctx))
	s.requireBusy(ours)

	wait := testkit.Go(t, ours.Lock)
	testkit.Until(t, "it is in line", func() bool { return s.direct[0].Exists(s.ctx, name+":docent-line").Val() == 1 })
	_, err := theirs.UnlockContext(s.ctx) // wakes nobody
	require.NoError(t, err)
	wait.Must(t)
	require.ErrorContains(t, theirs.TryLockContext(s.ctx), "taken")
}

func TestWhatCannotSucceedFailsAtOnceAndSaysWhy(t *testing.T) {
	s := newSite(t, 1)
	one := s.clients()
	require.NoError(t, s.direct[0].RPush(s.ctx, "list", "item").Err())
	require.NoError(t, s.direct[0].Do(s.ctx, "ACL", "SETUSER", "app", "on", ">secret", "~*", "+@all").Err())
	stranger := redis.NewClient(&redis.Options{Addr: s.servers[0].Addr(), Username: "app", Password: "wrong"})
	t.Cleanup(func() { _ = stranger.Close() })
	closed := s.store(one)
	require.NoError(t, closed.Close())

	for why, m := range map[string]lease.Locker{
		"no server":      s.store(nil).Mutex(name),
		"nil":            s.store([]redis.UniversalClient{(*redis.Client)(nil)}).Mutex(name),
		"listed twice":   s.store(append(s.clients(), one...)).Mutex(name),
		"at least 100ms": s.mutex(redislock.WithTTL(15)),
		"token counter":  s.store(one).Mutex(counter),
		"restart wait":   s.mutex(redislock.WithRestartWait(15)),
		"reserved":       s.store(one).Mutex("docent:epoch"),
		"WRONGTYPE":      s.store(one).Mutex("list"),
		"WRONGPASS":      s.store([]redis.UniversalClient{stranger}).Mutex(name),
		"closed":         closed.Mutex(name),
	} {
		_, err := m.Lock(s.ctx)
		require.ErrorContains(t, err, why)
		assert.True(t, strings.HasPrefix(err.Error(), "redislock: lock "), err)
		require.NotErrorIs(t, err, lease.ErrUnavailable)
		require.NotErrorIs(t, err, context.DeadlineExceeded)
	}
	assert.EqualValues(t, 1, s.direct[0].LLen(s.ctx, "list").Val())
}

func TestLockWaitsOutAServerThatIsReadOnlyOrFull(t *testing.T) {
	s := newSite(t, 1)
	m := s.mutex()
	for setting, why := range map[string]string{"min-replicas-to-write": "NOREPLICAS", "maxmemory": "OOM"} {
		require.NoError(t, s.direct[0].ConfigSet(s.ctx, setting, "1").Err())
		wait := testkit.Go(t, m.Lock)
		_, err := m.TryLock(s.ctx)
		require.ErrorIs(t, err, lease.ErrUnavailable)
		require.ErrorContains(t, err, why)
		require.NoError(t, s.direct[0].ConfigSet(s.ctx, setting, "0").Err())
		require.NoError(t, wait.Must(t).Release(s.ctx))
	}
}

func TestLockWaitsOutAServerThatIsAReplicaOrBusy(t *testing.T) {
	s := newSite(t, 1, "--lua-time-limit", "100")
	m := s.mutex()
	requireWaits := func(why string, end ...any) {
		testkit.Until(t, "the server says "+why, func() bool {
			l, err := m.TryLock(s.ctx)
			if err == nil {
				_ = l.Release(s.ctx)
			}
			return errors.Is(err, lease.ErrUnavailable) && strings.Contains(err.Error(), why)
		})
		wait := testkit.Go(t, m.Lock)
		require.NoError(t, s.direct[0].Do(s.ctx, end...).Err())
		require.NoError(t, wait.Must(t).Release(s.ctx))
	}

	require.NoError(t, s.direct[0].Do(s.ctx, "REPLICAOF", "127.0.0.1", zktest.ReservePort(t)).Err())
	requireWaits("READONLY", "REPLICAOF", "NO", "ONE")

	// A client that retried would start the script again.
	once := redis.NewClient(&redis.Options{Addr: s.servers[0].Addr(), MaxRetries: -1})
	defer once.Close()
	testkit.Go(t, func(ctx context.Context) (any, error) { return once.Eval(ctx, "while true do end", nil).Result() })
	requireWaits("BUSY", "SCRIPT", "KILL")
}
