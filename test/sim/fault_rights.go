package main

import (
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/zkmodel"
)

// withdrawRights keeps everyone from listing a directory, from deleting or creating in it, or
// from creating beside it, for a while.
func withdrawRights(w *world, c *client) bool {
	l, _ := w.nodeOf(c)
	if l == nil {
		return false
	}
	right := pick[int32](w.random, zk.PermRead, zk.PermDelete, zk.PermCreate)
	switch {
	case right == zk.PermRead:
		l.unreadable++
		l.review()
		if l.rival != nil {
			l.rival.review()
		}
		w.withdraw(l.dir, right, func() {
			l.unreadable--
			w.addLateCallers()
		})
	case right == zk.PermCreate && w.oneIn(2):
		w.withdraw(proto.Parent(l.dir), right, func() {})
	default:
		w.withdraw(l.dir, right, func() {})
	}
	return true
}

// addLateCallers gives each client one more caller. The others have mostly finished by the end of
// a withdrawal, and would not show whether a client still relies on a watch that was dropped.
func (w *world) addLateCallers() {
	for _, c := range w.clients {
		if !c.crashed {
			c.addCaller(w.turns, w.pause())
		}
	}
}

// makeUnreadable keeps everyone from reading one node for a while. That is the node which the
// client has last asked to watch, or else one of its own.
func makeUnreadable(w *world, c *client) bool {
	l, n := w.nodeAt(c.session.lastWatched)
	if n == nil {
		l, n = w.nodeOf(c)
	}
	if n == nil {
		return false
	}
	n.unreadable++
	w.withdraw(proto.Join(l.dir, n.name), zk.PermRead, func() { n.unreadable-- })
	return true
}

// nodeAt returns the contender's node at path, if there is one.
func (w *world) nodeAt(path string) (*line, *node) {
	if path == "" {
		return nil, nil
	}
	dir, name := proto.Split(path)
	l := w.lineAt[dir]
	if l == nil {
		return nil, nil
	}
	i := slices.IndexFunc(l.nodes, func(n *node) bool { return n.name == name })
	if i < 0 {
		return nil, nil
	}
	return l, l.nodes[i]
}

// withdraw takes a right on path from everyone for a while. It calls over when that can have no more effect.
func (w *world) withdraw(path string, right int32, over func()) {
	w.withdrawals++
	w.beginDisturbance()
	end := func() {
		over()
		w.withdrawals--
		w.endDisturbance()
	}
	restore := func() {
		w.setRights(path, zk.PermAll, func() {
			// The servers have dropped events meanwhile, and the machine relies on a watch for 2 T.
			w.afterEnsembleFaults(func() { w.clock.After(2*w.timeout+w.roundTrip(), end) })
		})
	}
	w.setRights(path, zk.PermAll&^right, func() { w.clock.After(w.faultLength(), restore) })
}

// afterEnsembleFaults calls then once no fault can keep a follower from hearing of what has been committed.
func (w *world) afterEnsembleFaults(then func()) {
	if w.ensembleFaults == 0 {
		then()
		return
	}
	w.clock.After(w.timeout/16, func() { w.afterEnsembleFaults(then) })
}

// setRights tries until a server has answered, and then calls then.
func (w *world) setRights(path string, rights int32, then func()) {
	answered := false
	g := w.visit(func(g *guest) {
		g.send(zkmodel.Request{Op: zkmodel.OpSetACL, Path: path, ACL: zk.WorldACL(rights), Version: zkmodel.AnyVersion}, func(*zkmodel.Reply) {
			answered = true
			g.leave()
		})
	})
	g.onEnd = func() {
		if answered {
			then()
		} else {
			w.clock.After(w.timeout/16, func() { w.setRights(path, rights, then) })
		}
	}
}
