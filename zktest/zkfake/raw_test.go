package zkfake_test

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/zktest"
	"github.com/docent-go/docent/zktest/internal/jute"
)

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// A rawConn exchanges frames with a server, with no client library in between.
type rawConn struct {
	net.Conn
	t *testing.T
}

// A session is what a greeting gives a client.
type session struct {
	id       int64
	password []byte
	timeout  int32
}

func dialRaw(t *testing.T, dial dialFunc, addr string) *rawConn {
	t.Helper()
	conn, err := dial(t.Context(), "tcp", addr)
	require.NoError(t, err)
	return &rawConn{conn, t}
}

func handshake(s session) jute.Encoder {
	return jute.Encoder{}.Int32(0).Int64(0).Int32(s.timeout).Int64(s.id).Buffer(s.password).Bool(false)
}

// greet opens a session if s has no id, and else resumes s.
func (c *rawConn) greet(s session) session {
	c.t.Helper()
	c.send(handshake(s))
	d := c.receive()
	require.Zero(c.t, d.Int32())
	granted := session{timeout: d.Int32(), id: d.Int64(), password: d.Buffer()}
	require.Equal(c.t, jute.Decoder{0}, d, "the greeting ends with readOnly")
	return granted
}

func (c *rawConn) send(frame []byte) {
	c.t.Helper()
	_, err := c.Write(jute.Encoder{}.Buffer(frame))
	require.NoError(c.t, err)
}

// receive returns the next frame, or nil if the server has hung up.
func (c *rawConn) receive() jute.Decoder {
	c.t.Helper()
	require.NoError(c.t, c.SetReadDeadline(time.Now().Add(10*time.Second)))
	var length [4]byte
	_, err := io.ReadFull(c, length[:])
	if err != nil {
		require.NotErrorIs(c.t, err, os.ErrDeadlineExceeded)
		return nil
	}
	frame := make([]byte, binary.BigEndian.Uint32(length[:]))
	_, err = io.ReadFull(c, frame)
	require.NoError(c.t, err)
	return frame
}

func header(op zktest.Op) jute.Encoder {
	const xid = 7
	return jute.Encoder{}.Int32(xid).Int32(int32(op))
}

func inMulti(e jute.Encoder, op zktest.Op) jute.Encoder {
	return e.Int32(int32(op)).Bool(false).Int32(-1)
}

func endMulti(e jute.Encoder) jute.Encoder { return e.Int32(-1).Bool(true).Int32(-1) }

// openRaw returns a connection with a new session, which lasts a minute without pings.
func openRaw(t *testing.T, dial dialFunc, addr string) *rawConn {
	t.Helper()
	c := dialRaw(t, dial, addr)
	c.greet(session{timeout: 60_000, password: make([]byte, 16)})
	return c
}

func (c *rawConn) requireSilent(d time.Duration) {
	c.t.Helper()
	require.NoError(c.t, c.SetReadDeadline(time.Now().Add(d)))
	_, err := c.Read(make([]byte, 1))
	require.ErrorIs(c.t, err, os.ErrDeadlineExceeded)
}
