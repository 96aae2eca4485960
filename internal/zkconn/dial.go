package zkconn

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

// A hostProvider tells the library when a round of attempts is over. It then fails its queued
// requests with zk.ErrNoServer and sleeps for a second. That is also the only time at which it notices
// a Close while it is not connected.
type hostProvider struct{ *bridge }

func (hostProvider) Init([]string) error { return nil }
func (hostProvider) Len() int            { return 1 }
func (hostProvider) Connected()          {}

func (h hostProvider) Next() (server string, retryStart bool) {
	retryStart = h.startOver
	h.startOver = false
	return serverName, retryStart
}

// dial waits up to timeout for the session to be connected. So a brief outage costs no sleep, and
// fails no request that has not been sent.
func (b *bridge) dial(_, _ string, timeout time.Duration) (net.Conn, error) {
	s, broken, err := b.awaitConnection(timeout)
	switch {
	case err == nil:
		if b.view == nil {
			b.view = &sessionView{session: s, watches: watches{}, ephemerals: newEphemerals(s, b.log)}
		}
		return newPipe(b, broken), nil
	case b.view != nil && errors.Is(err, session.ErrSessionLost):
		b.view = nil
		// The library would send the requests that it has queued in the lost session to the next.
		b.startOver = true
		return newExpiredPipe(), nil
	}
	b.startOver = true
	return nil, err
}

// awaitConnection waits for the session that the zk.Conn has, or else for the pool's.
func (b *bridge) awaitConnection(timeout time.Duration) (s *session.Session, broken <-chan struct{}, err error) {
	s, _ = b.scope.Pool().Session() // If the pool is closed, so is this session.
	if b.view != nil {
		s = b.view.session
	}
	ctx, cancel := context.WithTimeout(b.ctx, timeout)
	defer cancel()
	if s.Trouble() != nil {
		b.markStarted()
	}
	broken, err = s.AwaitConnection(ctx)
	if err != nil {
		b.markStarted()
	}
	return s, broken, err
}

// An expiredPipe answers a handshake as a server does when the session is over.
type expiredPipe struct {
	inMemory
	unread []byte
}

func newExpiredPipe() *expiredPipe { return &expiredPipe{unread: new(proto.Greeting).Append(nil)} }

func (p *expiredPipe) Write(frame []byte) (int, error) { return len(frame), nil }
func (p *expiredPipe) Close() error                    { return nil }

func (p *expiredPipe) Read(b []byte) (int, error) {
	if len(p.unread) == 0 {
		return 0, net.ErrClosed
	}
	n := copy(b, p.unread)
	p.unread = p.unread[n:]
	return n, nil
}

// inMemory has the methods of a net.Conn that mean nothing without a network. It ignores
// deadlines, because the session decides when a server has been silent for too long.
type inMemory struct{}

func (inMemory) LocalAddr() net.Addr              { return &net.UnixAddr{Net: "memory", Name: serverName} }
func (m inMemory) RemoteAddr() net.Addr           { return m.LocalAddr() }
func (inMemory) SetDeadline(time.Time) error      { return nil }
func (inMemory) SetReadDeadline(time.Time) error  { return nil }
func (inMemory) SetWriteDeadline(time.Time) error { return nil }
