// Package conformance checks that every [lease.Locker] keeps the same promises,
// on real servers and through a relay that breaks the network.
package conformance

import (
	"context"
	"flag"
	"io"
	"log"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/backends/etcdlock"
	"github.com/docent-go/docent/backends/redislock"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/storetest"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/zktest"
)

// The session timeouts or expiries of clients.
const (
	// short is for tests that see a renewal or an expiry.
	short = 6 * time.Second
	// long is for the rest, so that no expiry can cover up what a client left behind.
	long = time.Minute
)

// A store is one implementation of the contract.
type store struct {
	name    string
	fenced  bool
	addrs   []string
	connect func(t *testing.T, addrs []string, ttl time.Duration) client
	// waiters returns a function that counts those in line behind a lock's holder.
	waiters func(t *testing.T, addrs []string, lock string) func() int
	// evict takes the lock from its only contender, as an operator might.
	evict func(s scene)
}

// A client stands for one process. It is closed when the test ends.
type client struct {
	io.Closer
	mutex     func(name string) lease.NamedLocker
	reentrant func(name string) lease.NamedLocker
}

var stores []store

func TestMain(m *testing.M) {
	logging.Disable()
	_ = flag.Set("test.parallel", "10") // the tests mostly wait
	code, err := run(m)
	if err == nil && code == 0 {
		err = goleak.Find()
	}
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

func run(m *testing.M) (int, error) {
	ctx := context.Background()
	var redises []string
	for range 3 {
		server, err := storetest.RunRedis(ctx)
		if err != nil {
			return 0, err
		}
		defer server.Close()
		redises = append(redises, server.Addr())
	}
	etcd, err := storetest.RunEtcd(ctx, storetest.NoFsync)
	if err != nil {
		return 0, err
	}
	defer etcd.Close()
	zooKeeper, err := zktest.Run(ctx)
	if err != nil {
		return 0, err
	}
	defer zooKeeper.Close()
	stores = []store{
		{"ZooKeeper", true, []string{zooKeeper.Addr()}, connectZooKeeper, zooKeeperWaiters, evictZooKeeper},
		{"Redis", true, redises[:1], connectRedis, redisWaiters, evictRedis},
		{"Redlock", false, redises, connectRedis, redisWaiters, evictRedis},
		{"etcd", true, []string{etcd.Addr()}, connectEtcd, etcdWaiters, evictEtcd},
	}
	return m.Run(), nil
}

func connectZooKeeper(t *testing.T, addrs []string, ttl time.Duration) client {
	c, err := framework.New(addrs[0], framework.WithSessionTimeout(ttl))
	require.NoError(t, err)
	closeAtEnd(t, c)
	return client{
		Closer:    c,
		mutex:     func(name string) lease.NamedLocker { return mutex.New(c, name) },
		reentrant: func(name string) lease.NamedLocker { return mutex.New(c, name, mutex.Reentrant()) },
	}
}

func zooKeeperWaiters(t *testing.T, addrs []string, lock string) func() int {
	m := mutex.New(testkit.Connect(t, addrs[0]), lock)
	return func() int {
		all, err := m.Participants(t.Context())
		require.NoError(t, err)
		return max(len(all)-1, 0)
	}
}

func evictZooKeeper(s scene) {
	c := testkit.Connect(s, s.addrs[0])
	require.NoError(s, c.Delete(s.ctx, s.lock+"/"+testkit.Children(s, c, s.lock, 1)[0]))
}

func connectRedis(t *testing.T, addrs []string, ttl time.Duration) client {
	clients := storetest.RedisClients(t, addrs...)
	s := redislock.NewRedlock(clients, redislock.WithTTL(ttl), redislock.WithRestartWait(0))
	closeAtEnd(t, s)
	return client{
		Closer:    s,
		mutex:     func(name string) lease.NamedLocker { return s.Mutex(name) },
		reentrant: func(name string) lease.NamedLocker { return s.Mutex(name, redislock.Reentrant()) },
	}
}

func redisWaiters(t *testing.T, addrs []string, lock string) func() int {
	clients := storetest.RedisClients(t, addrs...)
	return func() int {
		line, votes := map[string]bool{}, map[string]int{}
		for _, c := range clients {
			ids, err := c.ZRange(t.Context(), lock+":docent-line", 0, -1).Result()
			require.NoError(t, err)
			for _, id := range ids {
				line[id] = true
			}
			holder, _, _ := strings.Cut(c.Get(t.Context(), lock).Val(), ":")
			votes[holder]++
		}
		// A holder may still be in line on a server that did not vote for it.
		maps.DeleteFunc(line, func(id string, _ bool) bool { return votes[id] > len(clients)/2 })
		return len(line)
	}
}

func evictRedis(s scene) {
	for _, c := range storetest.RedisClients(s, s.addrs...) {
		// Redlock's last server may be granting the lock only now.
		testkit.Until(s, "the key is deleted", func() bool { return c.Del(s.ctx, s.lock).Val() == 1 })
	}
}

func connectEtcd(t *testing.T, addrs []string, ttl time.Duration) client {
	s := etcdlock.New(storetest.EtcdClient(t, addrs...), etcdlock.WithTTL(ttl))
	closeAtEnd(t, s)
	return client{
		Closer:    s,
		mutex:     func(name string) lease.NamedLocker { return s.Mutex(name) },
		reentrant: func(name string) lease.NamedLocker { return s.Mutex(name, etcdlock.Reentrant()) },
	}
}

func etcdWaiters(t *testing.T, addrs []string, lock string) func() int {
	c := storetest.EtcdClient(t, addrs...)
	return func() int {
		all, err := c.Get(t.Context(), lock+"/", clientv3.WithPrefix(), clientv3.WithCountOnly())
		require.NoError(t, err)
		return max(int(all.Count)-1, 0)
	}
}

func evictEtcd(s scene) {
	_, err := storetest.EtcdClient(s, s.addrs...).Delete(s.ctx, s.lock+"/", clientv3.WithPrefix())
	require.NoError(s, err)
}

func closeAtEnd(t *testing.T, c io.Closer) {
	t.Cleanup(func() { require.NoError(t, c.Close()) })
}
