package zkconn

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

// A pipe is the net.Conn that stands for one connection of the session.
type pipe struct {
	inMemory
	*sessionView
	bridge  *bridge
	watcher session.Watcher

	// broken is closed when the session's connection has failed.
	broken <-chan struct{}
	// restored is closed once the watches of earlier pipes have been set again.
	restored chan struct{}
	// closed is closed by Close.
	closed    chan struct{}
	closeOnce sync.Once

	// ctx is that of the requests, and ends with stop.
	ctx      context.Context
	cancel   context.CancelFunc
	requests sync.WaitGroup

	mu    sync.Mutex
	queue []message
	// queued signals that the queue has grown.
	queued chan struct{}

	// greeted belongs to the library's writer.
	greeted bool
	// unread and ended belong to its reader.
	unread []byte
	ended  bool
}

// A message returns a frame for the library, or nil. It is called when the library is ready to
// read it. That keeps its work off the session's reader, and lets it record exactly what the library has been told.
type message func() []byte

func newPipe(b *bridge, broken <-chan struct{}) *pipe {
	p := &pipe{
		sessionView: b.view, bridge: b, broken: broken,
		restored: make(chan struct{}), closed: make(chan struct{}), queued: make(chan struct{}, 1),
	}
	p.ctx, p.cancel = context.WithCancel(b.ctx)
	p.watcher.Notify = func(event proto.Event) {
		p.send(func() []byte { return p.fire(event) })
	}
	return p
}

// Write takes one whole frame, as the library always gives it.
//
// It never fails, since the library would hand the raw error to its caller. It never waits for the
// server, since the library stays open for good if its Close cannot get through in two seconds.
func (p *pipe) Write(frame []byte) (int, error) {
	if p.greeted {
		p.handle(frame[proto.LengthSize:])
		return len(frame), nil
	}
	p.greeted = true
	greeting := proto.Greeting{Timeout: p.session.Timeout(), Session: p.session.ID()}
	p.enqueue(func() []byte { return greeting.Append(nil) })
	p.restoreWatches()
	return len(frame), nil
}

// Read returns the queued frames, and io.EOF once the connection is over and they have all been read.
func (p *pipe) Read(b []byte) (int, error) {
	for len(p.unread) == 0 {
		next := p.dequeue()
		switch {
		case next != nil:
			p.unread = next()
		case p.ended:
			return 0, io.EOF
		default:
			p.awaitMessage()
		}
	}
	n := copy(b, p.unread)
	p.unread = p.unread[n:]
	return n, nil
}

// awaitMessage returns when there may be a message, or the pipe has ended.
func (p *pipe) awaitMessage() {
	select {
	case <-p.queued:
		return
	case <-p.closed:
	case <-p.broken:
	case <-p.session.Done():
	}
	if errors.Is(p.session.Err(), session.ErrClosed) {
		// The bridge is about to close the zk.Conn, which takes a second unless it is answered.
		select {
		case <-p.queued:
			return
		case <-p.closed:
		}
	}
	// The library is about to fail the open requests. None may be sent after its caller has heard so.
	p.stop()
	p.ended = true
}

// Close makes Read return. It does not close the session's connection.
func (p *pipe) Close() error {
	p.closeOnce.Do(func() { close(p.closed) })
	return nil
}

// spawn runs a request's work, unless the pipe has been stopped.
func (p *pipe) spawn(work func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() == nil {
		p.requests.Go(work)
	}
}

// stop ends the requests, waits for them, and gives up the session's watches.
func (p *pipe) stop() {
	p.mu.Lock()
	p.cancel()
	p.mu.Unlock()
	p.requests.Wait()
	p.session.Unwatch(&p.watcher)
}

// send queues a reply or an event, unless the connection is over. By then a reply could come from
// a later connection, and show a change whose event has not been sent.
func (p *pipe) send(m message) {
	select {
	case <-p.broken:
	case <-p.session.Done():
	case <-p.ctx.Done():
	default:
		p.enqueue(m)
	}
}

func (p *pipe) enqueue(m message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queue = append(p.queue, m)
	select {
	case p.queued <- struct{}{}:
	default:
	}
}

// dequeue returns the next message, or nil.
func (p *pipe) dequeue() message {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.queue) == 0 {
		return nil
	}
	next := p.queue[0]
	p.queue[0] = nil
	p.queue = p.queue[1:]
	return next
}
