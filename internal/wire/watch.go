package wire

import (
	"errors"
	"slices"

	"github.com/go-zookeeper/zk"
)

// An Event reports that a watch fired.
type Event struct {
	Type zk.EventType
	Path string
}

// A Watcher receives the events of the watches set with it, on one session. Each
// watch fires once. When the connection breaks or the session ends, a Watcher that
// has watches loses them all, and gets a single zk.EventNotWatching with no path.
type Watcher struct {
	// Notify is called in wire order with the replies, and must not block.
	Notify func(Event)

	keys map[watchKey]struct{} // guarded by the session's mutex
}

type watchKey struct {
	path     string
	children bool
}

type watches map[watchKey][]*Watcher

// Unwatch forgets the watches that w has. Those of calls still unfinished are not among them.
func (s *Session) Unwatch(w *Watcher) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key := range w.keys {
		if s.watches[key] = slices.DeleteFunc(s.watches[key], func(o *Watcher) bool { return o == w }); len(s.watches[key]) == 0 {
			delete(s.watches, key)
		}
	}
	w.keys = nil
}

// Watching reports whether w has a watch that has not fired.
func (s *Session) Watching(w *Watcher) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(w.keys) > 0
}

// add registers the watch, if any, that an answered call has left on the server.
func (ws *watches) add(c *Call) {
	w, err := c.Watcher, c.reply.Err
	if w == nil || err != nil && (c.Kind != Exists || !errors.Is(err, zk.ErrNoNode)) {
		return
	}
	key := watchKey{c.Path, c.Kind == Children}
	if _, ok := w.keys[key]; ok {
		return
	}
	if w.keys == nil {
		w.keys = map[watchKey]struct{}{}
	}
	if *ws == nil {
		*ws = watches{}
	}
	w.keys[key] = struct{}{}
	(*ws)[key] = append((*ws)[key], w)
}

// fire removes the watches that e uses up, and returns their watchers.
func (ws watches) fire(e Event) (fired []*Watcher) {
	for _, children := range [...]bool{false, true} {
		if e.Type != zk.EventNodeDeleted && children != (e.Type == zk.EventNodeChildrenChanged) {
			continue
		}
		key := watchKey{e.Path, children}
		for _, w := range ws[key] {
			delete(w.keys, key)
			if !children || !slices.Contains(fired, w) {
				fired = append(fired, w)
			}
		}
		delete(ws, key)
	}
	return fired
}

// clear removes every watch, and returns each watcher once.
func (ws *watches) clear() (all []*Watcher) {
	for _, watchers := range *ws {
		for _, w := range watchers {
			if w.keys != nil {
				w.keys = nil
				all = append(all, w)
			}
		}
	}
	*ws = nil
	return all
}

func (s *Session) notify(e Event) {
	s.mu.Lock()
	fired, tenant := s.watches.fire(e), s.tenant
	s.mu.Unlock()
	tenant.Event(e)
	for _, w := range fired {
		w.Notify(e)
	}
}
