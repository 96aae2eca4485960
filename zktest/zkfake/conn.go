package zkfake

import (
	"bytes"
	"io"
	"slices"

	"github.com/docent-go/docent/internal/zkmodel"
	"github.com/docent-go/docent/zktest"
	"github.com/docent-go/docent/zktest/internal/jute"
)

const (
	lengthSize = 4
	headerSize = 8 // an xid and an opcode
	// maxFrame is the default of jute.maxbuffer. A server hangs up on a longer request.
	maxFrame = 1<<20 - 1
)

// A conn carries frames between a client's socket and a server of the model. All its methods
// are called with the driver's mutex held.
type conn struct {
	relay              *Relay
	server             int
	socket             *socket
	toServer, toClient *zkmodel.Link
	// What an end sends goes through its pacer, for the bandwidth, and then over a link, for the latency.
	fromClient, fromServer pacer

	partial  []byte // the start of a frame that the client has not finished writing
	oversize bool   // the client has begun a frame that the server will not read
	// unseen means that the way to the server has been silent ever since the dial.
	unseen bool

	serverEnd    *zkmodel.Conn // nil until the handshake has arrived
	serverClosed bool
	hasReadOnly  bool // the handshake had that flag, so the greeting has it too

	dropGreeting bool
	dropReplyTo  []*zkmodel.Request
}

func (r *Relay) connect(server int) *conn {
	e := r.ensemble
	c := &conn{
		relay: r, server: server, unseen: true,
		toServer:   zkmodel.NewLink(e.driver.clock, r.latency),
		toClient:   zkmodel.NewLink(e.driver.clock, r.latency),
		fromClient: pacer{clock: e.driver.clock, limiter: &r.toServer},
		fromServer: pacer{clock: e.driver.clock, limiter: &r.toClient},
	}
	c.socket = newSocket(&e.driver, c)
	c.followSilence()
	e.conns = append(e.conns, c)
	return c
}

func (c *conn) followSilence() {
	c.fromClient.stall(c.relay.silent&zktest.ToServer != 0)
	c.fromServer.stall(c.relay.silent&zktest.ToClient != 0)
	if c.relay.silent&zktest.ToServer != 0 {
		c.toServer.Stall()
	} else {
		c.unseen = false
		c.toServer.Resume()
	}
	if c.relay.silent&zktest.ToClient != 0 {
		c.toClient.Stall()
	} else {
		c.toClient.Resume()
	}
}

// write takes as many of the client's bytes as there is room for, and returns how many.
func (c *conn) write(data []byte) int { return c.fromClient.offer(data, c.assemble) }

// assemble sends each frame that the bytes complete.
func (c *conn) assemble(written []byte) {
	c.socket.changed.Broadcast() // A write may be waiting for room.
	if c.oversize {
		return
	}
	c.partial = append(c.partial, written...)
	for len(c.partial) >= lengthSize {
		rest := jute.Decoder(c.partial)
		length := int(rest.Int32())
		if length < 0 || length > maxFrame {
			c.oversize = true
			c.toServer.Send(c.HungUp)
			return
		}
		if len(rest) < length {
			return
		}
		frame := bytes.Clone(rest[:length])
		c.partial = rest[length:]
		c.toServer.Send(func() { c.arrive(frame) })
	}
}

func (c *conn) clientClosed() {
	if c.unseen {
		c.reset()
		return
	}
	c.fromClient.after(func() { c.toServer.Send(c.reset) })
}

// arrive hands a frame to the server, unless the relay drops it.
func (c *conn) arrive(frame []byte) {
	if c.serverClosed {
		return
	}
	if c.matches(c.relay.dropRequest, frame) {
		c.reset()
		return
	}
	dropReply := c.matches(c.relay.dropReply, frame)
	if c.serverEnd == nil {
		c.dropGreeting = dropReply
		c.handshake(frame)
		return
	}
	if len(frame) < headerSize {
		c.HungUp()
		return
	}
	request := decodeRequest(frame)
	if dropReply {
		c.dropReplyTo = append(c.dropReplyTo, request)
	}
	c.serverEnd.Send(request)
}

func (c *conn) matches(match func(zktest.Request) bool, frame []byte) bool {
	switch {
	case match == nil:
		return false
	case c.serverEnd == nil:
		return match(zktest.Request{Op: zktest.OpHandshake})
	}
	return match(zktest.ParseRequest(frame))
}

func (c *conn) handshake(frame []byte) {
	d := jute.Decoder(frame)
	handshake := decodeHandshake(&d)
	if d.Failed() {
		c.HungUp()
		return
	}
	c.hasReadOnly = len(d) > 0
	c.serverEnd = c.relay.ensemble.model.Connect(c.server, handshake, c)
}

// Greeted is part of [zkmodel.Client].
func (c *conn) Greeted(g zkmodel.Greeting) {
	if c.dropGreeting {
		c.afterReplies(c.reset)
		return
	}
	c.send(encodeGreeting(g, c.hasReadOnly))
}

// Replied is part of [zkmodel.Client].
func (c *conn) Replied(r *zkmodel.Reply) {
	if slices.Contains(c.dropReplyTo, r.Request) {
		c.afterReplies(c.reset)
		return
	}
	c.send(encodeReply(r))
}

// Notified is part of [zkmodel.Client].
func (c *conn) Notified(e zkmodel.Event) { c.send(encodeEvent(e)) }

// HungUp is part of [zkmodel.Client]. It is also how the server hangs up on a frame that it
// cannot read. The client still receives what was sent before.
func (c *conn) HungUp() {
	c.closeServerEnd()
	c.afterReplies(func() { c.end(io.EOF) })
}

func (c *conn) send(frame []byte) {
	c.fromServer.send(jute.Encoder{}.Buffer(frame), func(piece []byte) {
		c.toClient.Send(func() { c.socket.receive(piece) })
	})
}

// afterReplies calls do once the client has received all that the server has sent.
func (c *conn) afterReplies(do func()) {
	c.fromServer.after(func() { c.toClient.Send(do) })
}

func (c *conn) closeServerEnd() {
	c.serverClosed = true
	if c.serverEnd != nil {
		c.serverEnd.Close()
	}
}

func (c *conn) reset() { c.end(errReset) }

// end closes both ends at once, and loses what is under way.
func (c *conn) end(cause error) {
	c.closeServerEnd()
	c.fromClient.drop()
	c.fromServer.drop()
	c.toServer.Drop()
	c.toClient.Drop()
	c.socket.end(cause)
	e := c.relay.ensemble
	e.conns = slices.DeleteFunc(e.conns, func(other *conn) bool { return other == c })
}
