package etcdlock_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/docent-go/docent/backends/etcdlock"
	"github.com/docent-go/docent/internal/storetest"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
)

// intercepted returns a client whose single requests pass through intercept, by name.
func (s *site) intercepted(intercept func(method string, send func(context.Context) error) (handled bool, err error)) *clientv3.Client {
	return s.dial(func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		send := func(ctx context.Context) error { return invoke(ctx, method, req, reply, cc, opts...) }
		if handled, err := intercept(path.Base(method), send); handled {
			return err
		}
		return send(ctx)
	})
}

func (s *site) dial(unary grpc.UnaryClientInterceptor) *clientv3.Client {
	client, err := clientv3.New(clientv3.Config{
		Endpoints: s.direct.Endpoints(), Logger: zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(unary)},
	})
	require.NoError(s, err)
	s.Cleanup(func() { _ = client.Close() })
	return client
}

func TestAFreeLockCostsOneRequestToTakeAndOneToRelease(t *testing.T) {
	s := newSite(t)
	var mu sync.Mutex
	var sent []string
	store := s.store(s.intercepted(func(method string, _ func(context.Context) error) (bool, error) {
		mu.Lock()
		defer mu.Unlock()
		if method != "Range" { // only a hold that lasts reads its key, in the background
			sent = append(sent, method)
		}
		return method == "Range", context.DeadlineExceeded
	}))
	for range 2 {
		require.NoError(t, s.lock(store.Mutex(s.name)).Release(s.ctx))
		s.line(0)
	}
	require.NoError(t, store.Close())
	assert.Equal(t, []string{"LeaseGrant", "Txn", "DeleteRange", "Txn", "DeleteRange", "LeaseRevoke"}, sent)
}

func TestTokenIsTheCreateRevision(t *testing.T) {
	s := newSite(t)
	l := s.lock(s.mutex())
	next := testkit.Go(t, s.mutex().Lock)
	keys := s.line(2)
	assert.Equal(t, keys[0].CreateRevision, l.Token())
	require.NoError(t, l.Release(s.ctx))
	assert.Equal(t, keys[1].CreateRevision, next.Must(t).Token())
}

func TestWaiterWhoseKeyIsGoneIsNotGrantedButRejoins(t *testing.T) {
	for how, remove := range removals {
		t.Run(how, func(t *testing.T) {
			s := newSite(t)
			l := s.lock(s.mutex())
			gone := testkit.Go(t, s.mutex().Lock)
			s.line(2)
			behind := testkit.Go(t, s.mutex().Lock)
			remove(s, s.line(3)[1])

			require.NoError(t, l.Release(s.ctx))
			l = behind.Must(t)
			testkit.Until(t, "it acts", func() bool {
				all, err := s.direct.Get(s.ctx, s.name+"/", clientv3.WithPrefix())
				return gone.Done() || err == nil && all.Count == 2
			})
			require.False(t, gone.Done(), "two holders at once")
			require.NoError(t, l.Release(s.ctx))
			assert.Greater(t, gone.Must(t).Token(), l.Token())
		})
	}
}

func TestHolderIsToldWhenItsKeyIsGone(t *testing.T) {
	for how, remove := range removals {
		t.Run(how, func(t *testing.T) {
			s := newSite(t)
			m := s.mutex()
			old := s.lock(m)
			remove(s, s.line(1)[0])
			testkit.Receive(t, old.Context().Done())
			require.ErrorIs(t, context.Cause(old.Context()), lease.ErrLost)

			assert.Greater(t, s.lock(m).Token(), old.Token())
			require.ErrorIs(t, old.Release(s.ctx), lease.ErrLost)
			s.requireBusy(m)
		})
	}
}

func TestPutThatLandsAfterItsOwnDeleteIsSweptAway(t *testing.T) {
	s := newSite(t)
	late := make(chan func(context.Context) error, 1)
	deleted := make(chan struct{})
	markDeleted := sync.OnceFunc(func() { close(deleted) })
	client := s.intercepted(func(method string, send func(context.Context) error) (bool, error) {
		switch method {
		case "Txn":
			late <- send
			return true, context.DeadlineExceeded
		case "DeleteRange":
			defer markDeleted()
			return true, send(s.ctx)
		}
		return false, nil
	})
	_, err := s.store(client, etcdlock.WithTTL(10*time.Second)).Mutex(s.name).TryLock(s.ctx)
	require.ErrorIs(t, err, lease.ErrUnavailable)
	testkit.Receive(t, deleted)
	require.NoError(t, testkit.Receive(t, late)(s.ctx))
	s.line(0)
}

