package zkfake

import (
	"bytes"
	"net"
	"os"
	"sync"
	"time"

	"github.com/docent-go/docent/internal/zkmodel"
)

// A socket is the client's end of a connection. Unlike a [net.Pipe] it has buffers, as TCP
// does, so a write blocks only behind a limit. Reads and writes wait on a [sync.Cond], which
// lets the clock of a synctest bubble move on.
type socket struct {
	driver *driver
	conn   *conn

	changed       *sync.Cond
	writing       bool // a write is part done, and others must not cut in
	unread        bytes.Buffer
	ended         error // why nothing more will arrive
	closed        bool  // by the client
	readDeadline  time.Time
	writeDeadline time.Time
}

func newSocket(d *driver, c *conn) *socket {
	return &socket{driver: d, conn: c, changed: sync.NewCond(&d.mu)}
}

// receive and end are called with the driver's mutex held.
func (s *socket) receive(data []byte) {
	s.unread.Write(data)
	s.changed.Broadcast()
}

func (s *socket) end(cause error) {
	s.ended = cause
	s.changed.Broadcast()
}

func (s *socket) Read(p []byte) (int, error) {
	s.driver.mu.Lock()
	defer s.driver.mu.Unlock()
	for {
		switch {
		case s.closed:
			return 0, net.ErrClosed
		case passed(s.readDeadline):
			return 0, os.ErrDeadlineExceeded
		case s.unread.Len() > 0 || len(p) == 0:
			return s.unread.Read(p)
		case s.ended != nil:
			return 0, s.ended
		}
		s.awaitChange(s.readDeadline)
	}
}

func (s *socket) awaitChange(deadline time.Time) {
	if !deadline.IsZero() {
		timer := time.AfterFunc(time.Until(deadline), func() {
			s.driver.mu.Lock()
			defer s.driver.mu.Unlock()
			s.changed.Broadcast()
		})
		defer timer.Stop()
	}
	s.changed.Wait()
}

func (s *socket) Write(p []byte) (n int, err error) {
	s.beginWrite()
	defer s.endWrite()
	for {
		s.driver.do(func() {
			err = s.writeError()
			if err == nil {
				n += s.conn.write(p[n:])
			}
		})
		if err != nil || n == len(p) {
			return n, err
		}
		s.awaitRoom()
	}
}

func (s *socket) beginWrite() {
	s.driver.mu.Lock()
	defer s.driver.mu.Unlock()
	for s.writing {
		s.changed.Wait()
	}
	s.writing = true
}

func (s *socket) endWrite() {
	s.driver.mu.Lock()
	defer s.driver.mu.Unlock()
	s.writing = false
	s.changed.Broadcast()
}

func (s *socket) awaitRoom() {
	s.driver.mu.Lock()
	defer s.driver.mu.Unlock()
	for s.conn.fromClient.full() && s.writeError() == nil {
		s.awaitChange(s.writeDeadline)
	}
}

func (s *socket) writeError() error {
	switch {
	case s.closed:
		return net.ErrClosed
	case passed(s.writeDeadline):
		return os.ErrDeadlineExceeded
	case s.ended != nil:
		return errReset
	}
	return nil
}

func (s *socket) Close() (err error) {
	s.driver.do(func() {
		if s.closed {
			err = net.ErrClosed
			return
		}
		s.closed = true
		s.changed.Broadcast()
		if s.ended == nil {
			s.conn.clientClosed()
		}
	})
	return err
}

func (s *socket) SetDeadline(t time.Time) error {
	_ = s.SetWriteDeadline(t)
	return s.SetReadDeadline(t)
}

func (s *socket) SetReadDeadline(t time.Time) error {
	s.driver.mu.Lock()
	defer s.driver.mu.Unlock()
	s.readDeadline = t
	s.changed.Broadcast()
	return nil
}

func (s *socket) SetWriteDeadline(t time.Time) error {
	s.driver.mu.Lock()
	defer s.driver.mu.Unlock()
	s.writeDeadline = t
	s.changed.Broadcast()
	return nil
}

func passed(deadline time.Time) bool { return !deadline.IsZero() && !time.Now().Before(deadline) }

func (s *socket) LocalAddr() net.Addr  { return addr("127.0.0.1:0") }
func (s *socket) RemoteAddr() net.Addr { return addr(zkmodel.Address(s.conn.server)) }

// An addr is a host:port.
type addr string

func (addr) Network() string  { return "tcp" }
func (a addr) String() string { return string(a) }
