package redislock_test

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/backends/redislock"
	"github.com/docent-go/docent/internal/storetest"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/zktest"
)

// brief is both the expiry and the restart wait in tests that sit the wait out.
const brief = 2 * time.Second

// withoutInfo returns the arguments of a server on which INFO is forbidden, and keys are
// limited to a pattern.
func withoutInfo(keys string) []string {
	return []string{"--user", "default", "on", "nopass", keys, "+@all", "-info"}
}

// wary returns a store with a brief restart wait, whose clients no relay can cut off.
func (s *site) wary(clients ...redis.UniversalClient) *redislock.Store {
	return s.store(clients, redislock.WithRestartWait(brief), redislock.NoFencing())
}

// holdUnaware takes the lock and is then cut off, so that only its deadline ends the lease.
func (s *site) holdUnaware() *lease.Lease {
	s.Helper()
	l := s.lock(s.mutex(redislock.WithTTL(brief), redislock.NoFencing()))
	for i, relay := range s.relays {
		s.untilHeldOn(i)
		relay.Refuse(true)
	}
	return l
}

// requireSucceeds checks that each rival gets the lock, but only after the holder's deadline.
func (s *site) requireSucceeds(holder *lease.Lease, rivals ...*redislock.Store) {
	s.Helper()
	var turns []*testkit.Future[time.Time]
	deadline := holder.ValidUntil()
	for _, rival := range rivals {
		turns = append(turns, testkit.Go(s, func(ctx context.Context) (granted time.Time, err error) {
			err = lease.Do(ctx, rival.Mutex(name), func(context.Context) error {
				granted = time.Now()
				return nil
			})
			return granted, err
		}))
	}
	for _, turn := range turns {
		require.True(s, turn.Must(s).After(deadline), "two holders at once")
	}
}

// replicate makes replica follow the server at addr, and waits until it does.
func (s *site) replicate(replica redis.UniversalClient, addr string) {
	s.Helper()
	host, port, _ := net.SplitHostPort(addr)
	require.NoError(s, replica.Do(s.ctx, "REPLICAOF", host, port).Err())
	testkit.Until(s, "it is in sync", func() bool {
		role, err := replica.Do(s.ctx, "ROLE").Slice()
		return err == nil && role[3] == "connected"
	})
}

// promptSync spares a replica the five seconds for which a primary waits for others.
var promptSync = []string{"--repl-diskless-sync-delay", "0"}

func TestARestartedServerGrantsNothingUntilEarlierHoldsHaveEnded(t *testing.T) {
	for server, c := range map[string]struct {
		args     []string
		snapshot bool
	}{
		"empty":                             {},
		"from a snapshot":                   {snapshot: true},
		"from a log":                        {args: []string{"--appendonly", "yes"}},
		"empty, INFO forbidden":             {args: withoutInfo("~*")},
		"from a snapshot, INFO forbidden":   {args: withoutInfo("~*"), snapshot: true},
		"from a snapshot, INFO removed":     {args: []string{"--rename-command", "INFO", ""}, snapshot: true},
		"from a snapshot, few keys allowed": {args: withoutInfo("~" + name + "*"), snapshot: true},
	} {
		t.Run(server, func(t *testing.T) {
			s := newSite(t, 1, c.args...)
			veteran := s.wary(s.direct...)
			s.turn(veteran.Mutex(name))
			s.exhaustBurst(veteran)
			if c.snapshot {
				require.NoError(t, s.direct[0].Save(s.ctx).Err())
			}
			holder := s.holdUnaware()
			require.NoError(t, s.servers[0].Restart())
			s.requireSucceeds(holder, veteran, s.wary(s.direct...))
		})
	}
}

// exhaustBurst makes so many attempts that the store's next is unlikely to be thorough.
func (s *site) exhaustBurst(store *redislock.Store) {
	for range 200 {
		s.turn(store.Mutex(name))
	}
}

