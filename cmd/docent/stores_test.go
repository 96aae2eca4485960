//go:build unix

package main

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/docent-go/docent/cmd/docent/internal/store"
	"github.com/docent-go/docent/internal/storetest"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/zktest"
)

// noRestartWait lets a test use a Redis that it has only just started.
const noRestartWait = "DOCENT_RESTART_WAIT=0"

func TestOtherStores(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		scheme, token string
		start         func(testing.TB, ...string) *storetest.Server
		up, down      int
	}{
		"Redis":                 {"redis", `[1-9]\d*`, storetest.StartRedis, 1, 0},
		"Redlock with one down": {"redis", "0", storetest.StartRedis, 2, 1},
		"etcd":                  {"etcd", `[1-9]\d*`, storetest.StartEtcd, 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var direct, relayed []string
			var relays []*zktest.TCPRelay
			for i := range c.down + c.up {
				addr := fmt.Sprint("127.0.0.1:", zktest.ReservePort(t))
				if i >= c.down {
					addr = c.start(t).Addr()
				}
				relays = append(relays, zktest.NewTCPRelay(t, addr))
				direct, relayed = append(direct, c.scheme+"://"+addr), append(relayed, relays[i].Addr())
			}
			server := strings.Join(direct, ", ")
			runScripts(t, scripts("stores/lock"), server, nil, "SCHEME="+c.scheme, "TOKEN="+c.token, noRestartWait)

			t.Run("a job that is cut off is gone before its successor starts", func(t *testing.T) {
				t.Parallel()
				h, successor := newHost(t, c.scheme+"://"+strings.Join(relayed, ",")), newHost(t, server)
				h.env = append(h.env, noRestartWait)
				successor.env = append(successor.env, noRestartWait)
				p := h.job(noteTerm, "lock", short, "cut")
				for _, relay := range relays {
					relay.Silence(zktest.Both)
				}
				successor.job(": >ready", "lock", "cut")
				assert.False(t, h.jobAlive())
				p.exits(exitLost)
			})
		})
	}
}

func TestRedisPassword(t *testing.T) {
	t.Parallel()
	addr := storetest.StartRedis(t, "--requirepass", "other", "--user", "alice", "on", ">hunter2", "+@all", "&*", "~*name*", "~docent:token").Addr()
	runScripts(t, scripts("stores/password"), "redis://"+addr, nil, "SCHEME=redis", "ADDR="+addr, noRestartWait)
}

func TestRedisThatMayLoseLocks(t *testing.T) {
	t.Parallel()
	cache := storetest.StartRedis(t, "--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru")
	runScripts(t, scripts("stores/restart"), "redis://"+storetest.StartRedis(t).Addr(), nil, "CACHE=redis://"+cache.Addr())
}

func TestProgressNamesTheRestartWait(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	config, err := store.Settings{Server: "redis://" + storetest.StartRedis(t).Addr(), SessionTimeout: time.Hour}.Check()
	require.NoError(t, err)
	s := &session{path: "name"}
	s.store, err = config.Open(ctx)
	require.NoError(t, err)
	defer s.store.Close()
	require.Equal(t, "waiting for name", s.place(ctx))

	_, err = s.store.Mutex(s.path).TryLock(ctx)
	require.Error(t, err)
	assert.Regexp(t, "^waiting for name: Redis at .* has just started or restarted", s.place(ctx))
}

func TestEtcdPassword(t *testing.T) {
	t.Parallel()
	addr, ctx := storetest.StartEtcd(t, "--bcrypt-cost=4").Addr(), testkit.Context(t)
	c, err := clientv3.New(clientv3.Config{Endpoints: []string{addr}, Logger: zap.NewNop()})
	require.NoError(t, err)
	defer c.Close()
	must := func(_ any, err error) { require.NoError(t, err) }
	for _, name := range []string{"root", "alice"} {
		must(c.UserAdd(ctx, name, "hunter2"))
		must(c.RoleAdd(ctx, name))
		must(c.UserGrantRole(ctx, name, name))
	}
	must(c.RoleGrantPermission(ctx, "alice", "name/", clientv3.GetPrefixRangeEnd("name/"), clientv3.PermissionType(clientv3.PermReadWrite)))
	must(c.AuthEnable(ctx))
	runScripts(t, scripts("stores/password"), "etcd://"+addr, nil, "SCHEME=etcd", "ADDR="+addr)
}

func TestOtherStoresOverTLS(t *testing.T) {
	t.Parallel()
	for mutual, script := range map[bool]string{false: "secure/tls", true: "secure/mutual"} {
		t.Run("Redis", func(t *testing.T) {
			t.Parallel()
			ca, port := testkit.NewAuthority(t), strconv.Itoa(zktest.ReservePort(t))
			own := ca.Issue(t, "localhost")
			storetest.StartRedis(t, "--tls-port", port, "--tls-cert-file", own.CertFile, "--tls-key-file", own.KeyFile,
				"--tls-ca-cert-file", ca.CertFile, "--tls-auth-clients", map[bool]string{false: "no", true: "yes"}[mutual])
			vars := append(certificates(t, ca), "BY_IP=rediss://127.0.0.1:"+port, noRestartWait)
			runScripts(t, scripts(script), "rediss://localhost:"+port, nil, vars...)
		})
		t.Run("etcd", func(t *testing.T) {
			t.Parallel()
			ca, port := testkit.NewAuthority(t), strconv.Itoa(zktest.ReservePort(t))
			own := ca.Issue(t, "localhost")
			args := []string{"--listen-client-urls", "https://127.0.0.1:" + port, "--cert-file", own.CertFile, "--key-file", own.KeyFile, "--enable-grpc-gateway=false"}
			if mutual {
				args = append(args, "--client-cert-auth", "--trusted-ca-file", ca.CertFile)
			}
			storetest.StartEtcd(t, args...)
			runTLS(t, ca, "etcd://localhost:"+port, script)
		})
	}
}
