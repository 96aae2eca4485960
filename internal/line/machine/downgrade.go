package machine

import (
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/lease"
)

// A downgrade swaps a writer's nodes for read nodes with the same numbers, in one transaction.
// It is the one way in which a node appears ahead of a waiter, whose listing is then no upper
// bound. So the transaction first writes to the old node. A waiter that hears of a write to a
// writer's node, or cannot rule one out, lists again before it takes the lock; see mayHideReader.

// Downgrade ends the lease of a writer that holds, and asks for a read lease in its place.
// Granted or Refused follows. If it returns an error, nothing has changed.
func (m *Machine) Downgrade(t *Ticket) error {
	if err := t.swapCall().CheckSize(m.config.MaxRequest); err != nil {
		return err
	}
	// Remote readers enter the moment the swap commits, so the writer is told first.
	t.notify(Notice{Kind: LeaseEnded, Err: lease.ErrReleased})
	t.view.soleHolder = nil
	t.phase = downgrading
	t.changed()
	return nil
}

// readNodes returns the names that replace the ticket's write nodes.
func (t *Ticket) readNodes() []string {
	names := make([]string, len(t.nodes))
	for i, node := range t.nodes {
		names[i] = contender.Downgraded(node)
	}
	return names
}

func (t *Ticket) swapCall() *session.Call {
	ops := []proto.Op{{Kind: proto.Set, Path: t.path(t.nodes[0]), Version: proto.AnyVersion}}
	for _, name := range t.readNodes() {
		ops = append(ops, t.createOp(name, zk.FlagEphemeral))
	}
	return session.Atomic(append(ops, t.deleteOps()...)...)
}

func (t *Ticket) swap() {
	t.nodeState = swapping
	t.machine().send(SwapNodes, t.swapCall(), func(r *session.Reply) {
		t.nodeState = present
		switch {
		case r.Unanswered:
			t.nodeState = swapUnanswered
		case interrupted(r):
		case r.Err != nil:
			t.fail(r.Err)
		default:
			t.swapped()
		}
		t.changed()
	})
}

// resolveSwap finds out what became of an unanswered downgrade, from the ticket's nodes in a listing.
func (t *Ticket) resolveSwap(found []string) {
	t.nodeState = present
	switch {
	case slices.Equal(found, t.readNodes()):
		t.swapped()
	case slices.Equal(found, t.nodes):
		t.swapMayLand = true
	default:
		t.nodes = found
		if len(found) == 0 {
			t.nodeState = absent
		}
		t.fail(ErrNodeDeleted)
	}
}

// swapped records that the ticket's nodes are read nodes now. The session has counted the
// ticket as held throughout, so its deadline covers the new lease.
func (t *Ticket) swapped() {
	names := t.readNodes()
	if i := t.view.find(t.nodes[0]); i != nobody {
		t.view.entries[i].Kind = contender.Reader
		t.view.entries[i].Name = names[0]
	}
	t.nodes = names
	t.kind = contender.Reader
	t.forgetSelfWatches()
	if t.phase == downgrading {
		t.grant(false)
	}
}
