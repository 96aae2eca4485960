package session_test

import (
	"bufio"
	"context"
	"encoding/binary"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/zktest"
	"github.com/docent-go/docent/zktest/zkfake"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// A scene is a server in memory, in simulated time, and the network in front of one client.
type scene struct {
	*testing.T
	ensemble *zkfake.Ensemble
	relay    *zkfake.Relay
	// other is a client with a network of its own.
	other *framework.Client
	// dials counts the connections through the relay.
	dials atomic.Int32

	mu sync.Mutex
	// edit, if not nil, decides the fate of each request after the handshake.
	edit func(r zktest.Request, size int) fate
}

// A fate is what becomes of a request. The zero value lets it pass.
type fate struct {
	hangUp bool
	// code, if not OK, is the answer in place of executing the request.
	code proto.Code
}

func simulate(t *testing.T, test func(*scene), opts ...zkfake.Option) {
	synctest.Test(t, func(t *testing.T) {
		s := &scene{T: t, ensemble: zkfake.Start(t, opts...)}
		s.relay = s.ensemble.NewRelay()
		s.other = testkit.Connect(t, s.ensemble.Addr(), framework.WithDialer(s.ensemble.Dial))
		test(s)
	})
}

// client returns a client behind the relay.
func (s *scene) client(opts ...framework.Option) *framework.Client {
	return testkit.Connect(s, s.ensemble.Addr(), append([]framework.Option{framework.WithDialer(s.dial)}, opts...)...)
}

func (s *scene) create(path string, size int) {
	_, err := s.other.Create(s.Context(), path, make([]byte, size), framework.PersistentParents())
	require.NoError(s, err)
}

func (s *scene) hold(c *framework.Client, path string) *lease.Lease {
	return testkit.Go(s, mutex.New(c, path).Lock).Must(s)
}

func sessionOf(t *testing.T, c *framework.Client) *session.Session {
	s, err := session.ScopeOf(c).Pool().Session()
	require.NoError(t, err)
	return s
}

func (s *scene) editRequests(edit func(r zktest.Request, size int) fate) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.edit = edit
}

func (s *scene) dial(ctx context.Context, network, address string) (net.Conn, error) {
	s.dials.Add(1)
	conn, err := s.relay.Dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &editedConn{Conn: conn, scene: s, in: bufio.NewReader(conn), codes: map[int32]proto.Code{}}, nil
}

// An editedConn gives each request its fate.
type editedConn struct {
	net.Conn
	scene *scene
	// codes has the answers that are owed, by xid. The scene's mutex guards it.
	codes map[int32]proto.Code

	greeted bool
	unsent  []byte // the start of a frame

	in      *bufio.Reader
	replies int
	left    int // of the frame being read
}

func (c *editedConn) Write(p []byte) (int, error) {
	c.unsent = append(c.unsent, p...)
	for len(c.unsent) >= proto.LengthSize && len(c.unsent) >= proto.LengthSize+proto.FrameLength(c.unsent) {
		frame := c.unsent[:proto.LengthSize+proto.FrameLength(c.unsent)]
		c.unsent = c.unsent[len(frame):]
		if c.greeted {
			frame = c.editFrame(frame)
		}
		c.greeted = true
		if frame == nil {
			return len(p), c.Close()
		}
		if _, err := c.Conn.Write(frame); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// editFrame returns what to send in place of a request, or nil to hang up.
func (c *editedConn) editFrame(frame []byte) []byte {
	c.scene.mu.Lock()
	defer c.scene.mu.Unlock()
	if c.scene.edit == nil {
		return frame
	}
	request := zktest.ParseRequest(frame[proto.LengthSize:])
	fate := c.scene.edit(request, len(frame))
	switch {
	case fate.hangUp:
		return nil
	case fate.code != proto.OK:
		// The server answers this in the request's turn, with a header alone.
		c.codes[request.Xid] = fate.code
		standIn := proto.Request{Op: proto.Op{Kind: proto.Exists, Path: "/no such node"}}
		return standIn.Append(nil, request.Xid)
	}
	return frame
}

// Read passes a frame on as it arrives, so that a narrow link stays one.
func (c *editedConn) Read(p []byte) (int, error) {
	if c.left == 0 {
		start, err := c.in.Peek(proto.LengthSize + proto.HeaderSize)
		if err != nil {
			return 0, err
		}
		c.left = proto.LengthSize + proto.FrameLength(start)
		c.replies++
		if c.replies > 1 {
			c.editHeader(start[proto.LengthSize:])
		}
	}
	n, err := c.in.Read(p[:min(len(p), c.left)])
	c.left -= n
	return n, err
}

func (c *editedConn) editHeader(header []byte) {
	c.scene.mu.Lock()
	defer c.scene.mu.Unlock()
	xid := proto.ParseHeader(header).Xid
	if code, owed := c.codes[xid]; owed {
		delete(c.codes, xid)
		binary.BigEndian.PutUint32(header[proto.HeaderSize-4:], uint32(code))
	}
}
