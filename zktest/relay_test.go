package zktest_test

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/zktest"
)

// relayed returns a relay, a client behind it and one that is not.
func relayed(t *testing.T) (relay *zktest.Relay, conn, witness *zk.Conn) {
	t.Helper()
	relay = zktest.NewRelay(t, shared.Addr())
	return relay, connect(t, relay.Addr()), connect(t, shared.Addr())
}

func TestDroppedReplyLeavesTheWriteDone(t *testing.T) {
	t.Parallel()
	relay, conn, witness := relayed(t)
	path := newPath()
	dropped := relay.DropReply(func(r zktest.Request) bool { return r.Write && r.Path == path })
	require.NoError(t, create(conn, newPath()), "other requests pass")

	require.ErrorIs(t, create(conn, path), zk.ErrConnectionClosed)
	receive(t, dropped)
	assert.True(t, exists(t, witness, path))

	awaitAnswer(t, conn)
	require.ErrorIs(t, create(conn, path), zk.ErrNodeExists, "a trap springs once")
}

func TestDroppedRequestNeverArrives(t *testing.T) {
	t.Parallel()
	relay, conn, _ := relayed(t)
	path := newPath()
	dropped := relay.DropRequest(zktest.Is(zktest.OpCreate))
	require.ErrorIs(t, create(conn, path), zk.ErrConnectionClosed)
	receive(t, dropped)
	awaitAnswer(t, conn)
	assert.False(t, exists(t, conn, path))
}

func TestHeldFrameWaitsForRelease(t *testing.T) {
	t.Parallel()
	relay, conn, witness := relayed(t)
	path := newPath()
	requestHeld, releaseRequest := relay.HoldRequest(zktest.Is(zktest.OpCreate))
	created := inBackground(func() error { return create(conn, path) })
	receive(t, requestHeld)
	assert.False(t, exists(t, witness, path))
	releaseRequest()
	require.NoError(t, receive(t, created))

	replyHeld, releaseReply := relay.HoldReply(zktest.Is(zktest.OpDelete))
	deleted := inBackground(func() error { return conn.Delete(path, -1) })
	receive(t, replyHeld)
	assert.False(t, exists(t, witness, path))
	behind := inBackground(func() error { return create(conn, path) })
	require.Eventually(t, func() bool { return exists(t, witness, path) }, patience, often)
	assert.Never(t, func() bool { return len(deleted)+len(behind) > 0 }, 100*time.Millisecond, often)
	releaseReply()
	require.NoError(t, receive(t, deleted))
	require.NoError(t, receive(t, behind))
}

func TestTrapIsSetAgainIfItsConnectionEndsFirst(t *testing.T) {
	t.Parallel()
	relay, conn, _ := relayed(t)
	relay.Record()
	dropped := relay.DropReply(zktest.Is(zktest.OpCreate))
	relay.Silence(zktest.ToServer)
	first := inBackground(func() error { return create(conn, newPath()) })
	require.Eventually(t, func() bool { return relay.Traffic().Count(zktest.OpCreate) == 1 }, patience, often)
	relay.Reset()
	relay.Heal()
	require.Error(t, receive(t, first))

	awaitAnswer(t, conn)
	require.ErrorIs(t, create(conn, newPath()), zk.ErrConnectionClosed)
	receive(t, dropped)
}

func TestDisarmedTrapLetsAllPass(t *testing.T) {
	t.Parallel()
	relay, conn, _ := relayed(t)
	relay.DropRequest(zktest.Is(zktest.OpCreate))
	relay.Disarm()
	require.NoError(t, create(conn, newPath()))
}

func TestRecordingShowsRequestsRepliesAndEventsInOrder(t *testing.T) {
	t.Parallel()
	relay := zktest.NewRelay(t, shared.Addr())
	relay.Record()
	conn, path := connect(t, relay.Addr()), newPath()
	assert.Equal(t, 1, relay.Traffic().Count(zktest.OpHandshake))

	relay.Record()
	_, _, fired, err := conn.ExistsW(path)
	require.NoError(t, err)
	_, err = conn.Multi(
		&zk.CreateRequest{Path: path, Data: []byte("data"), Acl: open},
		&zk.SetDataRequest{Path: path, Version: -1},
		&zk.CheckVersionRequest{Path: "/", Version: -1},
	)
	require.NoError(t, err)
	receive(t, fired)
	assert.False(t, exists(t, conn, path+"-sibling"))

	traffic := relay.Traffic().Under(path)
	assert.Equal(t, "1 > exists "+path+" (watch)\n"+
		"1 < exists "+path+" (watch): code -101\n"+
		"1 > multi[create setData check] "+path+"\n"+
		"1 ! EventNodeCreated "+path+"\n"+
		"1 < multi[create setData check] "+path+": code 0\n", traffic.String())
	assert.Equal(t, 2, traffic.Count())
	assert.Len(t, traffic.Events(), 1)
	assert.Equal(t, 2, traffic.RoundTrips())
}

func TestPipelinedRequestsAreOneRoundTrip(t *testing.T) {
	t.Parallel()
	relay, conn, _ := relayed(t)
	relay.Record()
	relay.Silence(zktest.ToClient)
	first := inBackground(func() error { return create(conn, newPath()) })
	second := inBackground(func() error { return create(conn, newPath()) })
	require.Eventually(t, func() bool { return relay.Traffic().Count() == 2 }, patience, often)
	relay.Heal()
	require.NoError(t, receive(t, first))
	require.NoError(t, receive(t, second))
	assert.Equal(t, 1, relay.Traffic().RoundTrips())
}

func TestRelayPassesFourLetterWords(t *testing.T) {
	t.Parallel()
	conn := dial(t, zktest.NewRelay(t, shared.Addr()).Addr())
	send(t, conn, "ruok")
	answer, err := io.ReadAll(conn)
	require.NoError(t, err)
	assert.Equal(t, "imok", string(answer))
}

func dial(t testing.TB, addr string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func send(t testing.TB, conn net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(conn, text)
	require.NoError(t, err)
}
