package cache

import (
	"sync"
	"sync/atomic"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

// An entry is a path that the cache has heard of.
type entry struct {
	path     string // the server's
	parent   *entry
	children map[string]*entry // by name
	node     *Node             // nil until read; never modified
	depth    int
	czxid    int64 // tells the node from earlier ones at its path; 0 until read
	removed  bool
	progress
}

// A tree is a cache's contents. Only the cache's goroutine changes it, so that one
// reads without the lock.
type tree struct {
	scope    *session.Scope
	revision atomic.Uint64

	mu         sync.RWMutex
	root       *entry
	entries    map[string]*entry // by the client's path
	size       int               // of the entries, how many have a node
	unreadable map[*entry]error
	feeds      map[*feed]struct{}
}

func newTree(scope *session.Scope, root string) *tree {
	t := &tree{scope: scope, entries: map[string]*entry{}, unreadable: map[*entry]error{}, feeds: map[*feed]struct{}{}}
	t.add(nil, root)
	return t
}

// add makes an entry with no node. Without a parent, it is the root.
func (t *tree) add(parent *entry, path string) *entry {
	e := &entry{path: path, parent: parent}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entries[t.scope.Relative(path)] = e
	if parent == nil {
		t.root = e
		return e
	}
	if parent.children == nil {
		parent.children = map[string]*entry{}
	}
	_, name := proto.Split(path)
	parent.children[name], e.depth = e, parent.depth+1
	return e
}

// set gives an entry its node, or the reason why it has none. It reports whether the
// entry has only now become unreadable.
func (t *tree) set(e *entry, n *Node, unreadable error) (news bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if unreadable == nil {
		delete(t.unreadable, e)
	} else {
		news, t.unreadable[e] = t.unreadable[e] == nil, unreadable
	}
	t.replace(e, n)
	return news
}

func (t *tree) replace(e *entry, n *Node) {
	old := e.node
	switch {
	case old == nil && n == nil:
		return
	case old == nil:
		t.size++
	case n == nil:
		t.size--
	case old.Stat.Mzxid == n.Stat.Mzxid:
		return
	}
	e.node = n
	t.revision.Add(1)
	for f := range t.feeds {
		f.push(change{old, n})
	}
}

// remove forgets an entry and, before it, all below it.
func (t *tree) remove(e *entry) {
	t.prune(e)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.replace(e, nil)
	e.removed = true
	delete(t.entries, t.scope.Relative(e.path))
	delete(t.unreadable, e)
	if e.parent != nil {
		_, name := proto.Split(e.path)
		delete(e.parent.children, name)
	}
}

// prune removes an entry's children.
func (t *tree) prune(e *entry) {
	for _, child := range e.children {
		t.remove(child)
	}
}

// nodes needs the lock.
func (t *tree) nodes() []*Node {
	nodes := make([]*Node, 0, t.size)
	for _, e := range t.entries {
		if e.node != nil {
			nodes = append(nodes, e.node)
		}
	}
	return nodes
}