func TestRedlockCountsNoVoteOfARestartedServer(t *testing.T) {
	s := newSite(t, 3)
	rival := s.wary(s.direct...)
	s.turn(rival.Mutex(name))
	holder := s.holdUnaware()
	require.NoError(t, s.servers[0].Restart())
	require.NoError(t, s.servers[1].Restart())
	s.requireSucceeds(holder, rival)
}

func TestRedlockGoesOnWhileAMinorityWaits(t *testing.T) {
	s := newSite(t, 3)
	// Servers 1 and 2 both vote for this lock, and so have done their waiting.
	require.NoError(t, s.direct[0].Set(s.ctx, name, "another's", 0).Err())
	store := s.wary(s.direct...)
	s.turn(store.Mutex(name))
	require.NoError(t, s.servers[0].Restart())
	_, err := store.Mutex("another").TryLock(s.ctx)
	require.NoError(t, err)
}

func TestAPromotedReplicaGrantsNothingUntilEarlierHoldsHaveEnded(t *testing.T) {
	for server, args := range map[string][]string{"with INFO": nil, "without INFO": withoutInfo("~*")} {
		t.Run(server, func(t *testing.T) {
			s := newSite(t, 1, append(args, promptSync...)...)
			replica := storetest.RedisClients(t, storetest.StartRedis(t, args...).Addr())[0]
			link := zktest.NewTCPRelay(t, s.servers[0].Addr())
			s.turn(s.wary(s.direct...).Mutex(name))
			s.turn(s.wary(replica).Mutex(name)) // so that its age is no reason to wait
			s.replicate(replica, link.Addr())
			link.Refuse(true)

			holder := s.holdUnaware()
			require.NoError(t, replica.Do(s.ctx, "REPLICAOF", "NO", "ONE").Err())
			s.requireSucceeds(holder, s.wary(replica))
		})
	}
}

func TestASentinelFailoverGivesNoSecondHolder(t *testing.T) {
	s := newSite(t, 1, promptSync...)
	replica := storetest.RedisClients(t, storetest.StartRedis(t).Addr())[0]
	s.replicate(replica, s.servers[0].Addr())
	config := filepath.Join(t.TempDir(), "sentinel.conf")
	monitor := "sentinel monitor main " + strings.Replace(s.servers[0].Addr(), ":", " ", 1) + " 1\n"
	require.NoError(t, os.WriteFile(config, []byte(monitor), 0o600))
	addr := storetest.StartSentinel(t, config).Addr()
	sentinel := redis.NewSentinelClient(&redis.Options{Addr: addr})
	t.Cleanup(func() { _ = sentinel.Close() })
	client := redis.NewFailoverClient(&redis.FailoverOptions{MasterName: "main", SentinelAddrs: []string{addr}})
	t.Cleanup(func() { _ = client.Close() })

	rival := s.wary(client)
	s.turn(rival.Mutex(name))
	testkit.Until(t, "the failover begins", func() bool { return sentinel.Failover(s.ctx, "main").Err() == nil })
	testkit.Until(t, "the replica is the primary", func() bool {
		primary, err := sentinel.GetMasterAddrByName(s.ctx, "main").Result()
		return err == nil && strings.Join(primary, ":") != s.servers[0].Addr()
	})
	// The old primary has yet to hear of it, and nothing it does now reaches the new one.
	holder := s.holdUnaware()
	s.servers[0].Kill()
	s.requireSucceeds(holder, rival)
}

func TestAPrimaryThatMustHaveAReplicaRenewsNothingWithoutOne(t *testing.T) {
	s := newSite(t, 1)
	l := s.lock(s.mutex(redislock.WithTTL(brief)))
	s.configure("min-replicas-to-write", "1")
	s.untilLost(l, "did not confirm a renewal")
}

