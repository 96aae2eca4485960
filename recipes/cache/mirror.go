package cache

import (
	"context"
	"errors"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

// A mirror keeps the tree equal to the server's for as long as one connection lasts.
//
// It starts at the root, and sees to it that for each entry's data, and for its list of
// children, there is always either a watch on the server or a read in the pipeline.
// Replies and events come in the server's order, so each is the latest word on its node.
type mirror struct {
	*Cache
	*pipeline
}

// progress is how far the current mirror has come with an entry.
type progress struct {
	reached bool                     // its data has been asked for
	listed  bool                     // and so have its children
	asking  [proto.Children + 1]bool // by kind of read, whether one is unanswered
	present bool                     // used while a listing is compared
}

func newMirror(c *Cache, s *session.Session) *mirror {
	for _, e := range c.tree.entries {
		e.progress = progress{}
	}
	return &mirror{c, newPipeline(s)}
}

func (m *mirror) run(ctx context.Context) error {
	defer m.close()
	retry := time.NewTicker(m.session.Timeout())
	defer retry.Stop()
	m.read(m.tree.root, m.load)
	for {
		if err := m.send(); err != nil {
			return err
		}
		select {
		case <-m.inbox.ready:
			for _, msg := range m.inbox.take() {
				if err := m.handle(msg); err != nil {
					return err
				}
			}
			m.settle()
			if m.load.unanswered == 0 && !m.started() {
				if err := m.tree.unreadable[m.tree.root]; err != nil {
					return err
				}
				close(m.loaded)
			}
		case waiter := <-m.syncs:
			m.sync(m.tree.root.path, waiter)
		case <-retry.C:
			for e := range m.tree.unreadable {
				m.read(e, m.latest())
			}
		case <-m.session.Done():
			return m.session.Err()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (m *mirror) started() bool {
	select {
	case <-m.loaded:
		return true
	default:
		return false
	}
}

func (m *mirror) read(e *entry, w *wave) {
	e.reached = true
	m.ask(task{e, proto.Get, w}, &m.urgent)
}

func (m *mirror) handle(msg message) error {
	if msg.reply == nil {
		return m.notified(msg.event)
	}
	m.answered(msg)
	e, r := msg.entry, msg.reply
	switch {
	case session.Transient(r.Err) || r.Err != nil && m.session.Err() != nil:
		return session.ErrInterrupted
	case msg.kind == proto.Sync:
		m.seal()
	case e.removed:
	case errors.Is(r.Err, zk.ErrNoNode):
		if msg.kind != proto.Exists { // which has left a watch for the root's creation
			m.vanished(e, msg.wave)
		}
	case r.Err != nil:
		e.listed = false
		m.tree.prune(e)
		m.store(e, nil, r.Err)
	case msg.kind == proto.Exists:
		m.read(e, msg.wave)
	case e.czxid != 0 && e.czxid != r.Stat.Czxid:
		// The node was deleted and made again while it had no watch.
		m.tree.remove(e)
		m.read(m.tree.add(e.parent, e.path), msg.wave)
	case msg.kind == proto.Get:
		m.gotData(e, r, msg.wave)
	default:
		m.gotChildren(e, session.WithoutPin(r.Children), msg.wave)
	}
	return nil
}

func (m *mirror) notified(event proto.Event) error {
	if event.Type == zk.EventNotWatching {
		return session.ErrInterrupted
	}
	switch e := m.tree.entries[m.scope.Relative(event.Path)]; {
	case e == nil:
	case event.Type == zk.EventNodeDeleted:
		m.vanished(e, m.latest())
	case event.Type != zk.EventNodeChildrenChanged:
		m.read(e, m.latest())
	case e.listed:
		m.ask(task{e, proto.Children, m.latest()}, &m.urgent)
	}
	return nil
}

// vanished removes an entry. If the node comes back its parent's watch tells, but the
// root needs one of its own.
func (m *mirror) vanished(e *entry, w *wave) {
	m.tree.remove(e)
	if e.parent == nil {
		m.ask(task{m.tree.add(nil, e.path), proto.Exists, w}, &m.urgent)
	}
}

func (m *mirror) gotData(e *entry, r *session.Reply, w *wave) {
	e.czxid = r.Stat.Czxid
	n, err := &Node{Path: m.scope.Relative(e.path), Stat: *r.Stat}, error(nil)
	if !m.noData {
		if n.Data, err = m.scope.Decode(r.Data); err != nil {
			n = nil
		}
	}
	m.store(e, n, err)
	if e.listed || e.depth == m.depth {
		return
	}
	e.listed = true
	queue := &m.urgent
	if r.Stat.NumChildren == 0 {
		// The Stat has shown all there is to load. A listing is needed only for its
		// watch, and will bring any child that comes before it, so it can wait.
		m.tree.prune(e)
		if w == m.load {
			w, queue = m.afterLoad, &m.deferred
		}
	}
	m.ask(task{e, proto.Children, w}, queue)
}

func (m *mirror) store(e *entry, n *Node, unreadable error) {
	if m.tree.set(e, n, unreadable) {
		m.scope.Pool().Log().Warn("a cache leaves out a node", "path", m.scope.Relative(e.path), "error", unreadable)
	}
}

func (m *mirror) gotChildren(e *entry, names []string, w *wave) {
	for _, name := range names {
		child := e.children[name]
		if child == nil {
			child = m.tree.add(e, proto.Join(e.path, name))
		}
		if child.present = true; !child.reached {
			m.read(child, w)
		}
	}
	for _, child := range e.children {
		if !child.present {
			m.tree.remove(child)
		}
		child.present = false
	}
}
