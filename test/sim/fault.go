package main

import (
	"time"

	"github.com/docent-go/docent/internal/line/machine"
	"github.com/docent-go/docent/internal/proto"
)

// A fault is one kind of trouble.
type fault struct {
	name string
	// inject starts it, aimed at a client or at that client's server. It reports false if it cannot act now.
	inject func(*world, *client) bool
	// loss is for a fault that takes one request or its reply, and may have no inject.
	loss loss
}

// A loss is what becomes of one request.
type loss uint8

const (
	noLoss loss = iota
	// The connection breaks in place of the request, or of its reply.
	lostRequest
	lostReply
)

var (
	rightsWithdrawn = fault{name: "rights withdrawn", inject: withdrawRights}
	nodeUnreadable  = fault{name: "node made unreadable", inject: makeUnreadable}
)

var faults = []*fault{
	{name: "lost request", loss: lostRequest},
	{name: "lost reply", loss: lostReply},
	{name: "reset", inject: reset},
	{name: "refused connections", inject: refuse},
	{name: "silence", inject: silence},
	{name: "crash", inject: crash},
	{name: "session expired from outside", inject: expireSession},
	{name: "node deleted from outside", inject: deleteNode},
	{name: "revocation", inject: revoke},
	&rightsWithdrawn,
	&nodeUnreadable,
	{name: "write stuck in a follower", inject: strandWrites},
	{name: "stall between servers", inject: stall},
	{name: "stall and then a cut", inject: stallThenCut},
	{name: "isolated server", inject: isolate},
	{name: "server restarted", inject: restart},
}

// planFaults sets the times of the faults that come out of the blue. The others follow a request,
// when there is most to go wrong; see lossOf.
func (w *world) planFaults() {
	w.faulted = w.breakOneIn != 0
	for range w.faultCount / 2 {
		w.clock.After(w.upTo(pick(w.random, 8*w.rest, w.timeout)), func() {
			w.inject(pick(w.random, w.faults...), pick(w.random, w.clients...))
		})
	}
}

// lossOf decides the fate of a request that is being sent. It may also start another fault while the request is on its way.
func (w *world) lossOf(c *connection, r *request) loss {
	if w.breakOneIn != 0 && (w.busy > 0 || w.nodes > 0) && w.oneIn(w.breakOneIn) {
		w.counts["faults: a fifth of all requests lost"]++
		c.session.noteOutage(0)
		return pick(w.random, lostRequest, lostReply)
	}
	// Writes are rarer than reads, and their loss is harder to recover from.
	odds := 12 * w.clientCount
	if r.write && r.sender == byMachine {
		odds = 3 * w.clientCount
	}
	// A watch on a rival is rarer still.
	if r.Purpose == machine.FindRivals && r.Call.Watch && r.Call.Kind == proto.Exists {
		odds = 1
	}
	if w.faultsLeft == 0 || r.sender == byKeepAlive || !w.oneIn(odds) {
		return noLoss
	}
	f := pick(w.random, w.faults...)
	if f.loss != noLoss {
		w.count(f, c.session.client)
		c.session.noteOutage(0)
		return f.loss
	}
	w.clock.After(pick(w.random, 0, w.upTo(w.roundTrip())), func() { w.inject(f, c.session.client) })
	return noLoss
}

func (w *world) inject(f *fault, c *client) {
	if w.faultsLeft > 0 && f.inject != nil && !c.crashed {
		faulted := w.faulted
		w.faulted = true
		if f.inject(w, c) {
			w.count(f, c)
		} else {
			w.faulted = faulted
		}
	}
}

func (w *world) count(f *fault, c *client) {
	w.note("FAULT", f.name, "for", c.name)
	w.faulted = true
	w.faultsLeft--
	w.counts["faults: "+f.name]++
}

// faultLength returns how long a fault lasts: a moment, less than a lease is sure to survive, or up to well past T.
func (w *world) faultLength() time.Duration {
	return w.upTo(pick(w.random, 8*w.roundTrip(), w.timeout/3, w.timeout, 3*w.timeout))
}

// disturb counts as a disturbance for d, and then calls undo.
func (w *world) disturb(d time.Duration, undo func()) {
	w.beginDisturbance()
	w.clock.After(d, func() {
		undo()
		w.endDisturbance()
	})
}