func TestTheRestartWaitIsOnByDefaultAndSaysWhy(t *testing.T) {
	s := newSite(t, 1)
	for ttl, least := range map[time.Duration]time.Duration{9 * time.Second: 30 * time.Second, time.Hour: time.Hour} {
		var log bytes.Buffer
		started := time.Now()
		require.NoError(t, s.servers[0].Restart())
		store := redislock.New(s.direct[0], redislock.WithTTL(ttl), redislock.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
		_, err := store.Mutex(name).TryLock(s.ctx)
		require.ErrorIs(t, err, lease.ErrUnavailable)
		require.ErrorContains(t, err, "Redis at "+s.servers[0].Addr()+" has just started or restarted, and grants no lock for another")

		ctx, cancel := context.WithCancel(s.ctx)
		wait := testkit.Go(t, func(context.Context) (*lease.Lease, error) { return store.Mutex(name).Lock(ctx) })
		s.untilInLine(1)
		alive := func() string { return s.direct[0].HVals(s.ctx, name+":docent-alive").Val()[0] }
		first := alive()
		testkit.Until(t, "it has had an answer and asks again", func() bool { return alive() != first })
		cancel()
		_, err = wait.Result()
		require.ErrorIs(t, err, context.Canceled)
		require.ErrorContains(t, err, "restarted")

		require.NoError(t, store.Close())
		require.Equal(t, 1, strings.Count(log.String(), "restarted"))
		_, logged, _ := strings.Cut(log.String(), "wait=")
		left, err := time.ParseDuration(strings.TrimSpace(logged))
		require.NoError(t, err)
		assert.Greater(t, left, least-time.Since(started))
	}
}

func TestANewStoreDoesNotWaitAgain(t *testing.T) {
	for server, c := range map[string]struct {
		args []string
		left []string
	}{
		"with INFO":          {nil, []string{}},
		"without INFO":       {withoutInfo("~*"), []string{"docent:epoch"}},
		"limited to a scope": {withoutInfo("~app:locks/*"), []string{"app:locks/docent:epoch"}},
	} {
		t.Run(server, func(t *testing.T) {
			s := newSite(t, 1, c.args...)
			s.turn(s.wary(s.direct...).Mutex("app:locks/first"))
			l, err := s.wary(s.direct...).Mutex("app:locks/second").TryLock(s.ctx)
			require.NoError(t, err)
			require.NoError(t, l.Release(s.ctx))
			assert.Equal(t, c.left, s.direct[0].Keys(s.ctx, "*epoch").Val())
		})
	}
}

func TestOneWaitServesAllLocksThatCannotShareARecord(t *testing.T) {
	s := newSite(t, 1, withoutInfo("~job*")...)
	store := s.wary(s.direct...)
	var n int
	testkit.Until(t, "a lock of a new name is granted at once", func() bool {
		n++
		_, err := store.Mutex("job" + strconv.Itoa(n)).TryLock(s.ctx)
		return err == nil
	})
	assert.Equal(t, []string{"job1:docent-epoch"}, s.direct[0].Keys(s.ctx, "*epoch").Val())
	assert.Positive(t, s.direct[0].TTL(s.ctx, "job1:docent-epoch").Val())
}

func TestWaitersStandInLineDuringTheRestartWait(t *testing.T) {
	s := newSite(t, 1)
	store := s.store(s.direct, redislock.WithRestartWait(time.Hour))
	for i := range int64(2) {
		testkit.Go(t, store.Mutex(name).Lock)
		s.untilInLine(i + 1)
	}
	_, err := store.Mutex(name).TryLock(s.ctx)
	require.ErrorContains(t, err, "restarted")
}

func TestTokenIsZeroOnAServerThatHasOrIsAReplica(t *testing.T) {
	s := newSite(t, 1, promptSync...)
	server := storetest.StartRedis(t, "--replica-read-only", "no")
	replica := storetest.RedisClients(t, server.Addr())
	m := s.mutex()
	require.Positive(t, s.turn(m))

	s.replicate(replica[0], s.servers[0].Addr())
	assert.Zero(t, s.turn(m))
	assert.Zero(t, s.turn(s.store(replica).Mutex("another")))

	server.Kill()
	testkit.Until(t, "the primary has noticed", func() bool {
		return strings.Contains(s.direct[0].Info(s.ctx, "replication").Val(), "connected_slaves:0")
	})
	assert.Zero(t, s.turn(m), "a replica that is out of touch may have been promoted")
}
