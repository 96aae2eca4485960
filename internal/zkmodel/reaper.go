package zkmodel

// reap lists the empty containers that once had a child, and the empty TTL nodes that have not
// been written for their time to live. It then asks for each path to be deleted
// [ContainerManager].
func (l *leader) reap() {
	now := l.clock.Now().UnixMilli()
	l.server.tree.root.walk(func(n *node) {
		used := n.lifetime.container && n.stored.Cversion > 0
		overdue := n.lifetime.ttl > 0 && now-n.stored.Mtime > n.lifetime.ttl.Milliseconds()
		if len(n.children) == 0 && (used || overdue) {
			l.requests.Send(func() { l.deleteContainer(n.path) })
		}
	})
}

// deleteContainer does not check that the node is the one that was listed. So it may delete a
// node that has just been made at the same path, even a persistent one.
func (l *leader) deleteContainer(path string) {
	if !l.inOffice() {
		return
	}
	d := l.newDraft(Reaped, 0)
	n := l.proposed.find(path)
	switch {
	case n == nil:
		d.txn.Code = NoNode
	case len(n.children) > 0:
		d.txn.Code = NotEmpty
	case n.stored.EphemeralOwner != 0:
		d.txn.Code = BadVersion
	default:
		d.remove(n)
	}
	l.propose(d.txn)
}
