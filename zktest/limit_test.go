package zktest_test

import (
	"crypto/rand"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/zktest"
	"github.com/docent-go/docent/zktest/internal/jute"
)

// transfer sends size random bytes in the background, and checks that they arrive.
func transfer(t *testing.T, from, to net.Conn, size int) <-chan error {
	sent := make([]byte, size)
	_, _ = rand.Read(sent)
	written := inBackground(func() error {
		_, err := from.Write(sent)
		return err
	})
	return inBackground(func() error {
		got := make([]byte, size)
		if _, err := io.ReadFull(to, got); err != nil {
			return err
		}
		assert.Equal(t, sent, got)
		return <-written
	})
}

func TestConnectionsShareTheLimitInEachDirection(t *testing.T) {
	l := newLine(t)
	client1, server1 := l.open()
	client2, server2 := l.open()
	l.Limit(1_000_000)
	for _, ends := range [][4]net.Conn{{client1, server1, client2, server2}, {server1, client1, server2, client2}} {
		start := time.Now()
		first := transfer(t, ends[0], ends[1], 150_000)
		second := transfer(t, ends[2], ends[3], 150_000)
		require.NoError(t, receive(t, first))
		require.NoError(t, receive(t, second))
		assert.GreaterOrEqual(t, time.Since(start), 300*time.Millisecond)
		assert.Less(t, time.Since(start), 3*time.Second)
	}
}

func TestALimitHoldsBackTheSenderUntilItIsLifted(t *testing.T) {
	l := newLine(t)
	client, server := l.open()
	require.NoError(t, client.(*net.TCPConn).SetWriteBuffer(128<<10))
	l.Limit(1000)
	require.NoError(t, client.SetWriteDeadline(time.Now().Add(500*time.Millisecond)))
	n, err := client.Write(make([]byte, 8<<20))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)

	l.Limit(0)
	_, err = io.ReadFull(server, make([]byte, n))
	require.NoError(t, err)
}

func TestOneFrameTricklesThroughALimitAndStopsInASilence(t *testing.T) {
	l := newLine(t)
	relay := zktest.NewRelay(t, l.listener.Addr().String())
	relay.Limit(1000)
	frame := jute.Encoder{}.Buffer(make([]byte, 1<<20))
	client := dial(t, relay.Addr())
	send(t, client, string(frame))
	server, err := l.listener.Accept()
	require.NoError(t, err)
	defer server.Close()
	l.expect(server, string(frame[:20]))

	relay.Silence(zktest.ToServer)
	relay.Limit(0)
	require.NoError(t, server.SetReadDeadline(time.Now().Add(200*time.Millisecond)))
	early, _ := io.ReadAll(server)
	require.Less(t, len(early), 10_000)

	relay.Heal()
	l.expect(server, string(frame[20+len(early):]))
}