func TestKeysAreUsedAgainUnlessADeleteMayStillLand(t *testing.T) {
	s := newSite(t)
	late := make(chan func(context.Context) error, 1)
	var delay atomic.Bool
	m := s.store(s.intercepted(func(method string, send func(context.Context) error) (bool, error) {
		if method == "DeleteRange" && delay.Swap(false) {
			late <- send
			return true, context.DeadlineExceeded
		}
		return false, nil
	})).Mutex(s.name)
	first := s.lock(m)
	key := s.line(1)[0].Key
	require.NoError(t, first.Release(s.ctx))
	second := s.lock(m)
	require.Equal(t, key, s.line(1)[0].Key, "each new key would slow down every later listing")

	delay.Store(true)
	require.NoError(t, second.Release(s.ctx))
	s.line(0)
	s.lock(m)
	require.NoError(t, testkit.Receive(t, late)(s.ctx))
	s.requireBusy(s.mutex())
}

func TestLeaseAndLineSurviveARestart(t *testing.T) {
	server := storetest.StartEtcd(t)
	s := siteOn(t, server)
	l := s.lock(s.mutex())
	next := testkit.Go(t, s.mutex().Lock)
	keys := s.line(2)
	require.NoError(t, server.Restart())
	s.line(2)
	require.NoError(t, l.Release(s.ctx))
	assert.Equal(t, keys[1].CreateRevision, next.Must(t).Token())
}

func TestPlainDataUnderTheNameIsNoContender(t *testing.T) {
	s := newSite(t)
	m := s.mutex()
	put := func(key string) {
		_, err := s.direct.Put(s.ctx, s.name+key, "data")
		require.NoError(t, err)
	}
	put("/before")
	s.lock(m)
	put("/after")
	s.requireBusy(m)
}

func TestSharesANameWithEtcdctl(t *testing.T) {
	s := newSite(t)
	ours := s.mutex()
	l := s.lock(ours)

	etcdctl := exec.CommandContext(s.ctx, "etcdctl", "--endpoints", shared.Addr(), "lock", s.name)
	out, err := etcdctl.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, etcdctl.Start())
	t.Cleanup(func() { _ = etcdctl.Wait() })
	// It prints its key once it holds the lock.
	theirs := testkit.Go(t, func(context.Context) (string, error) { return bufio.NewReader(out).ReadString('\n') })
	key := string(s.line(2)[1].Key)
	assert.Never(t, theirs.Done, 300*time.Millisecond, 10*time.Millisecond)
	require.NoError(t, l.Release(s.ctx))
	require.Equal(t, key+"\n", theirs.Must(t))

	s.requireBusy(ours)
	next := testkit.Go(t, ours.Lock)
	s.line(2)
	require.NoError(t, etcdctl.Process.Signal(os.Interrupt))
	next.Must(t)
}

func TestSharesANameWithConcurrencyMutexWithOrWithoutASlash(t *testing.T) {
	s := newSite(t)
	session, err := concurrency.NewSession(s.direct)
	require.NoError(t, err)
	defer session.Close()
	for _, name := range []string{s.name, s.name + "/"} {
		ours, theirs := s.store(s.direct).Mutex(name), concurrency.NewMutex(session, name)
		l := s.lock(ours)
		require.ErrorIs(t, theirs.TryLock(s.ctx), concurrency.ErrLocked, name)
		require.NoError(t, l.Release(s.ctx))

		require.NoError(t, theirs.Lock(s.ctx))
		s.requireBusy(ours)
		require.NoError(t, theirs.Unlock(s.ctx))
	}
}

