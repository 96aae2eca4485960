package wire

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/docent-go/docent/internal/suspend"
)

// flushAt is how much a burst of requests may gather before it is written.
const flushAt = 32 << 10

// A link is one connection of a session, and the net.Conn that the library uses.
// The library writes whole frames from one goroutine and reads from another.
type link struct {
	net.Conn
	session *Session
	server  string

	// Set by the handshake.
	greeting greeting
	greeted  time.Time    // when the handshake was sent
	awake    suspend.Mark // of the same moment
	zxid     int64

	// The reader's.
	in       *bufio.Reader
	unread   []byte // of the handshake's reply
	reading  bool
	left     int   // bytes of the current reply that the library has yet to read
	answered *Call // whose reply that is

	writing sync.Mutex
	out     []byte

	closing sync.Once
	cause   error
}

// The session times the connection, so the library's deadlines are not needed.
func (l *link) SetReadDeadline(time.Time) error  { return nil }
func (l *link) SetWriteDeadline(time.Time) error { return nil }

func (l *link) Close() error {
	_ = l.fail(net.ErrClosed)
	return nil
}

// fail closes the connection without blocking. The reader then reports the first cause given.
func (l *link) fail(cause error) error {
	l.closing.Do(func() {
		l.cause = cause
		// A TLS connection would wait to send its farewell to a peer that may be silent.
		conn := l.Conn
		if inner, ok := conn.(interface{ NetConn() net.Conn }); ok {
			conn = inner.NetConn()
		}
		_ = conn.Close()
	})
	return l.cause
}

// Write takes one frame from the library. After the handshake it never fails,
// because the library can deadlock on a failed write; the reader reports instead.
func (l *link) Write(frame []byte) (int, error) {
	if l.greeted.IsZero() {
		return len(frame), l.session.dialer.greet(l, frame)
	}
	xid := int32At(frame, lengthSize)
	if xid == xidPing { // The session keeps itself alive, with Syncs.
		return len(frame), nil
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	call, more := l.session.writing(l, xid)
	// With no call, the request has already failed with an earlier connection and
	// is dropped. The library gives up on it when this connection ends.
	if call != nil {
		l.out = append(l.out, frame...)
		if call.Watch {
			l.out[len(l.out)-1] = 1
		}
	}
	if !more || len(l.out) >= flushAt {
		l.flush()
	}
	return len(frame), nil
}

// send writes a frame of our own, behind any that are waiting to be flushed.
func (l *link) send(frame []byte) {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.out = append(l.out, frame...)
	l.flush()
}

func (l *link) flush() {
	if len(l.out) == 0 {
		return
	}
	if _, err := l.Conn.Write(l.out); err != nil {
		_ = l.fail(err)
	}
	if l.out = l.out[:0]; cap(l.out) > 4*flushAt {
		l.out = nil
	}
}

// Read gives the library one reply at a time. That it asks for more shows that it
// has finished with the last, so this is where replies are delivered in wire order.
func (l *link) Read(p []byte) (n int, err error) {
	if len(l.unread) > 0 {
		n = copy(p, l.unread)
		l.unread = l.unread[n:]
		return n, nil
	}
	if !l.reading {
		l.reading = true
		l.session.up(l)
	}
	if l.left == 0 {
		err = l.nextReply()
	} else if l.in.Buffered() == 0 {
		l.session.progress()
	}
	if err == nil {
		n, err = l.in.Read(p[:min(len(p), l.left)])
		l.left -= n
	}
	if err != nil {
		l.session.down(l, l.fail(err))
		return 0, err
	}
	return n, nil
}

// nextReply delivers the previous reply, and then handles frames until one is for the library.
func (l *link) nextReply() error {
	if call := l.answered; call != nil {
		l.answered = nil
		call.returned.Wait()
		if err := l.session.deliver(call, l.zxid); err != nil {
			return err
		}
	}
	for {
		start, err := l.in.Peek(lengthSize + replySize)
		if err != nil {
			return err
		}
		length, h := int(int32At(start, 0)), parseHeader(start[lengthSize:])
		switch {
		case length < replySize || length > maxReply:
			return errMalformed
		case h.code == codeExpired:
			l.session.expired(errExpired)
			return ErrSessionLost
		case spoilsLink(h.code):
			return codeError(h.code)
		case h.xid < 0:
			if err := l.readOwn(h); err != nil {
				return err
			}
			continue
		}
		if l.answered = l.session.awaited(h.xid); l.answered == nil {
			return fmt.Errorf("reply %d is out of order", h.xid)
		}
		l.left, l.zxid = lengthSize+length, h.zxid
		return nil
	}
}

// readOwn handles a frame that the library never sees.
func (l *link) readOwn(h header) error {
	frame, err := readFrame(l.in, replySize, maxReply)
	if err != nil {
		return err
	}
	switch h.xid {
	case xidEvent:
		event, err := parseEvent(frame[replySize:])
		if err != nil {
			return err
		}
		l.session.notify(event)
	case xidSync:
		l.session.synced(h)
	case xidRecount:
		return l.session.recounted(h, frame[replySize:])
	case xidClose:
		l.session.stop()
		return io.EOF
	}
	return nil
}
