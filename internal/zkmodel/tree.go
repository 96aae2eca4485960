package zkmodel

import (
	"slices"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
)

const (
	systemPath = "/zookeeper"
	quotaPath  = "/zookeeper/quota"
	configPath = "/zookeeper/config"
)

var (
	openACL     = zk.WorldACL(zk.PermAll)
	readOnlyACL = zk.WorldACL(zk.PermRead)
)

// A tree is one copy of the nodes [DataTree]. Copies share data and ACLs, which are replaced
// and never changed.
type tree struct {
	root  *node
	nodes map[string]*node
}

type node struct {
	path     string
	parent   *node
	children []*node
	position int // in the parent's children
	nodeState
}

type nodeState struct {
	data []byte
	acl  []zk.ACL
	// stored is the Stat without its two sizes. Its Cversion counts only creates, and is the
	// number of the next sequential child.
	stored   zk.Stat
	lifetime lifetime
}

// A lifetime tells when the reaper deletes a node. The zero value means never.
type lifetime struct {
	container bool
	ttl       time.Duration
}

// newTree returns the tree of a new server. config is empty on a standalone one.
func newTree(config []byte) *tree {
	empty := nodeState{data: []byte{}, acl: openACL}
	t := &tree{root: &node{path: "/", nodeState: empty}, nodes: map[string]*node{}}
	t.nodes["/"] = t.root
	system := t.add(t.root, systemPath, empty)
	t.add(system, quotaPath, empty)
	state := nodeState{data: config, acl: readOnlyACL, stored: zk.Stat{Aversion: -1}}
	if len(config) > 0 {
		state.stored.Version = -1
	}
	t.add(system, configPath, state)
	return t
}

func (t *tree) clone() *tree {
	c := &tree{root: &node{path: "/", nodeState: t.root.nodeState}, nodes: make(map[string]*node, len(t.nodes))}
	c.nodes["/"] = c.root
	t.root.walk(func(n *node) { c.add(c.nodes[n.parent.path], n.path, n.nodeState) })
	return c
}

// find returns the node at path, or nil. As in ZooKeeper, the empty path also names the root.
func (t *tree) find(path string) *node {
	if path == "" {
		return t.root
	}
	return t.nodes[path]
}

func (t *tree) add(parent *node, path string, state nodeState) *node {
	n := &node{path: path, parent: parent, nodeState: state}
	t.attach(n)
	return n
}

func (t *tree) attach(n *node) {
	n.position = len(n.parent.children)
	n.parent.children = append(n.parent.children, n)
	t.nodes[n.path] = n
}

func (t *tree) detach(n *node) {
	siblings := n.parent.children
	last := len(siblings) - 1
	siblings[n.position] = siblings[last]
	siblings[n.position].position = n.position
	siblings[last] = nil
	n.parent.children = siblings[:last]
	delete(t.nodes, n.path)
}

// apply makes a change that the leader has checked, and returns the node that it concerns.
func (t *tree) apply(c *Change, txn *Txn) *node {
	if c.Kind == Created {
		parent := t.nodes[parentOf(c.Path)]
		parent.stored.Cversion++
		parent.stored.Pzxid = txn.Zxid
		stat := zk.Stat{
			Czxid: txn.Zxid, Mzxid: txn.Zxid, Pzxid: txn.Zxid,
			Ctime: txn.millis, Mtime: txn.millis, EphemeralOwner: c.Owner,
		}
		return t.add(parent, c.Path, nodeState{data: c.Data, acl: c.acl, stored: stat, lifetime: c.lifetime})
	}
	n := t.nodes[c.Path]
	switch c.Kind {
	case Deleted:
		n.parent.stored.Pzxid = txn.Zxid
		t.detach(n)
	case Written:
		n.data = c.Data
		n.stored.Version++
		n.stored.Mzxid = txn.Zxid
		n.stored.Mtime = txn.millis
	case ACLSet:
		n.acl = c.acl
		n.stored.Aversion++
	}
	return n
}

// ephemerals returns the paths of a session's nodes, sorted.
func (t *tree) ephemerals(session int64) []string {
	var paths []string
	t.root.walk(func(n *node) {
		if n.stored.EphemeralOwner == session {
			paths = append(paths, n.path)
		}
	})
	slices.Sort(paths)
	return paths
}

// walk visits all nodes below n, parents first.
func (n *node) walk(visit func(*node)) {
	for _, child := range n.children {
		visit(child)
		child.walk(visit)
	}
}

// stat returns the Stat that clients see, whose Cversion counts creates and deletes [DataNode].
func (n *node) stat() zk.Stat {
	stat := n.stored
	stat.DataLength = int32(len(n.data))
	stat.NumChildren = int32(len(n.children))
	stat.Cversion = 2*stat.Cversion - stat.NumChildren
	return stat
}

// childNames lists the children roughly newest first. ZooKeeper promises no order, and a
// client that forgets to sort should not get away with it here.
func (n *node) childNames() []string {
	names := make([]string, len(n.children))
	start := len(strings.TrimSuffix(n.path, "/")) + 1
	for i, child := range n.children {
		names[len(names)-1-i] = child.path[start:]
	}
	return names
}
