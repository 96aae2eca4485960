package session

import (
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
)

// A Watcher receives the events of the watches set with it, on one session. Each watch fires
// once, except a WatchTree's. When the connection breaks or the session ends, a Watcher that
// has watches loses them all, and gets a single zk.EventNotWatching with no path.
type Watcher struct {
	// Notify is called in order with the replies, and must not block.
	Notify func(proto.Event)

	// These are guarded by the session's mutex.
	paths     map[string]watchKinds
	unwatches int
}

// watchKinds is a set of the kinds of watch.
type watchKinds uint8

const (
	dataWatch watchKinds = 1 << iota
	childWatch
	treeWatch
)

// watches is the registry of a session's watches. A server keeps one of each kind for each path
// and connection, however many Watchers share it.
type watches struct {
	paths map[string]*watchedPath
	// trees counts the paths at which the server has a recursive watch.
	trees int
	// tenant stands in for the Watcher of a call that has none.
	tenant   Watcher
	removals removals
}

type watchedPath struct {
	watchers []*Watcher
	// onServer are the watches that the server has, as of the latest reply or event.
	onServer watchKinds
	// queued means that the path is among the removals.
	queued bool
	// inFlight counts the calls that will set a watch on the path, and treesInFlight the recursive ones among them.
	inFlight, treesInFlight int32
}

// watchKind returns the kind of watch that the call asks for, or 0.
func (c *Call) watchKind() watchKinds {
	switch {
	case c.Kind == proto.WatchTree:
		return treeWatch
	case !c.Watch:
		return 0
	case c.Kind == proto.Children:
		return childWatch
	}
	return dataWatch
}

// Before 3.9, watches on one path and connection destroy each other in two ways.
//
// A data watch takes the place of a recursive one. But that reports all that a data watch does. So
// where there is one, a data watch exists only in the registry, and keeps the recursive one on the server.
//
// A new recursive watch takes the place of a child watch. Its Watchers are then told that the
// children have changed, so that they set it again, which does no harm.

// displacesChildWatch reports whether an answered call may have destroyed a child watch.
func (ws *watches) displacesChildWatch(c *Call, outcome proto.Code) bool {
	if c.Kind != proto.WatchTree || outcome != proto.OK {
		return false
	}
	p := ws.paths[c.Path]
	return p != nil && p.onServer&childWatch != 0
}

// mustWait reports whether the call has to wait, to learn whether there is a recursive watch on its path.
func (ws *watches) mustWait(c *Call) bool {
	if c.watchKind() != dataWatch {
		return false
	}
	p := ws.paths[c.Path]
	return p != nil && p.treesInFlight > 0
}

// sent records a call that is being written. It reports whether its frame is to have the watch flag.
func (ws *watches) sent(c *Call) bool {
	kind := c.watchKind()
	if kind == 0 {
		return false
	}
	p := ws.at(c.Path)
	p.inFlight++
	if kind == treeWatch {
		p.treesInFlight++
	}
	return kind == childWatch || kind == dataWatch && p.onServer&treeWatch == 0
}

// at returns a path's entry, which it makes if there is none.
func (ws *watches) at(path string) *watchedPath {
	p := ws.paths[path]
	if p == nil {
		if ws.paths == nil {
			ws.paths = map[string]*watchedPath{}
		}
		p = &watchedPath{}
		ws.paths[path] = p
	}
	return p
}

// watchAnswered registers the watch, if any, that an answered call has left on the server.
// wanted says whether its caller is still there.
func (s *Session) watchAnswered(c *Call, outcome proto.Code, wanted bool, now time.Time) {
	ws := &s.watches
	kind := c.watchKind()
	if kind == 0 || s.cause != nil {
		return
	}
	p := ws.paths[c.Path]
	p.inFlight--
	if kind == treeWatch {
		p.treesInFlight--
	}
	if outcome == proto.OK || outcome == proto.NoNode && c.Kind == proto.Exists {
		if c.setsWatch || kind == treeWatch {
			ws.setOnServer(p, p.onServer|kind)
		}
		w := c.Watcher
		if w == nil {
			w = &ws.tenant
		}
		if wanted && w.unwatches == c.unwatches {
			p.add(w, c.Path, kind)
			return
		}
	}
	s.reviewWatches(c.Path, p, now)
}

