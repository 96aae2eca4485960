package main

import (
	"time"

	"github.com/docent-go/docent/internal/zkmodel"
)

// guestTimeout is longer than any schedule, so a guest needs no pings.
const guestTimeout = 24 * time.Hour

// A guest is a short-lived session that is not Docent's: an outsider's, or another library's. It
// talks to the leader. If that hangs up, the guest is over and its session is ended for it.
type guest struct {
	world              *world
	toServer, toClient *zkmodel.Link
	remote             *zkmodel.Conn
	session            int64
	onGreeting         func(*guest)
	onReplies          []func(*zkmodel.Reply)
	// onEnd, if not nil, is called when the guest is over, before its session ends.
	onEnd func()
	over  bool
}

// visit opens a guest, and calls fn when it has its session. fn must see to it that the guest leaves.
func (w *world) visit(fn func(*guest)) *guest {
	latency := func() time.Duration { return w.about(w.clientLatency) }
	g := &guest{world: w, toServer: zkmodel.NewLink(w.clock, latency), toClient: zkmodel.NewLink(w.clock, latency), onGreeting: fn}
	w.busy++
	g.toServer.Send(func() {
		leader, _ := w.ensemble.Leader()
		g.remote = w.ensemble.Connect(max(leader, 0), zkmodel.Handshake{Timeout: guestTimeout}, g)
	})
	return g
}

// send sends a request, and calls then with its reply unless the guest is over first.
func (g *guest) send(r zkmodel.Request, then func(*zkmodel.Reply)) {
	if !g.over {
		g.onReplies = append(g.onReplies, then)
		g.toServer.Send(func() { g.remote.Send(&r) })
	}
}

// leave ends the guest, and its session with all its nodes.
func (g *guest) leave() {
	if g.over {
		return
	}
	g.over = true
	if g.onEnd != nil {
		g.onEnd()
	}
	g.endSession()
}

func (g *guest) endSession() {
	w := g.world
	if !w.ensemble.Alive(g.session) {
		w.busy--
		return
	}
	w.ensemble.Expire(g.session)
	pause := w.roundTrip()
	if !w.calm.now() {
		pause = w.timeout / 16
	}
	w.clock.After(pause, g.endSession)
}

func (g *guest) Greeted(greeting zkmodel.Greeting) {
	g.toClient.Send(func() {
		g.session = greeting.SessionID
		g.onGreeting(g)
	})
}

func (g *guest) Replied(reply *zkmodel.Reply) {
	g.toClient.Send(func() {
		then := g.onReplies[0]
		g.onReplies = g.onReplies[1:]
		if !g.over {
			then(reply)
		}
	})
}

func (g *guest) Notified(zkmodel.Event) {}

func (g *guest) HungUp() { g.toClient.Send(g.leave) }
