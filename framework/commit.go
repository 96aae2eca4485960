package framework

import (
	"context"
	"errors"
	"fmt"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/lease"
)

// An Op is one operation of a transaction.
type Op struct {
	kind  proto.Kind
	path  string
	data  []byte
	opts  []WriteOption
	lease *lease.Lease
}

// CreateOp makes a node. It takes [Ephemeral], [Sequential], [Container], [TTL], [Protected],
// [NodeACL], [Parents] and [PersistentParents]. Parents are made outside the transaction.
//
// The client cannot tell a Container from the other nodes of the same transaction. A recipe
// that later stores a value in one of those protects it as it would a container, with a child.
func CreateOp(path string, data []byte, opts ...WriteOption) Op {
	return Op{kind: proto.Create, path: path, data: data, opts: opts}
}

// SetOp replaces a node's data. It takes [IfVersion].
func SetOp(path string, data []byte, opts ...WriteOption) Op {
	return Op{kind: proto.Set, path: path, data: data, opts: opts}
}

// DeleteOp removes a node. It takes [IfVersion].
func DeleteOp(path string, opts ...WriteOption) Op {
	return Op{kind: proto.Delete, path: path, opts: opts}
}

// CheckOp requires a node to exist. It takes [IfVersion].
func CheckOp(path string, opts ...WriteOption) Op {
	return Op{kind: proto.Check, path: path, opts: opts}
}

// Guard requires a lease on the same ensemble to be held at the moment that the
// transaction commits. If it is not, the error matches lease.ErrLost or
// lease.ErrReleased. The server decides, so this also stops a paused process.
func Guard(l *lease.Lease) Op { return Op{kind: proto.Check, lease: l} }

// A Result is what one [Op] produced: the path of its node and, for a SetOp, the new Stat.
type Result struct {
	Path string
	Stat *Stat
}

// Commit applies all of ops or none, and returns a result for each. A refusal names
// the path of the operation that caused it.
//
// If the reply is lost, the tree rarely shows whose write changed it, and the error
// is [ErrOutcomeUnknown]. To be sure, add a CreateOp that is [Ephemeral] and
// [Protected], and delete its node afterwards: as long as the session lives, that node
// settles the matter. Results recovered in this way have no Stat, and no Path for an
// unprotected sequential node.
func (c *Client) Commit(ctx context.Context, ops ...Op) ([]Result, error) {
	if len(ops) == 0 {
		return nil, nil
	}
	t := c.transaction("commit", ops[0].path)
	var origin []int // for each step, the index of its Op
	for i, op := range ops {
		steps, err := c.steps(op)
		if err != nil {
			return nil, opError("commit", op.path, err)
		}
		for range steps {
			origin = append(origin, i)
		}
		t.steps = append(t.steps, steps...)
		if op.lease != nil {
			t.guards = append(t.guards, op.lease)
		} else if t.path == "" {
			t.path = op.path
		}
	}
	if err := t.run(ctx); err != nil {
		if t.refused >= 0 {
			if op := ops[origin[t.refused]]; op.lease == nil {
				t.path = op.path
			} else if session.IgnoreMissing(err) == nil {
				err = guardFailure(op.lease)
			}
		}
		return nil, opError("commit", t.path, err)
	}
	results := make([]Result, len(ops))
	for i, r := range t.results {
		if ops[origin[i]].lease == nil {
			results[origin[i]] = r
		}
	}
	return results, nil
}

func (c *Client) steps(op Op) ([]step, error) {
	if op.kind == proto.Check && op.path == "" && len(op.opts) == 0 {
		return guardSteps(op.lease)
	}
	allowed := versioned
	if op.kind == proto.Create {
		allowed = ephemeral | sequential | container | expiring | protected | ownACL | parents | persistentParents
	}
	st, err := c.newStep(op.kind, op.path, op.data, op.opts, allowed)
	return []step{st}, err
}

func guardSteps(l *lease.Lease) ([]step, error) {
	if l == nil {
		return nil, errors.New("a check needs a path, and a guard a lease")
	}
	var steps []step
	for _, part := range l.Parts() {
		more, err := guardSteps(part)
		if err != nil {
			return nil, err
		}
		steps = append(steps, more...)
	}
	node := l.Node()
	switch {
	case l.Context().Err() != nil:
		return nil, guardFailure(l)
	case steps != nil:
		return steps, nil
	case node == "":
		return nil, errors.New("only a lease on ZooKeeper can guard a transaction")
	}
	return []step{{Op: proto.Op{Kind: proto.Check, Path: node, Version: proto.AnyVersion}}}, nil
}

func guardFailure(l *lease.Lease) error {
	cause := context.Cause(l.Context())
	if cause == nil {
		cause = fmt.Errorf("%w: its node is gone", lease.ErrLost)
	}
	return fmt.Errorf("guard: %w", cause)
}
