package etcdlock_test

import (
	"context"
	"errors"
	"log"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/backends/etcdlock"
	"github.com/docent-go/docent/internal/storetest"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
)

var shared *storetest.Server

// What every store promises is tested in test/conformance. These tests are of what
// is particular to etcd.
func TestMain(m *testing.M) {
	var err error
	if shared, err = storetest.RunEtcd(context.Background(), storetest.NoFsync); err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	if err := errors.Join(shared.Close(), goleak.Find()); err != nil && code == 0 {
		log.Fatal(err)
	}
	os.Exit(code)
}

// A site is one test's lock.
type site struct {
	*testing.T
	ctx    context.Context
	name   string
	direct *clientv3.Client
}

func newSite(t *testing.T) *site { return siteOn(t, shared) }

func siteOn(t *testing.T, server *storetest.Server) *site {
	t.Parallel()
	return &site{t, testkit.Context(t), testkit.Path(), storetest.EtcdClient(t, server.Addr())}
}

// store returns a store whose locks, unless opts say otherwise, are neither renewed
// nor expire during a test.
func (s *site) store(client *clientv3.Client, opts ...etcdlock.Option) *etcdlock.Store {
	store := etcdlock.New(client, append([]etcdlock.Option{etcdlock.WithTTL(time.Hour)}, opts...)...)
	s.Cleanup(func() { require.NoError(s, store.Close()) })
	return store
}

func (s *site) mutex(opts ...etcdlock.Option) lease.Locker {
	return s.store(s.direct, opts...).Mutex(s.name)
}

func (s *site) lock(m lease.Locker) *lease.Lease {
	s.Helper()
	l, err := m.Lock(s.ctx)
	require.NoError(s, err)
	return l
}

func (s *site) requireBusy(m lease.Locker) {
	s.Helper()
	_, err := m.TryLock(s.ctx)
	require.ErrorIs(s, err, lease.ErrBusy)
}

// line waits until the lock has n keys, and returns them, oldest first.
func (s *site) line(n int) (keys []*mvccpb.KeyValue) {
	s.Helper()
	testkit.Until(s, "the line is so long", func() bool {
		all, err := s.direct.Get(s.ctx, s.name+"/", clientv3.WithPrefix(), clientv3.WithSort(clientv3.SortByCreateRevision, clientv3.SortAscend))
		require.NoError(s, err)
		keys = all.Kvs
		return len(keys) == n
	})
	return keys
}

// removals are the ways in which a key can go without its owner's doing.
var removals = map[string]func(*site, *mvccpb.KeyValue){
	"lease ended": func(s *site, kv *mvccpb.KeyValue) {
		_, err := s.direct.Revoke(s.ctx, clientv3.LeaseID(kv.Lease))
		require.NoError(s, err)
	},
	"key deleted": func(s *site, kv *mvccpb.KeyValue) {
		_, err := s.direct.Delete(s.ctx, string(kv.Key))
		require.NoError(s, err)
	},
}