func (ws *watches) setOnServer(p *watchedPath, kinds watchKinds) {
	if p.onServer&treeWatch != 0 {
		ws.trees--
	}
	if kinds&treeWatch != 0 {
		ws.trees++
	}
	p.onServer = kinds
}

func (p *watchedPath) add(w *Watcher, path string, kind watchKinds) {
	if w.paths == nil {
		w.paths = map[string]watchKinds{}
	}
	if w.paths[path] == 0 {
		p.watchers = append(p.watchers, w)
	}
	w.paths[path] |= kind
}

// Unwatch gives up the watches that w has, and those of the calls that have been submitted with it.
func (s *Session) Unwatch(w *Watcher) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for path := range w.paths {
		p := s.watches.paths[path]
		p.watchers = slices.DeleteFunc(p.watchers, func(other *Watcher) bool { return other == w })
		s.reviewWatches(path, p, now)
	}
	w.paths = nil
	w.unwatches++
}

// Watching reports whether w has a watch that has not fired.
func (s *Session) Watching(w *Watcher) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(w.paths) > 0
}

func (s *Session) notify(e proto.Event) {
	s.mu.Lock()
	fired := s.fire(e)
	tenant := s.tenant
	s.mu.Unlock()
	tenant.Event(e)
	for _, w := range fired {
		w.Notify(e)
	}
}

// fire removes the watches that e uses up, and returns each Watcher that is to hear of it once.
func (s *Session) fire(e proto.Event) (fired []*Watcher) {
	ws := &s.watches
	if p := ws.paths[e.Path]; p != nil {
		usedUp := usedUpBy(e.Type)
		p.onServer &^= usedUp
		p.watchers = slices.DeleteFunc(p.watchers, func(w *Watcher) bool {
			if w.paths[e.Path]&usedUp != 0 && w != &ws.tenant {
				fired = append(fired, w)
			}
			return w.drop(e.Path, usedUp)
		})
		s.reviewWatches(e.Path, p, time.Now())
	}
	if ws.trees > 0 && e.Type != zk.EventNodeChildrenChanged {
		fired = ws.appendTreeWatchers(fired, e.Path)
	}
	return fired
}

func usedUpBy(event zk.EventType) watchKinds {
	switch event {
	case zk.EventNodeDeleted:
		return dataWatch | childWatch
	case zk.EventNodeChildrenChanged:
		return childWatch
	default:
		return dataWatch
	}
}

// drop takes kinds off the Watcher's watches on path. It reports whether none is left there.
func (w *Watcher) drop(path string, kinds watchKinds) bool {
	left := w.paths[path] &^ kinds
	if left == 0 {
		delete(w.paths, path)
	} else {
		w.paths[path] = left
	}
	return left == 0
}

// appendTreeWatchers adds those with a recursive watch on path or above it, unless they are among fired.
func (ws *watches) appendTreeWatchers(fired []*Watcher, path string) []*Watcher {
	for ; ; path = proto.Parent(path) {
		if p := ws.paths[path]; p != nil && p.onServer&treeWatch != 0 {
			for _, w := range p.watchers {
				if w.paths[path]&treeWatch != 0 && w != &ws.tenant && !slices.Contains(fired, w) {
					fired = append(fired, w)
				}
			}
		}
		if path == "/" {
			return fired
		}
	}
}

// clear forgets every watch, and returns each Watcher once.
func (ws *watches) clear() (all []*Watcher) {
	ws.tenant.paths = nil
	for _, p := range ws.paths {
		for _, w := range p.watchers {
			if w.paths != nil {
				w.paths = nil
				all = append(all, w)
			}
		}
	}
	*ws = watches{}
	return all
}
