package zkmodel

import (
	"slices"

	"github.com/go-zookeeper/zk"
)

// multi performs all operations or none. Only the operations check the session, so an empty
// multi commits even through a server that no longer owns it.
func (d *draft) multi(reply *Reply) {
	ops := reply.Request.Ops
	reply.Results = make([]Result, len(ops))
	undos := make([]undo, 0, 4)
	for i := range ops {
		r := &ops[i]
		op := opInMulti(r)
		result := &reply.Results[i]
		result.Op = op
		if op == OpCreateContainer || op == OpCreateTTL {
			result.Op = OpCreate2
		}
		before := d.tree.save(r.Path)
		d.txn.Code = d.operation(op, r, result)
		if d.txn.Code != OK {
			d.rollBack(undos)
			markFailed(reply.Results, i, d.txn.Code)
			return
		}
		if op != OpCheck {
			undos = append(undos, before)
		}
	}
}

// opInMulti returns the opcode that an operation is performed with. Inside a multi the flags
// of a create decide, and a create2 is a plain create, whose result has no Stat [Op].
func opInMulti(r *Request) Op {
	switch r.Op {
	case OpCreate, OpCreate2, OpCreateContainer, OpCreateTTL:
		if r.Flags == zk.FlagContainer {
			return OpCreateContainer
		}
		if r.Op == OpCreateTTL && hasTTL(r.Flags) {
			return OpCreateTTL
		}
		return OpCreate
	}
	return r.Op
}

func markFailed(results []Result, failed int, code Code) {
	for i := range results {
		results[i] = Result{Op: OpError}
		if i > failed {
			results[i].Code = RuntimeInconsistency
		}
	}
	results[failed].Code = code
}

// An undo is a node and its parent as they were before one change.
type undo struct {
	node, parent           *node // nil if there was none
	nodeState, parentState nodeState
}

func (t *tree) save(path string) undo {
	u := undo{node: t.find(path), parent: t.find(parentOf(path))}
	if u.node != nil {
		u.nodeState = u.node.nodeState
	}
	if u.parent != nil {
		u.parentState = u.parent.nodeState
	}
	return u
}

// rollBack takes back the draft's changes, each of which has its undo at the same index.
func (d *draft) rollBack(undos []undo) {
	for i, change := range slices.Backward(d.txn.Changes) {
		u := &undos[i]
		switch change.Kind {
		case Created:
			d.tree.detach(d.tree.find(change.Path))
		case Deleted:
			d.tree.attach(u.node)
		default:
			u.node.nodeState = u.nodeState
		}
		u.parent.nodeState = u.parentState
	}
	d.txn.Changes = nil
}
