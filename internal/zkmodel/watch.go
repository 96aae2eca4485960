package zkmodel

import (
	"slices"

	"github.com/go-zookeeper/zk"
)

type watchMode uint8

const (
	oneShot watchMode = iota
	persistent
	recursive
)

type watch struct {
	conn *Conn
	mode watchMode
}

// A watchTable holds a server's data watches or its child watches [WatchManager].
//
// A connection has at most one watch for a path in a table. So, as before ZooKeeper 3.9, a
// read that sets a watch replaces a persistent or recursive one.
type watchTable struct {
	byPath map[string][]watch
	// hadRecursive spares a table that never had a recursive watch the search of ancestors.
	hadRecursive bool
}

func (t *watchTable) add(path string, conn *Conn, mode watchMode) {
	if t.byPath == nil {
		t.byPath = map[string][]watch{}
	}
	t.remove(path, conn)
	t.byPath[path] = append(t.byPath[path], watch{conn, mode})
	t.hadRecursive = t.hadRecursive || mode == recursive
}

// remove reports whether there was such a watch.
func (t *watchTable) remove(path string, conn *Conn) bool {
	watches := t.byPath[path]
	i := slices.IndexFunc(watches, func(w watch) bool { return w.conn == conn })
	if i < 0 {
		return false
	}
	t.set(path, slices.Delete(watches, i, i+1))
	return true
}

func (t *watchTable) removeAll(conn *Conn) {
	for path := range t.byPath {
		t.remove(path, conn)
	}
}

func (t *watchTable) set(path string, watches []watch) {
	if len(watches) == 0 {
		delete(t.byPath, path)
		return
	}
	t.byPath[path] = watches
}

// fire uses up the one-shot watches on the event's path. It appends to watchers each
// connection that is to be told and is not among them yet.
func (t *watchTable) fire(event Event, watchers []*Conn) []*Conn {
	add := func(conn *Conn) {
		if !slices.Contains(watchers, conn) {
			watchers = append(watchers, conn)
		}
	}
	recursiveToo := t.hadRecursive && event.Type != zk.EventNodeChildrenChanged
	watches := t.byPath[event.Path]
	for _, w := range watches {
		if w.mode != recursive || recursiveToo {
			add(w.conn)
		}
	}
	if len(watches) > 0 {
		t.set(event.Path, slices.DeleteFunc(watches, func(w watch) bool { return w.mode == oneShot }))
	}
	for path := event.Path; recursiveToo && path != "/"; {
		path = parentOf(path)
		for _, w := range t.byPath[path] {
			if w.mode == recursive {
				add(w.conn)
			}
		}
	}
	return watchers
}

// fireWatches tells this server's clients of a change. A change of ACL fires nothing.
func (s *server) fireWatches(c *Change) {
	switch c.Kind {
	case Written:
		notify(Event{zk.EventNodeDataChanged, c.Path}, c.acl, &s.dataWatches)
	case Created:
		notify(Event{zk.EventNodeCreated, c.Path}, c.acl, &s.dataWatches)
		notify(Event{zk.EventNodeChildrenChanged, parentOf(c.Path)}, c.parentACL, &s.childWatches)
	case Deleted:
		notify(Event{zk.EventNodeDeleted, c.Path}, c.acl, &s.dataWatches, &s.childWatches)
		notify(Event{zk.EventNodeChildrenChanged, parentOf(c.Path)}, c.parentACL, &s.childWatches)
	}
}

// notify sends an event once to each connection that watches for it in any of the tables.
// A client that may not read the node is not told, but its watch is used up all the same.
func notify(event Event, acl []zk.ACL, tables ...*watchTable) {
	watchers := make([]*Conn, 0, 8)
	for _, t := range tables {
		watchers = t.fire(event, watchers)
	}
	for _, conn := range watchers {
		if conn.logins.may(zk.PermRead, acl) {
			conn.client.Notified(event)
		}
	}
}

func (s *server) watchAfterRead(conn *Conn, r *Request) {
	switch r.Op {
	case OpGetData:
		s.dataWatches.add(r.Path, conn, oneShot)
	case OpGetChildren, OpGetChildren2:
		s.childWatches.add(r.Path, conn, oneShot)
	}
}

func (s *server) addWatch(conn *Conn, r *Request) Code {
	switch r.Flags {
	case AddPersistent:
		s.addLastingWatch(r.Path, conn, persistent)
	case AddRecursive:
		s.addLastingWatch(r.Path, conn, recursive)
	default:
		return MarshallingError
	}
	return OK
}

func (s *server) addLastingWatch(path string, conn *Conn, mode watchMode) {
	s.dataWatches.add(path, conn, mode)
	s.childWatches.add(path, conn, mode)
}

func (s *server) removeWatches(conn *Conn, r *Request) Code {
	if r.Flags < RemoveChildWatch || r.Flags > RemoveAnyWatch {
		return MarshallingError
	}
	removedChild := r.Flags != RemoveDataWatch && s.childWatches.remove(r.Path, conn)
	removedData := r.Flags != RemoveChildWatch && s.dataWatches.remove(r.Path, conn)
	if !removedChild && !removedData {
		return NoWatcher
	}
	return OK
}

// restoreWatches sets a client's watches again, or fires those whose nodes show a change. It
// misses a node that came and went, and replays nothing for persistent and recursive watches.
func (s *server) restoreWatches(conn *Conn, w *Watches) {
	for _, path := range w.Data {
		n := s.tree.find(path)
		switch {
		case n == nil:
			conn.client.Notified(Event{zk.EventNodeDeleted, path})
		case n.stored.Mzxid > w.LastZxid:
			conn.client.Notified(Event{zk.EventNodeDataChanged, path})
		default:
			s.dataWatches.add(path, conn, oneShot)
		}
	}
	for _, path := range w.Exist {
		if s.tree.find(path) != nil {
			conn.client.Notified(Event{zk.EventNodeCreated, path})
		} else {
			s.dataWatches.add(path, conn, oneShot)
		}
	}
	for _, path := range w.Child {
		n := s.tree.find(path)
		switch {
		case n == nil:
			conn.client.Notified(Event{zk.EventNodeDeleted, path})
		case n.stored.Pzxid > w.LastZxid:
			conn.client.Notified(Event{zk.EventNodeChildrenChanged, path})
		default:
			s.childWatches.add(path, conn, oneShot)
		}
	}
	for _, path := range w.Persistent {
		s.addLastingWatch(path, conn, persistent)
	}
	for _, path := range w.Recursive {
		s.addLastingWatch(path, conn, recursive)
	}
}
