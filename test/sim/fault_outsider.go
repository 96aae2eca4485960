package main

import (
	"slices"

	"github.com/go-zookeeper/zk"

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

// withdrawRights keeps everyone from listing a directory or from deleting in it, for a while.
func withdrawRights(w *world, c *client) bool {
	l, _ := w.nodeOf(c)
	if l == nil {
		return false
	}
	l.rightsWithdrawn = true
	w.beginDisturbance()
	rights := zk.PermAll &^ pick[int32](w.random, zk.PermRead, zk.PermDelete)
	w.setRights(l.dir, rights, func() {
		w.clock.After(w.faultLength(), func() {
			w.setRights(l.dir, zk.PermAll, func() {
				// The servers have dropped events meanwhile, and a waiter sets its watches again every 2 T.
				w.clock.After(2*w.timeout, w.endDisturbance)
			})
		})
	})
	return true
}

// setRights tries until a server has answered, and then calls then.
func (w *world) setRights(dir string, rights int32, then func()) {
	answered := false
	g := w.visit(func(g *guest) {
		g.send(zkmodel.Request{Op: zkmodel.OpSetACL, Path: dir, ACL: zk.WorldACL(rights), Version: zkmodel.AnyVersion}, func(*zkmodel.Reply) {
			answered = true
			g.leave()
		})
	})
	g.onEnd = func() {
		if answered {
			then()
		} else {
			w.clock.After(w.timeout/16, func() { w.setRights(dir, rights, then) })
		}
	}
}
