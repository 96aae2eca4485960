package zktest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/docent-go/docent/zktest/internal/bandwidth"
)

// A Direction is one way through a relay, or both.
type Direction int

// The directions.
const (
	ToServer Direction = 1 << iota
	ToClient
	Both = ToServer | ToClient
)

// A TCPRelay stands between clients and any TCP server, and plays the network.
type TCPRelay struct {
	target   string
	protocol protocol
	listener net.Listener
	clock    *clock
	ctx      context.Context // ends on Close
	cancel   context.CancelFunc
	tasks    sync.WaitGroup

	toServer, toClient bandwidth.Limiter

	mu       sync.Mutex
	links    map[*link]struct{}
	accepted int
	refusing bool
	silent   Direction
	healed   chan struct{} // closed and replaced whenever a silence ends
	delay    time.Duration
}

// A protocol is what a relay knows about the bytes it carries.
type protocol struct {
	// tap, if set, is called for each connection.
	tap func(*link) tap
	// patience is how long to go on dialling a server that is not listening.
	patience time.Duration
}

// NewTCPRelay returns a relay to the host:port target that is closed when the
// test ends.
func NewTCPRelay(t testing.TB, target string) *TCPRelay {
	t.Helper()
	r, err := RunTCPRelay(target)
	manage(t, r, err)
	return r
}

// RunTCPRelay is [NewTCPRelay] for use outside a test. The caller closes the
// relay.
func RunTCPRelay(target string) (*TCPRelay, error) { return runRelay(target, protocol{}) }

func runRelay(target string, p protocol) (*TCPRelay, error) {
	if _, _, err := net.SplitHostPort(target); err != nil {
		return nil, fmt.Errorf("zktest: a relay leads to one host:port: %w", err)
	}
	listener, err := net.Listen("tcp4", localAddr(0))
	if err != nil {
		return nil, fmt.Errorf("zktest: relay: %w", err)
	}
	clock, err := newClock()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("zktest: relay: %w", err), listener.Close())
	}
	r := &TCPRelay{
		target: target, protocol: p, listener: listener, clock: clock,
		links: map[*link]struct{}{}, healed: make(chan struct{}),
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.tasks.Go(clock.run)
	r.tasks.Go(r.accept)
	return r, nil
}

// Addr returns the host:port for clients, on loopback.
func (r *TCPRelay) Addr() string { return r.listener.Addr().String() }

// Reset drops every connection now, on both sides, with all it was carrying.
func (r *TCPRelay) Reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.resetLocked()
}

func (r *TCPRelay) resetLocked() {
	for l := range r.links {
		l.reset()
	}
	clear(r.links)
}

// Refuse begins or ends a loud outage, which resets every connection, and each
// new one at once.
func (r *TCPRelay) Refuse(refuse bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refusing = refuse
	if refuse {
		r.resetLocked()
	}
}

// Silence lets nothing through in a direction, not even a close, on present and
// new connections alike. As in a real partition, a connection that outlasts the
// silence has lost nothing. One that a client both opens and gives up while the
// way to the server is silent never reaches the server.
func (r *TCPRelay) Silence(d Direction) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.silent |= d
}

// Heal ends any silence and any refusal. A delay and a limit stay.
func (r *TCPRelay) Heal() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refusing = false
	r.openLocked(Both)
}

// open ends the silence in direction d alone.
func (r *TCPRelay) open(d Direction) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.openLocked(d)
}

func (r *TCPRelay) openLocked(d Direction) {
	r.silent &^= d
	close(r.healed)
	r.healed = make(chan struct{})
}

// Delay makes all that arrives from now on take oneWay to cross, in each
// direction. Order is kept, and what is sent together arrives together. On Linux
// it is accurate to well under a millisecond.
func (r *TCPRelay) Delay(oneWay time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.delay = oneWay
}

// Limit narrows the relay to so many bytes a second in each direction, which its
// connections share. Zero lifts the limit. Data arrives in small pieces, even within
// one frame, and a sender's writes block once its socket's buffers are full.
func (r *TCPRelay) Limit(bytesPerSecond int) {
	r.toServer.SetRate(bytesPerSecond)
	r.toClient.SetRate(bytesPerSecond)
}

// Connections returns the number of connections that are open now.
func (r *TCPRelay) Connections() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.links)
}

// Attempts returns the number of connections that clients have made, refused
// ones included.
func (r *TCPRelay) Attempts() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.accepted
}

// Close drops every connection and waits for the relay's goroutines.
func (r *TCPRelay) Close() error {
	r.Refuse(true)
	r.cancel()
	_ = r.listener.Close() // fails only the second time
	r.clock.close()
	r.tasks.Wait()
	return nil
}

func (r *TCPRelay) accept() {
	for r.ctx.Err() == nil {
		conn, err := r.listener.Accept()
		if err != nil { // closed, or out of descriptors for now
			select {
			case <-r.ctx.Done():
			case <-time.After(pollInterval):
			}
			continue
		}
		r.admit(conn.(*net.TCPConn))
	}
}

func (r *TCPRelay) admit(client *net.TCPConn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.accepted++
	if r.refusing {
		abort(client)
		return
	}
	l := newLink(r, r.accepted, client)
	r.links[l] = struct{}{}
	r.tasks.Go(func() {
		l.run()
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.links, l)
	})
}

// silence returns nil if d is open, and else a channel to wait on.
func (r *TCPRelay) silence(d Direction) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.silent&d == 0 {
		return nil
	}
	return r.healed
}

// due returns when something that arrives now may leave.
func (r *TCPRelay) due() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Now().Add(r.delay)
}

// cutOff silences the relay and hangs up on one side alone: the side that d
// leads to sees its connections close, the other sees nothing.
func (r *TCPRelay) cutOff(d Direction) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.silent, r.refusing = Both, d == ToClient
	for l := range r.links {
		l.hangUp(d)
	}
}

func (r *TCPRelay) port() int { return r.listener.Addr().(*net.TCPAddr).Port }
