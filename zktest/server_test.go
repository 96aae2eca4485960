package zktest_test

import (
	"context"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/zktest"
)

func listening(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	return err == nil && conn.Close() == nil
}

func TestServerKeepsPortDataAndSessionsThroughOutages(t *testing.T) {
	t.Parallel()
	server := zktest.Start(t, zktest.WithOwnServer())
	conn := connect(t, server.Addr())
	_, err := conn.Create("/mine", nil, zk.FlagEphemeral, open)
	require.NoError(t, err)

	require.NoError(t, server.Pause())
	answer := inBackground(func() error { return create(conn, "/during") })
	assert.Never(t, func() bool { return len(answer) > 0 }, 300*time.Millisecond, often)
	require.NoError(t, server.Resume())
	require.NoError(t, receive(t, answer))

	for _, end := range []func() error{server.Stop, server.Kill} {
		require.NoError(t, end())
		require.NoError(t, end(), "a second time does nothing")
		assert.False(t, listening(server.Addr()))
		require.ErrorContains(t, server.Pause(), "stopped")

		require.NoError(t, server.Restart())
		status, err := server.Command(" SRVR\n")
		require.NoError(t, err)
		assert.Contains(t, status, "Mode: standalone")
		awaitAnswer(t, conn)
		assert.True(t, exists(t, conn, "/mine"))
	}

	conn.Close()
	require.NoError(t, server.Pause())
	require.NoError(t, server.Close())
	assert.False(t, listening(server.Addr()))
	require.ErrorContains(t, server.Restart(), "closed")
}

func TestExpireEndsTheSessionAndItsNodes(t *testing.T) {
	t.Parallel()
	victim, witness := connect(t, shared.Addr()), connect(t, shared.Addr())
	id := victim.SessionID()
	path, err := victim.Create(newPath(), nil, zk.FlagEphemeral, open)
	require.NoError(t, err)

	require.NoError(t, shared.Expire(id))
	assert.False(t, exists(t, witness, path))
	awaitAnswer(t, victim)
	assert.NotEqual(t, id, victim.SessionID())

	require.ErrorIs(t, shared.Expire(id), zktest.ErrNoSession)
	require.ErrorIs(t, shared.Expire(0), zktest.ErrNoSession)
}

func TestExpireSucceedsThoughItsConnectionIsCutAfterTheClose(t *testing.T) {
	relay := zktest.NewRelay(t, shared.Addr())
	t.Setenv("ZKTEST_SERVER", relay.Addr())
	server := zktest.Start(t)
	victim, witness := connect(t, shared.Addr()), connect(t, shared.Addr())
	path, err := victim.Create(newPath(), nil, zk.FlagEphemeral, open)
	require.NoError(t, err)

	held, _ := relay.HoldReply(zktest.Is(zktest.OpHandshake))
	expired := inBackground(func() error { return server.Expire(victim.SessionID()) })
	receive(t, held)
	require.Eventually(t, func() bool { return !exists(t, witness, path) }, patience, often)
	relay.Reset()
	require.NoError(t, receive(t, expired))
}

func TestDefaultsSuitTests(t *testing.T) {
	t.Parallel()
	conf, err := shared.Command("conf")
	require.NoError(t, err)
	for _, line := range []string{"tickTime=100", "minSessionTimeout=200", "maxSessionTimeout=60000", "maxClientCnxns=0"} {
		assert.Contains(t, conf, line+"\n")
	}
	_, err = shared.Command("status")
	require.ErrorContains(t, err, "four-letter")
}

func TestOptionsReachTheServer(t *testing.T) {
	t.Parallel()
	server := zktest.Start(t,
		zktest.WithProductionSettings(),
		zktest.WithConfig("maxSessionTimeout=77000"),
		zktest.WithProperty("zookeeper.serverCnxnFactory", "org.apache.zookeeper.server.NettyServerCnxnFactory"),
		zktest.WithTTLNodes(),
		zktest.WithReaperInterval(10*time.Millisecond),
		zktest.WithSequence("/deep/er/", math.MaxInt32-1),
		zktest.WithSequence("/deep", 42),
	)
	conf, err := server.Command("conf")
	require.NoError(t, err)
	assert.Contains(t, conf, "tickTime=2000\n")
	assert.Contains(t, conf, "maxSessionTimeout=77000\n")

	conn := connect(t, server.Addr())
	for dir, next := range map[string]int{"/deep/er": math.MaxInt32 - 1, "/deep": 42} {
		path, err := conn.Create(dir+"/n-", nil, zk.FlagSequence, open)
		require.NoError(t, err)
		assert.Equal(t, fmt.Sprintf("%s/n-%010d", dir, next), path)
	}

	_, err = conn.CreateTTL("/brief", nil, zk.FlagTTL, open, time.Millisecond)
	require.NoError(t, err)
	require.Eventually(t, func() bool { return !exists(t, conn, "/brief") }, patience/3, often)

	require.NoError(t, server.Expire(conn.SessionID()))
}

func TestFailedStartSaysWhy(t *testing.T) {
	t.Parallel()
	_, err := zktest.Run(t.Context(), zktest.WithConfig("tickTime=soon"))
	require.ErrorContains(t, err, "soon")

	_, err = zktest.Run(t.Context(), zktest.WithTick(0))
	require.ErrorContains(t, err, "tick")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = zktest.RunEnsemble(ctx)
	require.ErrorIs(t, err, context.Canceled)
}

func TestMissingInstallationSaysHowToGetOne(t *testing.T) {
	t.Setenv("ZOOKEEPER_HOME", t.TempDir())
	_, err := zktest.Run(t.Context(), zktest.WithOwnServer())
	for _, remedy := range []string{"apt-get install zookeeper", "ZKTEST_SERVER", "zkcontainer"} {
		require.ErrorContains(t, err, remedy)
	}
}

func TestExistingServerIsUsedButNeverStopped(t *testing.T) {
	t.Setenv("ZKTEST_SERVER", " zk://"+shared.Addr()+"/ ")
	server := zktest.Start(t)
	assert.Equal(t, shared.Addr(), server.Addr())
	require.ErrorIs(t, server.Kill(), zktest.ErrNotOwned)
	require.ErrorIs(t, server.Pause(), zktest.ErrNotOwned)
	require.NoError(t, server.Close())
	assert.True(t, listening(shared.Addr()))

	t.Setenv("ZKTEST_SERVER", fmt.Sprint("127.0.0.1:", zktest.ReservePort(t)))
	_, err := zktest.Run(t.Context())
	require.ErrorContains(t, err, "no server at ZKTEST_SERVER")

	t.Setenv("ZKTEST_SERVER", shared.Addr()+","+shared.Addr())
	_, err = zktest.Run(t.Context())
	require.ErrorContains(t, err, "one server")
}

func TestServerDiesWithItsParent(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux ties a child to its parent")
	}
	t.Parallel()
	parent := exec.CommandContext(t.Context(), os.Args[0])
	parent.Env = append(os.Environ(), "ZKTEST_TEST_ORPHAN=1", "TMPDIR="+t.TempDir())
	out, err := parent.Output()
	require.NoError(t, err)
	addr := strings.TrimSpace(string(out))
	require.Contains(t, addr, "127.0.0.1:")
	require.Eventually(t, func() bool { return !listening(addr) }, patience, often)
}

func TestReservedPortsNeverRepeat(t *testing.T) {
	seen := map[int]bool{}
	for range 600 { // enough for random picks to collide
		port := zktest.ReservePort(t)
		require.False(t, seen[port])
		seen[port] = true
	}
}
