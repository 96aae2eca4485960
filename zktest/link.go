package zktest

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

const (
	window     = 1024 // packets on their way in one direction before the sender must wait
	bufferSize = 16 << 10
)

// A packet is a piece of a stream on its way through a relay.
type packet struct {
	data    []byte
	due     time.Time
	end     error   // why the stream ends after data, if it does
	message Message // what data means, if known
	trap    *trap   // to spring before data goes on
}

// A tap lets a protocol look into one connection.
type tap interface {
	// read returns the next packet travelling in direction d.
	read(d Direction, from *frameReader) *packet
	// delivering is called just before the last of p is passed on.
	delivering(p *packet)
	// done is called when the connection is over.
	done()
}

// plain is the tap that knows nothing.
type plain struct{}

func (plain) read(_ Direction, from *frameReader) *packet {
	from.raw = true
	data, _, err := from.next()
	return &packet{data: data, end: err}
}
func (plain) delivering(*packet) {}
func (plain) done()              {}

// A link is one connection through a relay. In each direction, one goroutine
// reads packets into a queue and another delivers them when they may go.
type link struct {
	relay  *TCPRelay
	id     int
	tap    tap
	ctx    context.Context // ends on reset
	cancel context.CancelFunc

	mu      sync.Mutex
	sockets map[Direction]*net.TCPConn // by the direction that leads to each
}

func newLink(r *TCPRelay, id int, client *net.TCPConn) *link {
	l := &link{relay: r, id: id, tap: plain{}, sockets: map[Direction]*net.TCPConn{ToClient: client}}
	l.ctx, l.cancel = context.WithCancel(r.ctx)
	if r.protocol.tap != nil {
		l.tap = r.protocol.tap(l)
	}
	return l
}

func (l *link) run() {
	client := l.sockets[ToClient] // only this goroutine writes to the map
	up := newStream(l, ToServer, &l.relay.toServer)
	down := newStream(l, ToClient, &l.relay.toClient)
	var readers, writers sync.WaitGroup
	defer func() {
		l.cancel()
		for _, socket := range l.sockets {
			_ = socket.Close()
		}
		readers.Wait()
		l.tap.done()
	}()

	clientLeft := make(chan struct{})
	readers.Go(func() {
		defer close(clientLeft)
		l.receive(client, up)
	})
	if !l.awaitOpen(ToServer, clientLeft) {
		return
	}
	if server, err := l.dial(); err != nil {
		down.queue <- &packet{end: err}
	} else {
		readers.Go(func() { l.receive(server, down) })
		writers.Go(func() { l.deliver(server, up) })
	}
	l.deliver(client, down)
	writers.Wait()
}

// awaitOpen waits out any silence in direction d. It reports false if the link
// was reset first, or giveUp closed.
func (l *link) awaitOpen(d Direction, giveUp <-chan struct{}) bool {
	for healed := l.relay.silence(d); healed != nil; healed = l.relay.silence(d) {
		select {
		case <-healed:
		case <-giveUp:
		case <-l.ctx.Done():
		}
		if isClosed(giveUp) || l.ctx.Err() != nil {
			return false
		}
	}
	return l.ctx.Err() == nil
}

func (l *link) dial() (*net.TCPConn, error) {
	var conn net.Conn
	giveUp := time.Now().Add(l.relay.protocol.patience)
	err := poll(l.ctx, func() (bool, error) {
		var err error
		if conn, err = new(net.Dialer).DialContext(l.ctx, "tcp", l.relay.target); time.Now().Before(giveUp) {
			return err == nil, nil
		}
		return true, err
	})
	if err != nil {
		return nil, err
	}
	server := conn.(*net.TCPConn)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sockets[ToServer] = server
	return server, nil
}

func (l *link) receive(from *net.TCPConn, s *stream) {
	frames := &frameReader{r: bufio.NewReaderSize(from, bufferSize)}
	for {
		s.awaitRoom()
		p := l.tap.read(s.direction, frames)
		s.backlog.Add(int64(len(p.data)))
		p.due = l.relay.due()
		select {
		case s.queue <- p:
		case <-l.ctx.Done():
			return
		}
		if p.end != nil {
			return
		}
	}
}

// deliver ignores errors in writing. The reader of the same socket meets them
// too, and passes them on when its own direction allows.
func (l *link) deliver(to *net.TCPConn, s *stream) {
	w := bufio.NewWriterSize(to, bufferSize)
	for {
		if len(s.queue) == 0 {
			_ = w.Flush()
		}
		var p *packet
		select {
		case p = <-s.queue:
		case <-l.ctx.Done():
			return
		}
		if !s.awaitTime(w, p.due) {
			return
		}
		if p.trap != nil {
			_ = w.Flush()
			if !p.trap.spring(l) || l.ctx.Err() != nil {
				return
			}
		}
		if !s.write(w, p) {
			return
		}
		if p.end != nil {
			_ = w.Flush()
			if errors.Is(p.end, io.EOF) {
				_ = to.CloseWrite()
			} else {
				l.reset()
			}
			return
		}
	}
}

// await waits for c or a reset.
func (l *link) await(c <-chan struct{}) {
	select {
	case <-c:
	case <-l.ctx.Done():
	}
}

func (l *link) reset() {
	l.hangUp(Both)
	l.cancel()
}

// hangUp resets the sockets that d leads to.
func (l *link) hangUp(d Direction) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for side, socket := range l.sockets {
		if d&side != 0 {
			abort(socket)
		}
	}
}

// abort closes a socket with a TCP reset.
func abort(socket *net.TCPConn) {
	_ = socket.SetLinger(0)
	_ = socket.Close()
}
