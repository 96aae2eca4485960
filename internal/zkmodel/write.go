package zkmodel

import (
	"slices"
	"time"

	"github.com/go-zookeeper/zk"
)

// maxTTL is the longest time to live, which ZooKeeper keeps in 40 bits.
const maxTTL = (1<<40 - 1) * time.Millisecond

// A draft is a transaction that the leader is putting together [PrepRequestProcessor]. Each
// operation makes its checks in ZooKeeper's order, which decides the code when several fail.
type draft struct {
	txn     *Txn
	tree    *tree // has all earlier proposals applied, and takes this one's changes too
	logins  logins
	session Code // the outcome of checking the session and its owner
}

// write performs a client's request, and fills in the reply but for its zxid.
func (d *draft) write(reply *Reply) {
	r := reply.Request
	switch {
	case r.Malformed:
		reply.Code = MarshallingError
	case r.Op == OpMulti:
		d.multi(reply)
		return
	default:
		reply.Code = d.operation(r.Op, r, &reply.Result)
	}
	d.txn.Code = reply.Code
}

// operation changes nothing if it fails.
func (d *draft) operation(op Op, r *Request, result *Result) Code {
	if d.session != OK {
		return d.session
	}
	switch op {
	case OpCreate, OpCreate2, OpCreateContainer, OpCreateTTL:
		return d.create(op, r, result)
	case OpDelete:
		return d.delete(r)
	case OpSetData:
		return d.setData(r, result)
	case OpSetACL:
		return d.setACL(r, result)
	case OpCheck:
		_, code := d.findAtVersion(r, zk.PermRead)
		return code
	}
	return BadArguments
}

func (d *draft) create(op Op, r *Request, result *Result) Code {
	if !validMode(op, r) || !hasParent(r.Path) {
		return BadArguments
	}
	acl := d.logins.resolve(r.ACL)
	if acl == nil {
		return InvalidACL
	}
	parent := d.tree.find(parentOf(r.Path))
	if parent == nil {
		return NoNode
	}
	if !d.logins.may(zk.PermCreate, parent.acl) {
		return NoAuth
	}
	path := r.Path
	if isSequential(r.Flags) {
		path = withSequence(path, parent.stored.Cversion)
	}
	switch {
	case !validPath(path):
		return BadArguments
	case d.tree.find(path) != nil:
		return NodeExists
	case parent.stored.EphemeralOwner != 0:
		return NoChildrenForEphemerals
	}

	change := Change{Kind: Created, Path: path, Data: r.Data, acl: acl, parentACL: parent.acl}
	// The opcode decides. So a plain create with the container flag makes a persistent node.
	switch {
	case op == OpCreateContainer:
		change.lifetime.container = true
	case op == OpCreateTTL:
		change.lifetime.ttl = r.TTL
	case r.Flags == zk.FlagEphemeral || r.Flags == zk.FlagEphemeralSequential:
		change.Owner = d.txn.Session
	}
	created := d.add(change)
	result.Path = path
	if op != OpCreate {
		result.Stat = created.stat()
	}
	return OK
}

func validMode(op Op, r *Request) bool {
	if op == OpCreateTTL {
		return hasTTL(r.Flags) && r.TTL > 0 && r.TTL <= maxTTL
	}
	return r.Flags >= zk.FlagPersistent && r.Flags <= zk.FlagContainer
}

func hasTTL(flags int32) bool {
	return flags == zk.FlagTTL || flags == zk.FlagPersistentSequentialWithTTL
}

func isSequential(flags int32) bool {
	return flags == zk.FlagSequence || flags == zk.FlagEphemeralSequential || flags == zk.FlagPersistentSequentialWithTTL
}

func (d *draft) delete(r *Request) Code {
	if !hasParent(r.Path) || isSystemPath(r.Path) {
		return BadArguments
	}
	parent := d.tree.find(parentOf(r.Path))
	if parent == nil {
		return NoNode
	}
	if !d.logins.may(zk.PermDelete, parent.acl) {
		return NoAuth
	}
	n := d.tree.find(r.Path)
	switch {
	case n == nil:
		return NoNode
	case !versionMatches(r.Version, n.stored.Version):
		return BadVersion
	case len(n.children) > 0:
		return NotEmpty
	}
	d.remove(n)
	return OK
}

func (d *draft) setData(r *Request, result *Result) Code {
	n, code := d.findAtVersion(r, zk.PermWrite)
	if code != OK {
		return code
	}
	d.add(Change{Kind: Written, Path: n.path, Owner: n.stored.EphemeralOwner, Data: r.Data, acl: n.acl})
	result.Stat = n.stat()
	return OK
}

func (d *draft) setACL(r *Request, result *Result) Code {
	acl := d.logins.resolve(r.ACL)
	n := d.tree.find(r.Path)
	switch {
	case !validPath(r.Path):
		return BadArguments
	case acl == nil:
		return InvalidACL
	case n == nil:
		return NoNode
	case !d.logins.may(zk.PermAdmin, n.acl):
		return NoAuth
	case !versionMatches(r.Version, n.stored.Aversion):
		return BadVersion
	}
	d.add(Change{Kind: ACLSet, Path: n.path, Owner: n.stored.EphemeralOwner, acl: acl})
	result.Stat = n.stat()
	return OK
}

// findAtVersion makes the checks that setData and check have in common.
func (d *draft) findAtVersion(r *Request, permission int32) (*node, Code) {
	n := d.tree.find(r.Path)
	switch {
	case !validPath(r.Path):
		return nil, BadArguments
	case n == nil:
		return nil, NoNode
	case !d.logins.may(permission, n.acl):
		return nil, NoAuth
	case !versionMatches(r.Version, n.stored.Version):
		return nil, BadVersion
	}
	return n, OK
}

func versionMatches(expected, actual int32) bool {
	return expected == AnyVersion || expected == actual
}

func (d *draft) removeEphemerals() {
	paths := d.tree.ephemerals(d.txn.Session)
	d.txn.Changes = slices.Grow(d.txn.Changes, len(paths))
	for _, path := range paths {
		d.remove(d.tree.find(path))
	}
}

func (d *draft) remove(n *node) {
	d.add(Change{Kind: Deleted, Path: n.path, Owner: n.stored.EphemeralOwner, acl: n.acl, parentACL: n.parent.acl})
}

func (d *draft) add(change Change) *node {
	d.txn.Changes = append(d.txn.Changes, change)
	return d.tree.apply(&change, d.txn)
}
