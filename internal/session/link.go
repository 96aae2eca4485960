package session

import (
	"bufio"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docent-go/docent/internal/liveness"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/suspend"
)

const (
	readSize = 32 << 10
	// largestReply is far above any real one.
	largestReply = 256 << 20
	// trustedLength is the most that is allocated on the word of a frame's length alone. It covers the largest node.
	trustedLength = 1<<20 + 1<<10
)

// A link is one connection of a session.
type link struct {
	conn    net.Conn
	session *Session
	server  string
	in      *bufio.Reader
	// detach stops the end of the session from closing the connection.
	detach func() bool

	// These are set by the handshake.
	greeting  proto.Greeting
	greeted   time.Time    // when the handshake was sent
	awake     suspend.Mark // of the same moment
	roundTrip time.Duration
	zxid      int64

	// lastSent is guarded by the session's mutex.
	lastSent time.Time

	writerKick chan struct{}
	// heldBack means that calls wait for replies to make way for them.
	heldBack atomic.Bool

	failing sync.Once
	failed  chan struct{}
	cause   error
}

func newLink(s *Session, server string, conn net.Conn) *link {
	return &link{
		conn: conn, session: s, server: server, in: bufio.NewReaderSize(conn, readSize),
		writerKick: make(chan struct{}, 1), failed: make(chan struct{}),
	}
}

// serve uses a link that has had its handshake, until it fails.
func (l *link) serve() {
	var writer sync.WaitGroup
	writer.Go(l.write)
	l.session.up(l)
	l.session.down(l, l.read())
	writer.Wait()
}

// fail closes the connection without blocking, and returns the first cause that it was given.
func (l *link) fail(cause error) error {
	l.failing.Do(func() {
		l.cause = cause
		close(l.failed)
		closeAbruptly(l.conn)
	})
	return l.cause
}

// closeAbruptly closes the connection under any TLS, which would wait to send its farewell to a peer that may be silent.
func closeAbruptly(conn net.Conn) {
	if secure, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = secure.NetConn()
	}
	_ = conn.Close()
}

func (l *link) wakeWriter() { signal(l.writerKick) }

// signal wakes the receiver of a channel with room for one, unless that has been done.
func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// readFrame returns the body of the next frame, whose length must be within bounds. It is valid until the next read.
func (l *link) readFrame(least, most int) ([]byte, error) {
	start, err := l.peek(proto.LengthSize)
	if err != nil {
		return nil, err
	}
	length := proto.FrameLength(start)
	if length < least || length > most {
		return nil, proto.ErrMalformed
	}
	_, _ = l.in.Discard(proto.LengthSize)
	if length > readSize {
		return l.readLongFrame(length)
	}
	frame, err := l.peek(length)
	_, _ = l.in.Discard(len(frame))
	return frame, err
}

func (l *link) peek(n int) ([]byte, error) {
	if l.in.Buffered() < n {
		l.resumeWriter()
	}
	return l.in.Peek(n)
}

// resumeWriter has the writer look again at the calls that it has held back. The reader does so
// only before it waits, since once for each reply would cost a system call for each call.
func (l *link) resumeWriter() {
	if l.heldBack.Load() {
		l.wakeWriter()
	}
}

// readLongFrame reads a frame in pieces. That one comes after another shows that the connection is alive.
func (l *link) readLongFrame(length int) ([]byte, error) {
	l.resumeWriter()
	frame := make([]byte, 0, min(length, trustedLength))
	for len(frame) < length {
		if len(frame) == cap(frame) {
			frame = slices.Grow(frame, min(length-len(frame), len(frame)))
		}
		n, err := l.in.Read(frame[len(frame):min(cap(frame), length)])
		frame = frame[:len(frame)+n]
		if err != nil && len(frame) < length {
			return nil, noEOF(err)
		}
		l.session.progress(l, (*liveness.Tracker).Receiving)
	}
	return frame, nil
}

func noEOF(err error) error {
	if err == io.EOF { //nolint:errorlint // Readers return it as it is.
		return io.ErrUnexpectedEOF
	}
	return err
}