// logIn turns authentication on, and returns a client of a user with rights to the lock's prefix alone.
func (s *site) logIn() *clientv3.Client {
	must := func(_ any, err error) { require.NoError(s, err) }
	for _, user := range []string{"root", "app"} {
		must(s.direct.RoleAdd(s.ctx, user))
		must(s.direct.UserAdd(s.ctx, user, "secret"))
		must(s.direct.UserGrantRole(s.ctx, user, user))
	}
	must(s.direct.RoleGrantPermission(s.ctx, "app", s.name+"/", clientv3.GetPrefixRangeEnd(s.name+"/"), clientv3.PermissionType(clientv3.PermReadWrite)))
	must(s.direct.AuthEnable(s.ctx))
	app, err := clientv3.New(clientv3.Config{Endpoints: s.direct.Endpoints(), Username: "app", Password: "secret", Logger: zap.NewNop()})
	require.NoError(s, err)
	s.Cleanup(func() { _ = app.Close() })
	return app
}

func TestUserNeedsRightsToThePrefixAlone(t *testing.T) {
	s := siteOn(t, storetest.StartEtcd(t, "--bcrypt-cost", "4"))
	store := s.store(s.logIn(), etcdlock.WithTTL(10*time.Second))

	_, err := store.Mutex("/forbidden").Lock(s.ctx)
	require.ErrorContains(t, err, "permission denied")
	require.NotErrorIs(t, err, lease.ErrUnavailable)

	l := s.lock(store.Mutex(s.name))
	deadline := l.ValidUntil()
	testkit.Until(t, "it is renewed", func() bool { return !l.ValidUntil().Equal(deadline) })
	require.NoError(t, l.Release(s.ctx))
}

func TestWatchesOutliveTheTokenOfTheirStream(t *testing.T) {
	key := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(key, []byte("a key for this test"), 0o600))
	s := siteOn(t, storetest.StartEtcd(t, "--bcrypt-cost", "4", "--auth-token", "jwt,sign-method=HS256,ttl=5s,priv-key="+key))
	app := s.logIn()
	// Each renewal logs in. etcd 3.4 refuses that once the client's latest token has expired.
	store := s.store(app, etcdlock.WithTTL(5*time.Second))

	other := s.name + "/other"
	s.lock(store.Mutex(other)) // Its watch keeps the stream open.
	s.untilWatching()
	// A token from after that expires no sooner than the stream's.
	later, err := app.Authenticate(s.ctx, "app", "secret")
	require.NoError(t, err)
	withToken := metadata.AppendToOutgoingContext(s.ctx, rpctypes.TokenFieldNameGRPC, later.Token)
	testkit.Until(t, "the token has expired", func() bool {
		_, err := s.direct.Get(withToken, other)
		return errors.Is(err, rpctypes.ErrInvalidAuthToken)
	})

	l := s.lock(store.Mutex(s.name))
	_, err = app.Delete(s.ctx, s.name+"//", clientv3.WithPrefix())
	require.NoError(t, err)
	testkit.Receive(t, l.Context().Done())
	require.ErrorContains(t, context.Cause(l.Context()), "deleted")
}

// untilWatching waits until the server has a watcher.
func (s *site) untilWatching() {
	testkit.Until(s, "a watch is in place", func() bool {
		resp, err := http.Get("http://" + s.direct.Endpoints()[0] + "/metrics")
		require.NoError(s, err)
		defer resp.Body.Close()
		page, err := io.ReadAll(resp.Body)
		require.NoError(s, err)
		return !bytes.Contains(page, []byte("mvcc_watcher_total 0"))
	})
}

func TestWhatCannotSucceedFailsAtOnceAndSaysWhy(t *testing.T) {
	s := newSite(t)
	closedClient := storetest.EtcdClient(t, shared.Addr())
	require.NoError(t, closedClient.Close())
	closedStore := s.store(s.direct)
	require.NoError(t, closedStore.Close())
	for why, m := range map[string]lease.Locker{
		"client is nil":    s.store(nil).Mutex(s.name),
		"client is closed": s.store(closedClient).Mutex(s.name),
		"store is closed":  closedStore.Mutex(s.name),
		"at least 100ms":   s.mutex(etcdlock.WithTTL(15)),
	} {
		_, err := m.Lock(s.ctx)
		require.ErrorContains(t, err, why)
		require.NotErrorIs(t, err, lease.ErrUnavailable)
	}
}
