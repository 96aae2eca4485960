// Package zkconn runs a go-zookeeper connection inside a pool's session. It plays the server to a
// zk.Conn, in memory, and turns each of its requests into a call of the session.
//
// The zk.Conn gets one pipe for each connection of the session, and the pipe ends with that
// connection. So the library itself reports states and fails unanswered requests, as it always does.
//
// The session's reader only ever appends to a pipe's queue, so a zk.Conn cannot hold it up.
package zkconn

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

const (
	// serverName is what zk.Conn.Server and the session events report.
	serverName = "docent"
	// eventBacklog is how many events may wait for their consumer. Later ones are dropped, as the library does after six.
	eventBacklog = 64
	// bufferSlack makes the library's send buffer so much larger than the largest request, as it is by default.
	bufferSlack = 512 << 10
	// defaultMaxRequest is the servers' default limit.
	defaultMaxRequest = 1 << 20
)

// An AfterWrite is called with each write that has been applied, before the zk.Conn hears of it.
// It may block until ctx ends. It must not change ops or the reply.
type AfterWrite func(ctx context.Context, s *session.Session, ops []proto.Op, r *session.Reply) error

// A bridge serves one zk.Conn, across connections and sessions.
type bridge struct {
	scope      *session.Scope
	log        *slog.Logger
	afterWrite AfterWrite
	// ctx ends when the pool is closed.
	ctx context.Context
	// running has the work that may outlast a pipe.
	running sync.WaitGroup

	events chan zk.Event
	// started is closed once the zk.Conn has a session, or has found that it must wait for one.
	started     chan struct{}
	markStarted func()

	// The library dials, shakes hands and reads one after the other, and only those steps use the rest.

	// view is nil while the zk.Conn has no session.
	view *sessionView
	// startOver makes the library fail the requests that it has queued, and pause before it dials again.
	startOver bool
}

// A sessionView is what a zk.Conn has in one session.
type sessionView struct {
	session    *session.Session
	watches    watches
	ephemerals *ephemerals
}

// Open returns a zk.Conn in the scope's session, and its events. It ends when it or the pool is closed.
func Open(scope *session.Scope, afterWrite AfterWrite) (*zk.Conn, <-chan zk.Event, error) {
	pool := scope.Pool()
	b := &bridge{
		scope: scope, log: pool.Log(), afterWrite: afterWrite,
		events: make(chan zk.Event, eventBacklog), started: make(chan struct{}),
	}
	b.markStarted = sync.OnceFunc(func() { close(b.started) })

	var conn *zk.Conn
	connected := make(chan error, 1)
	pool.Go(func(ctx context.Context) {
		b.ctx = ctx
		var ownEvents <-chan zk.Event
		var err error
		conn, ownEvents, err = b.connect()
		connected <- err
		if err == nil {
			b.run(conn, ownEvents)
		}
	})
	// Go does nothing once the pool is closed. If it is still open now, the function has been started.
	if _, err := pool.Session(); err != nil {
		return nil, nil, err
	}
	if err := <-connected; err != nil {
		return nil, nil, err
	}
	<-b.started
	return conn, b.events, nil
}

func (b *bridge) connect() (*zk.Conn, <-chan zk.Event, error) {
	s, _ := b.scope.Pool().Session()
	return zk.Connect([]string{serverName}, s.Timeout(),
		zk.WithHostProvider(hostProvider{b}),
		zk.WithDialer(b.dial),
		zk.WithEventCallback(b.publish),
		zk.WithLogger(logger{b.log}),
		zk.WithLogInfo(false),
		zk.WithMaxConnBufferSize(max(s.MaxRequest(), defaultMaxRequest)+bufferSlack))
}

// run returns when the zk.Conn has stopped and its ephemeral nodes are gone. The library shows that
// it has stopped only by closing its event channel, which is why the user gets another.
func (b *bridge) run(conn *zk.Conn, ownEvents <-chan zk.Event) {
	stopped := make(chan struct{})
	b.running.Go(func() {
		select {
		case <-b.ctx.Done():
			conn.Close()
		case <-stopped:
		}
	})
	for range ownEvents {
		// The callback has published the event.
	}
	close(stopped)
	close(b.events)
	if b.view != nil {
		b.view.ephemerals.removeAll(b.ctx)
	}
	b.running.Wait()
}

// publish passes an event on to the user, unless there is no room for it.
func (b *bridge) publish(event zk.Event) {
	select {
	case b.events <- event:
	default:
	}
	if event.State == zk.StateHasSession {
		b.markStarted()
	}
}

// A logger takes the library's log. The session reports the same troubles better, so it is only for debugging.
type logger struct{ log *slog.Logger }

func (l logger) Printf(format string, args ...any) {
	l.log.Debug("ZKConn: go-zookeeper reports", "message", fmt.Sprintf(format, args...))
}
