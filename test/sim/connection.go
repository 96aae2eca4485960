package main

import (
	"slices"
	"time"

	"github.com/docent-go/docent/internal/line/machine"
	"github.com/docent-go/docent/internal/liveness"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/zkmodel"
)

// A connection joins a session to a server. It is the server's zkmodel.Client.
type connection struct {
	session            *session
	server             int
	toServer, toClient *zkmodel.Link
	// remote is the server's end, once the handshake has arrived.
	remote  *zkmodel.Conn
	dialled time.Time

	// These are the client's side.
	greeted, closed, closeSent bool
	inFlight                   []request
}

// A request is one that awaits its reply.
type request struct {
	machine.Request // if the sender is the machine
	sender          sender
	write           bool
	sent            liveness.Request
	// loseReply makes the connection break in place of the reply.
	loseReply bool
}

type sender uint8

const (
	byMachine sender = iota
	byKeepAlive
	byRenewal
	byClose
	byLimit
)

func (s *session) connect(server int) *connection {
	w := s.world
	latency := func() time.Duration { return w.about(w.clientLatency) }
	c := &connection{
		session: s, server: server, dialled: w.clock.Now(),
		toServer: zkmodel.NewLink(w.clock, latency), toClient: zkmodel.NewLink(w.clock, latency),
	}
	s.connections = slices.DeleteFunc(s.connections, func(old *connection) bool { return old.toServer.Len() == 0 })
	s.connections = append(s.connections, c)
	c.applySilence()
	if s.refused > 0 {
		c.HungUp()
		return c
	}
	handshake := zkmodel.Handshake{SessionID: s.greeting.SessionID, Password: s.greeting.Password, LastZxid: s.seen, Timeout: w.timeout}
	c.toServer.Send(func() { c.remote = w.ensemble.Connect(server, handshake, c) })
	return c
}

func (c *connection) applySilence() {
	stallIf := func(link *zkmodel.Link, faults int) {
		if faults > 0 {
			link.Stall()
		} else {
			link.Resume()
		}
	}
	stallIf(c.toServer, c.session.silentToServer)
	stallIf(c.toClient, c.session.silentToClient)
}

// fullBatch is how many tickets the machine deletes in one request at most.
const fullBatch = 32

func (c *connection) sendForMachine(r machine.Request) {
	s := c.session
	w := s.world
	w.note(s.name, "->", string(r.Purpose), pathOf(r.Call))
	w.counts["requests"]++
	if r.Purpose == machine.DeleteNodes && len(r.Call.Ops) >= fullBatch {
		w.counts["deletes of 32 nodes or more"]++
	}
	if r.Call.Watch {
		s.lastWatched = r.Call.Path
	}
	w.judgeRequest(r)
	c.send(request{Request: r, sender: byMachine, write: r.Call.Kind >= proto.Create}, modelRequest(r.Call))
}

func (c *connection) send(r request, message *zkmodel.Request) {
	w := c.session.world
	r.sent = c.session.life.Send(w.clock.Now())
	loss := w.lossOf(c, &r)
	r.loseReply = loss == lostReply
	c.inFlight = append(c.inFlight, r)
	if loss == lostRequest {
		c.toServer.Send(c.resetAtServer)
		return
	}
	c.toServer.Send(func() { c.remote.Send(message) })
}

// resetAtServer breaks the connection at the server's end. What the server has sent so far still arrives.
func (c *connection) resetAtServer() {
	c.remote.Close()
	c.HungUp()
}

// close ends the connection at the client's end. What the client has sent so far still arrives.
func (c *connection) close(why string) {
	if c.closed {
		return
	}
	c.closed = true
	c.toServer.Send(func() {
		if c.remote != nil {
			c.remote.Close()
		}
	})
	s := c.session
	s.conn = nil
	if !c.greeted {
		s.redial(false)
		return
	}
	for i := range c.inFlight {
		if c.inFlight[i].sender == byRenewal {
			s.life.EndRenewal()
		}
	}
	s.goOffline()
	report := func() {
		s.down(c.inFlight, why)
		s.redial(true)
	}
	// A real session refuses requests from the moment of the break, and tells the machine only afterwards.
	if w := s.world; w.oneIn(2) {
		s.after(w.upTo(2*w.roundTrip()), report)
	} else {
		report()
	}
}

// deliver has fn run at the client, unless that has closed the connection by then.
func (c *connection) deliver(fn func()) {
	c.toClient.Send(func() {
		if !c.closed {
			fn()
		}
	})
}

func (c *connection) Greeted(greeting zkmodel.Greeting) {
	c.deliver(func() {
		if greeting.SessionID == 0 {
			c.session.expired()
			return
		}
		c.greeted = true
		c.session.up(greeting)
	})
}

func (c *connection) HungUp() { c.deliver(func() { c.close("the connection is reset") }) }

func (c *connection) Notified(event zkmodel.Event) {
	c.deliver(func() {
		s := c.session
		s.world.note(s.name, "<-", event.Type.String(), event.Path)
		s.step(func() { s.machine.Event(proto.Event(event)) })
	})
}

func (c *connection) Replied(reply *zkmodel.Reply) { c.deliver(func() { c.receive(reply) }) }

func (c *connection) receive(reply *zkmodel.Reply) {
	s := c.session
	r := c.inFlight[0]
	code := codeOf(reply)
	switch {
	case r.loseReply:
		c.close("the connection is reset")
		return
	case code == zkmodel.SessionExpired, r.sender == byClose:
		s.expired()
		return
	case code == zkmodel.SessionMoved:
		c.close("the session has moved")
		return
	}
	c.inFlight = slices.Delete(c.inFlight, 0, 1)
	s.seen = max(s.seen, reply.Zxid)
	renewed := s.answered(&r, code)
	if r.sender == byMachine {
		outcome := wireReply(reply)
		if code == zkmodel.NoAuth {
			s.world.counts["refused: "+string(r.Purpose)]++
		}
		s.world.note(s.name, "<-", string(r.Purpose)+":", describe(outcome))
		s.step(func() { s.machine.Reply(r.Request, outcome) })
	}
	if r.sender == byLimit {
		s.limitRead()
	}
	if renewed {
		s.step(s.machine.Renewed)
	}
}
