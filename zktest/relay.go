package zktest

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/docent-go/docent/zktest/internal/jute"
)

// A Relay is a [TCPRelay] that understands ZooKeeper's frames, so it can also
// lose or hold up one chosen request or reply, and record what passes.
//
// Each such trap catches the first request that its function matches and that no
// earlier trap has caught. If the connection ends before the trap has sprung, it
// is set again. The functions are called one at a time, with pings and handshakes
// too, and must not call the relay.
type Relay struct {
	*TCPRelay

	mu        sync.Mutex
	traps     []*trap
	recording bool
	traffic   Traffic
}

// NewRelay returns a relay to the ZooKeeper server at the host:port target. It
// is closed when the test ends.
func NewRelay(t testing.TB, target string) *Relay {
	t.Helper()
	r, err := RunRelay(target)
	manage(t, r, err)
	return r
}

// RunRelay is [NewRelay] for use outside a test. The caller closes the relay.
func RunRelay(target string) (*Relay, error) {
	r := new(Relay)
	var err error
	r.TCPRelay, err = runRelay(target, protocol{tap: func(l *link) tap { return &frameTap{relay: r, link: l} }})
	if err != nil {
		return nil, err
	}
	return r, nil
}

// DropReply lets a matching request reach the server, swallows its reply and
// resets the connection. The channel is closed once that has happened.
func (r *Relay) DropReply(match func(Request) bool) <-chan struct{} {
	return r.set(ToClient, match, nil)
}

// DropRequest resets the connection in place of passing on a matching request.
// The channel is closed once that has happened.
func (r *Relay) DropRequest(match func(Request) bool) <-chan struct{} {
	return r.set(ToServer, match, nil)
}

// HoldReply keeps back the reply to a matching request, and all that follows it
// on that connection, until release is called. held is closed once the reply is
// waiting.
func (r *Relay) HoldReply(match func(Request) bool) (held <-chan struct{}, release func()) {
	return r.hold(ToClient, match)
}

// HoldRequest is like [Relay.HoldReply], but keeps back the request itself.
func (r *Relay) HoldRequest(match func(Request) bool) (held <-chan struct{}, release func()) {
	return r.hold(ToServer, match)
}

// Disarm removes the traps that have not sprung. Their channels stay open.
func (r *Relay) Disarm() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.traps = nil
}

// Record starts recording, and forgets what was recorded before.
func (r *Relay) Record() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recording, r.traffic = true, nil
}

// Traffic returns what has passed since [Relay.Record].
func (r *Relay) Traffic() Traffic {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.traffic)
}

func (r *Relay) record(m Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.recording {
		m.At = time.Now()
		r.traffic = append(r.traffic, m)
	}
}

// A trap drops or holds one request or its reply.
type trap struct {
	relay     *Relay
	direction Direction
	match     func(Request) bool
	released  <-chan struct{} // nil for a trap that drops
	sprung    chan struct{}
	caught    *link // guarded by relay.mu
}

func (r *Relay) set(d Direction, match func(Request) bool, released <-chan struct{}) <-chan struct{} {
	t := &trap{relay: r, direction: d, match: match, released: released, sprung: make(chan struct{})}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.traps = append(r.traps, t)
	return t.sprung
}

func (r *Relay) hold(d Direction, match func(Request) bool) (<-chan struct{}, func()) {
	released := make(chan struct{})
	return r.set(d, match, released), sync.OnceFunc(func() { close(released) })
}

// catch returns the trap that a request on l walks into, if any.
func (r *Relay) catch(l *link, request Request) *trap {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range r.traps {
		if t.caught == nil && t.match(request) {
			t.caught = l
			return t
		}
	}
	return nil
}

// spring acts on the packet that the trap caught, and reports whether the packet
// may go on.
func (t *trap) spring(l *link) bool {
	r := t.relay
	r.mu.Lock()
	i := slices.Index(r.traps, t)
	if i >= 0 {
		r.traps = slices.Delete(r.traps, i, i+1)
	}
	r.mu.Unlock()

	switch {
	case i < 0: // disarmed meanwhile
		return true
	case t.released == nil:
		l.reset()
		close(t.sprung)
		return false
	default:
		close(t.sprung)
		l.await(t.released)
		return true
	}
}

// A frameTap follows the conversation on one of a Relay's connections.
type frameTap struct {
	relay *Relay
	link  *link

	mu      sync.Mutex
	greeted Direction // the ways in which the handshake has passed
	pending []question
}

// A question is a request that awaits its reply.
type question struct {
	Request
	trap *trap
}

func (f *frameTap) read(d Direction, from *frameReader) *packet {
	data, body, err := from.next()
	p := &packet{data: data, end: err}
	if body == nil {
		return p
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	first := f.greeted&d == 0
	f.greeted |= d
	if d == ToServer {
		f.request(p, body, first)
	} else {
		f.reply(p, body, first)
	}
	return p
}

func (f *frameTap) request(p *packet, body jute.Decoder, first bool) {
	q := question{Request: Request{Op: OpHandshake}}
	if !first {
		q.Request = ParseRequest(body)
	}
	f.relay.record(Message{Kind: KindRequest, Conn: f.link.id, Request: q.Request})
	if q.trap = f.relay.catch(f.link, q.Request); q.trap != nil && q.trap.direction == ToServer {
		p.trap, q.trap = q.trap, nil
	}
	f.pending = append(f.pending, q)
}

func (f *frameTap) reply(p *packet, body jute.Decoder, first bool) {
	var xid int32 // the handshake has none
	p.message.Kind = KindReply
	if !first {
		p.message, xid = parseReply(body)
	}
	p.message.Conn = f.link.id
	if p.message.Kind == KindEvent {
		return
	}
	// Replies come in order, except that one to a credential may jump the queue.
	if i := slices.IndexFunc(f.pending, func(q question) bool { return q.Xid == xid }); i >= 0 {
		p.message.Request, p.trap = f.pending[i].Request, f.pending[i].trap
		copy(f.pending[1:], f.pending[:i])
		f.pending = f.pending[1:]
	}
}

func (f *frameTap) delivering(p *packet) {
	if p.message.Kind != 0 {
		f.relay.record(p.message)
	}
}

func (f *frameTap) done() {
	f.relay.mu.Lock()
	defer f.relay.mu.Unlock()
	for _, t := range f.relay.traps {
		if t.caught == f.link {
			t.caught = nil
		}
	}
}
