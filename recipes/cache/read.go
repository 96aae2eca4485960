package cache

import (
	"iter"
	"slices"
	"strings"

	"github.com/docent-go/docent/internal/proto"
)

// Get returns a node. fullPath is the path as the client would take it, not one
// relative to the cache's.
func (c *Cache) Get(fullPath string) (Node, bool) {
	var n *Node
	c.tree.mu.RLock()
	if e := c.tree.find(fullPath); e != nil {
		n = e.node
	}
	c.tree.mu.RUnlock()
	return n.clone(), n != nil
}

// Children returns the children of the node at fullPath, sorted by name.
func (c *Cache) Children(fullPath string) []Node {
	var found []*Node
	c.tree.mu.RLock()
	if e := c.tree.find(fullPath); e != nil {
		for _, child := range e.children {
			if child.node != nil {
				found = append(found, child.node)
			}
		}
	}
	c.tree.mu.RUnlock()
	return slices.Collect(sorted(found))
}

// All yields the nodes that the cache held when the loop began, sorted by path.
func (c *Cache) All() iter.Seq[Node] {
	return func(yield func(Node) bool) {
		c.tree.mu.RLock()
		nodes := c.tree.nodes()
		c.tree.mu.RUnlock()
		sorted(nodes)(yield)
	}
}

// sorted yields copies, and each parent before its children.
func sorted(nodes []*Node) iter.Seq[Node] {
	return func(yield func(Node) bool) {
		slices.SortFunc(nodes, func(a, b *Node) int { return strings.Compare(a.Path, b.Path) })
		for _, n := range nodes {
			if !yield(n.clone()) {
				return
			}
		}
	}
}

// Len returns the number of nodes, counting the one at the cache's path.
func (c *Cache) Len() int {
	c.tree.mu.RLock()
	defer c.tree.mu.RUnlock()
	return c.tree.size
}

// Revision returns a number that grows with each change of the contents. What was
// computed from them after a call holds for as long as the number stays the same.
func (c *Cache) Revision() uint64 { return c.tree.revision.Load() }

// Unreadable returns the paths that are left out, and why: the client may not read the
// node, which also hides its descendants, or cannot decompress its data. No watch
// reports a change of rights, so they are tried again once per session timeout.
func (c *Cache) Unreadable() map[string]error {
	c.tree.mu.RLock()
	defer c.tree.mu.RUnlock()
	paths := make(map[string]error, len(c.tree.unreadable))
	for e, err := range c.tree.unreadable {
		paths[c.scope.Relative(e.path)] = err
	}
	return paths
}

// find looks up a path as a user wrote it.
func (t *tree) find(path string) *entry {
	if e := t.entries[path]; e != nil {
		return e
	}
	path, _ = proto.CleanPath(path)
	return t.entries[path]
}
