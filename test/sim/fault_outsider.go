package main

import (
	"slices"

	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/internal/zkmodel"
)

func expireSession(w *world, c *client) bool {
	s := c.session
	if !s.connected() || !w.ensemble.Expire(s.greeting.SessionID) {
		return false
	}
	s.robbed = true
	w.disturb(promptRoundTrips*w.roundTrip(), func() {})
	return true
}

func deleteNode(w *world, c *client) bool {
	l, n := w.nodeOf(c)
	if n != nil {
		w.tamper(zkmodel.Request{Op: zkmodel.OpDelete, Path: l.dir + "/" + n.name, Version: zkmodel.AnyVersion})
	}
	return n != nil
}

func revoke(w *world, c *client) bool {
	l, n := w.nodeOf(c)
	if n != nil {
		first := l.nodes[slices.IndexFunc(l.nodes, func(other *node) bool { return other.id == n.id })]
		w.tamper(zkmodel.Request{Op: zkmodel.OpSetData, Path: l.dir + "/" + first.name, Data: []byte(contender.Revocation), Version: zkmodel.AnyVersion})
	}
	return n != nil
}

// nodeOf picks one of the client's nodes, if it has any.
func (w *world) nodeOf(c *client) (in *line, picked *node) {
	seen := 0
	for _, l := range w.lines {
		for _, n := range l.nodes {
			if n.attempt.session != c.session {
				continue
			}
			seen++
			if w.oneIn(seen) {
				in = l
				picked = n
			}
		}
	}
	return in, picked
}

// tamper has an outsider send one write.
func (w *world) tamper(write zkmodel.Request) {
	w.visit(func(g *guest) { g.send(write, func(*zkmodel.Reply) { g.leave() }) })
}
