package zktest_test

import (
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/zktest"
)

// A line is a relay and the listener behind it.
type line struct {
	*zktest.TCPRelay
	t        *testing.T
	listener net.Listener
}

func newLine(t *testing.T) line {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return line{zktest.NewTCPRelay(t, listener.Addr().String()), t, listener}
}

// open returns both ends of a new connection.
func (l line) open() (client, server net.Conn) {
	client = dial(l.t, l.Addr())
	send(l.t, client, "hello")
	server, err := l.listener.Accept()
	require.NoError(l.t, err)
	l.t.Cleanup(func() { _ = server.Close() })
	l.expect(server, "hello")
	return client, server
}

func (l line) expect(conn net.Conn, text string) {
	l.t.Helper()
	got := make([]byte, len(text))
	require.NoError(l.t, conn.SetReadDeadline(time.Now().Add(patience)))
	_, err := io.ReadFull(conn, got)
	require.NoError(l.t, err)
	require.Equal(l.t, text, string(got))
}

// next returns the error of the next read, which is given so long.
func (l line) next(conn net.Conn, within time.Duration) error {
	require.NoError(l.t, conn.SetReadDeadline(time.Now().Add(within)))
	_, err := conn.Read(make([]byte, 1))
	return err
}

func (l line) expectNothing(conn net.Conn) {
	l.t.Helper()
	require.ErrorIs(l.t, l.next(conn, 100*time.Millisecond), os.ErrDeadlineExceeded)
}

func (l line) expectReset(conn net.Conn) {
	l.t.Helper()
	require.ErrorContains(l.t, l.next(conn, patience), "reset")
}

func TestSilenceIsOneWayAndLosesNothing(t *testing.T) {
	l := newLine(t)
	client, server := l.open()
	l.Silence(zktest.ToClient)
	send(t, server, "late")
	send(t, client, "prompt")
	l.expect(server, "prompt")
	require.NoError(t, server.Close())
	l.expectNothing(client)

	l.Heal()
	l.expect(client, "late")
	require.ErrorIs(t, l.next(client, patience), io.EOF)
}

func TestConnectionGivenUpDuringSilenceNeverArrives(t *testing.T) {
	l := newLine(t)
	l.Silence(zktest.Both)
	abandoned := dial(t, l.Addr())
	send(t, abandoned, "stale")
	require.NoError(t, abandoned.Close())
	require.Eventually(t, func() bool { return l.Attempts() == 1 && l.Connections() == 0 }, patience, often)
	l.Heal()
	l.open()
}

func TestResetDropsBothSidesWithWhatTheyCarried(t *testing.T) {
	l := newLine(t)
	client, server := l.open()
	assert.Equal(t, 1, l.Connections())
	l.Silence(zktest.Both)
	send(t, client, "lost")
	l.Reset()
	l.Heal()
	l.expectReset(client)
	l.expectReset(server)
	assert.Zero(t, l.Connections())
	l.open()
}

func TestRefusalResetsOldAndNewConnections(t *testing.T) {
	l := newLine(t)
	client, _ := l.open()
	l.Refuse(true)
	l.expectReset(client)
	if conn, err := net.Dial("tcp", l.Addr()); err == nil { // the reset may beat the dial's return
		defer conn.Close()
		l.expectReset(conn)
	}
	assert.Equal(t, 2, l.Attempts())
	l.Refuse(false)
	l.open()
}

func TestDelayHoldsBackBothWaysAndKeepsOrder(t *testing.T) {
	l := newLine(t)
	client, server := l.open()
	const oneWay = 50 * time.Millisecond
	l.Delay(oneWay)
	start := time.Now()
	send(t, client, "first ")
	l.expect(server, "first ")
	send(t, server, "second ")
	l.Delay(time.Millisecond)
	send(t, server, "third")
	l.expect(client, "second third")
	assert.GreaterOrEqual(t, time.Since(start), oneWay+time.Millisecond)
}

func TestCloseDoesNotWaitForADelay(t *testing.T) {
	l := newLine(t)
	client, server := l.open()
	l.Delay(time.Hour)
	send(t, client, "never")
	l.expectNothing(server)
	require.NoError(t, receive(t, inBackground(l.Close)))
	l.expectReset(server)
}

func TestRelayToAServerThatIsDownResetsTheClient(t *testing.T) {
	l := newLine(t)
	l.Silence(zktest.ToServer)
	client := dial(t, l.Addr())
	require.NoError(t, l.listener.Close())
	l.Heal()
	l.expectReset(client)
}

func TestRelayNeedsOneAddress(t *testing.T) {
	_, err := zktest.RunRelay("127.0.0.1:1,127.0.0.1:2")
	require.ErrorContains(t, err, "one host:port")
}
