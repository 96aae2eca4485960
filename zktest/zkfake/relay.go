package zkfake

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/docent-go/docent/zktest"
	"github.com/docent-go/docent/zktest/internal/bandwidth"
)

var (
	errRefused     = errors.New("connection refused")
	errReset       = errors.New("connection reset by peer")
	errUnknownHost = errors.New("no server of the ensemble has this address")
)

// A Relay is the network between some clients and all servers. Its faults touch only the
// connections that were dialled through it, so give each client its own.
type Relay struct {
	ensemble *Ensemble

	refusing    bool
	silent      zktest.Direction
	delay       time.Duration
	dropRequest func(zktest.Request) bool
	dropReply   func(zktest.Request) bool

	toServer, toClient bandwidth.Limiter
}

// NewRelay returns a relay without faults. It needs no closing.
func (e *Ensemble) NewRelay() *Relay { return &Relay{ensemble: e} }

// Dial connects to the server at address, which is one of those in [Ensemble.Addr]. It fits
// framework.WithDialer, and never blocks.
func (r *Relay) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	e := r.ensemble
	server := slices.IndexFunc(e.members, func(m *Server) bool { return m.Addr() == address })
	var c *conn
	var err error
	e.driver.do(func() {
		switch {
		case ctx.Err() != nil:
			err = ctx.Err()
		case server < 0:
			err = errUnknownHost
		case r.refusing || e.members[server].stopped || e.driver.closed:
			err = errRefused
		default:
			c = r.connect(server)
		}
	})
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Addr: addr(address), Err: err}
	}
	return c.socket, nil
}

// DialTimeout is [Relay.Dial] in the form that go-zookeeper's zk.WithDialer takes.
func (r *Relay) DialTimeout(network, address string, _ time.Duration) (net.Conn, error) {
	return r.Dial(context.Background(), network, address)
}

// Reset drops every connection now, on both sides, with all it was carrying.
func (r *Relay) Reset() {
	r.ensemble.driver.do(func() { r.eachConn((*conn).reset) })
}

// Refuse begins or ends an outage that resets every connection and refuses each new one.
func (r *Relay) Refuse(refuse bool) {
	r.ensemble.driver.do(func() {
		r.refusing = refuse
		if refuse {
			r.eachConn((*conn).reset)
		}
	})
}

// Silence lets nothing through in a direction, not even a close, on present and new
// connections alike. As in a real partition, a connection that outlasts the silence has lost
// nothing. One that a client both opens and gives up while the way to the server is silent
// never reaches the server.
func (r *Relay) Silence(d zktest.Direction) {
	r.ensemble.driver.do(func() {
		r.silent |= d
		r.eachConn((*conn).followSilence)
	})
}

// Heal ends any silence and any refusal. A delay, a limit and the functions that drop stay.
func (r *Relay) Heal() {
	r.ensemble.driver.do(func() {
		r.refusing = false
		r.silent = 0
		r.eachConn((*conn).followSilence)
	})
}

// Delay makes all that is sent from now on take oneWay longer to cross, in each direction.
func (r *Relay) Delay(oneWay time.Duration) {
	r.ensemble.driver.do(func() { r.delay = oneWay })
}

// Limit narrows the relay to so many bytes a second in each direction, which its connections
// share. Zero lifts the limit. A reply reaches the client in small pieces, and a server sees
// a request once all of it has crossed. A client's write blocks while 64 KiB wait to cross.
func (r *Relay) Limit(bytesPerSecond int) {
	r.ensemble.driver.do(func() {
		r.toServer.SetRate(bytesPerSecond)
		r.toClient.SetRate(bytesPerSecond)
	})
}

// DropRequests resets the connection in place of passing on each request that matches, until
// it is called with another function or with nil.
//
// The functions of all relays of an ensemble are called one at a time, with pings and
// handshakes too. They must not block, nor call the ensemble, a relay or a client.
func (r *Relay) DropRequests(match func(zktest.Request) bool) {
	r.ensemble.driver.do(func() { r.dropRequest = match })
}

// DropReplies is like [Relay.DropRequests], but lets a matching request reach the server, and
// resets the connection in place of its reply.
func (r *Relay) DropReplies(match func(zktest.Request) bool) {
	r.ensemble.driver.do(func() { r.dropReply = match })
}

func (r *Relay) latency() time.Duration { return r.ensemble.latency() + r.delay }

func (r *Relay) eachConn(do func(*conn)) {
	for _, c := range slices.Clone(r.ensemble.conns) {
		if c.relay == r {
			do(c)
		}
	}
}
