package framework_test

import (
	"context"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/zktest"
)

func TestConnectStringsAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	root, plain := testkit.Path(), testkit.Client(t)
	create(t, plain, root+"/marker", "")
	var names resolver
	for _, name := range []string{"a:2181", "b:2181", "[::1]:2181"} {
		names.Store(name, testkit.Server(t).Addr())
	}
	for _, form := range []string{"a,b/app", "a/app,b/app", " a:2181 , B:2181/app/ ", "[::1]/app", "zk://a,b/app", "unknown,a,other/app", `["a/app", "b/app"]`} {
		c := testkit.Connect(t, strings.ReplaceAll(form, "/app", root), framework.WithDialer(names.dial))
		assert.True(t, exists(t, c, "/marker"), form)
	}
}

func TestBadSettingsFailAtOnce(t *testing.T) {
	t.Parallel()
	nowhere := framework.WithDialer(new(resolver).dial)
	_, err := framework.New(" ", nowhere)
	assert.ErrorContains(t, err, "no server")
	_, err = framework.New("a/app b/app", nowhere)
	assert.ErrorContains(t, err, "the chroot has a space")
	_, err = framework.New("a", nowhere, framework.WithSessionTimeout(15))
	assert.ErrorContains(t, err, "session timeout 15ns")
}

func TestConnectFailsByItsDeadlineWithEachCause(t *testing.T) {
	t.Parallel()
	silent, closed := zktest.NewTCPRelay(t, testkit.Server(t).Addr()), zktest.NewTCPRelay(t, testkit.Server(t).Addr())
	silent.Silence(zktest.Both)
	require.NoError(t, closed.Close())
	var names resolver
	names.Store("silent:2181", silent.Addr())
	names.Store("closed:2181", closed.Addr())
	c, err := framework.New("silent,closed,unknown", framework.WithDialer(names.dial))
	require.NoError(t, err)
	defer c.Close()
	testkit.Until(t, "a second round begins", func() bool { return silent.Attempts() >= 2 })

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	err = c.Await(ctx)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	assert.ErrorIs(t, err, lease.ErrUnavailable)
	assert.ErrorContains(t, err, "silent:2181: no answer to the handshake")
	assert.ErrorContains(t, err, "closed:2181: dial tcp")
	assert.ErrorContains(t, err, "unknown:2181: lookup")

	_, err = framework.Connect(ctx, "unknown", framework.WithDialer(names.dial))
	assert.ErrorIs(t, err, lease.ErrUnavailable)
}

func TestASilentServerDoesNotHideTheOthers(t *testing.T) {
	t.Parallel()
	first, second := zktest.NewRelay(t, testkit.Server(t).Addr()), zktest.NewRelay(t, testkit.Server(t).Addr())
	silent := zktest.NewRelay(t, testkit.Server(t).Addr())
	silent.Silence(zktest.Both)
	second.Refuse(true)
	c := testkit.Connect(t, first.Addr()+","+silent.Addr()+","+second.Addr())
	session := c.SessionID()
	first.Refuse(true)
	testkit.Until(t, "the silent server is tried", func() bool { return silent.Connections() > 0 })
	second.Refuse(false)
	assert.True(t, exists(t, c, "/"))
	assert.Equal(t, session, c.SessionID())
}

func TestNamesAreResolvedOnEveryAttempt(t *testing.T) {
	t.Parallel()
	var names resolver
	var log journal
	c, err := framework.New("zk", framework.WithDialer(names.dial), log.option())
	require.NoError(t, err, "a service can start while ZooKeeper is down")
	defer c.Close()
	testkit.Until(t, "a look-up fails", func() bool { return log.has("no such host") })
	assert.Equal(t, framework.Connecting, c.State())
	assert.ErrorIs(t, c.Healthy(), lease.ErrUnavailable)

	old := zktest.NewRelay(t, testkit.Server(t).Addr())
	names.Store("zk:2181", old.Addr())
	node := create(t, c, testkit.Path(), "", framework.Ephemeral())

	names.Store("zk:2181", testkit.Server(t).Addr())
	require.NoError(t, old.Close())
	assert.True(t, exists(t, c, node))
}

func TestAResetIsMendedByTheFirstAttempt(t *testing.T) {
	t.Parallel()
	c, relay := testkit.Relayed(t)
	expect := states(t, c)
	expect(framework.Connected)
	before := relay.Attempts()
	for range 10 {
		relay.Reset()
		expect(framework.Suspended, framework.Reconnected)
	}
	assert.Equal(t, before+10, relay.Attempts())
	testkit.Until(t, "one connection remains", func() bool { return relay.Connections() == 1 })
}

// A countedConn calls closed when the client first closes it.
type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

func TestRestartsLeaveOneConnectionAndTheCredentials(t *testing.T) {
	t.Parallel()
	server := zktest.Start(t, zktest.WithOwnServer())
	// A relay's count would not do: ZooKeeper 3.8.0 never closes its side of a connection
	// that it accepts while starting.
	var open atomic.Int32
	dial := framework.WithDialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		open.Add(1)
		return countedConn{conn, sync.OnceFunc(func() { open.Add(-1) })}, nil
	})
	c := testkit.Connect(t, server.Addr(), dial, framework.WithSessionTimeout(time.Minute),
		framework.WithDigestAuth("me", "secret"), framework.WithACL(zk.AuthACL(zk.PermAll)...))
	node := create(t, c, "/private", "mine", framework.Ephemeral())
	for range 10 {
		require.NoError(t, server.Restart())
		data, _ := get(t, c, node)
		assert.Equal(t, "mine", data)
	}
	testkit.Until(t, "one connection remains", func() bool { return open.Load() == 1 })
}

func TestTheGrantedTimeoutIsReported(t *testing.T) {
	t.Parallel()
	assert.Equal(t, time.Minute, testkit.Client(t, framework.WithSessionTimeout(time.Hour)).SessionTimeout())
}

func TestCloseRemovesEphemeralsAndFailsLaterCalls(t *testing.T) {
	t.Parallel()
	c, other := testkit.Client(t), testkit.Client(t)
	node := create(t, c, testkit.Path(), "", framework.Ephemeral())
	require.NoError(t, c.Close())
	require.NoError(t, c.Close())
	assert.False(t, exists(t, other, node))
	_, _, err := c.Get(t.Context(), "/")
	assert.ErrorIs(t, err, framework.ErrClosed)
	assert.ErrorIs(t, c.Healthy(), framework.ErrClosed)
}

// go-zookeeper's own Close gives up on a full queue, and leaves the session pinging.
func TestCloseUnderSilenceLeavesNoLivingSession(t *testing.T) {
	t.Parallel()
	c, relay := testkit.Relayed(t, framework.WithSessionTimeout(4*time.Second))
	node := create(t, c, testkit.Path(), "", framework.Ephemeral())
	relay.Record()
	relay.Silence(zktest.ToClient)
	var calls []*testkit.Future[struct{}]
	for range 50 {
		calls = append(calls, testkit.Go(t, func(ctx context.Context) (struct{}, error) { return struct{}{}, c.Sync(ctx, "/") }))
	}
	testkit.Until(t, "the calls are under way", func() bool { return relay.Traffic().Count(zktest.OpSync) > 16 })
	relay.Silence(zktest.Both)
	require.NoError(t, c.Close())
	for _, call := range calls {
		_, err := call.Result()
		assert.Error(t, err)
	}
	relay.Heal()
	awaitGone(t, testkit.Client(t), node)
	testkit.Until(t, "no connection remains", func() bool { return relay.Connections() == 0 })
}
