package machine

import (
	"errors"
	"fmt"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/wire"
	"github.com/docent-go/docent/lease"
)

// A removal is the deleting of a leaving ticket's nodes. It goes on until they are gone or the session is.
type removal struct {
	mode deleteMode
	// mayHaveLanded means that a delete went unanswered, so a missing node may be our own doing.
	mayHaveLanded bool
	// reported means that the Removed notice has been given.
	reported bool
	pause    timer
}

// A deleteMode says which deletes share a transaction. One missing node fails them all, so
// each failure leads to the next mode.
type deleteMode uint8

const (
	withOtherTickets deleteMode = iota
	ticketAlone
	nodeByNode
)

// remove takes the next step for a leaving ticket. While a create or a downgrade is unanswered
// there is none, since the names of the nodes are not known.
func (t *Ticket) remove() {
	m := t.machine()
	switch {
	case t.nodeState == absent:
		m.session.Unreserve(t.size)
		if t.swapMayLand {
			t.view.scanForOrphans(t.id)
		}
		t.finish()
		t.view.changed()
	case !m.online:
		t.reportRemoval(nil) // The caller does not wait out an outage.
	case t.nodeState == present:
		t.nodeState = deleting
		t.sendDeletes()
	case t.nodeState == deleteRefused && !t.removal.pause.running():
		m.timers.start(&t.removal.pause, refusalPause, func() {
			t.nodeState = present
			t.changed()
		})
	}
}

func (t *Ticket) sendDeletes() {
	m := t.machine()
	switch {
	case m.worthBatching(t):
		m.addToBatch(t)
	case t.removal.mode == nodeByNode:
		t.deleteNodeByNode()
	default:
		m.deletes.inFlight++
		m.send(DeleteNodes, wire.Atomic(t.deleteOps()...), func(r *wire.Reply) {
			m.deletes.answered()
			t.deletedTogether(r)
		})
	}
}

func (t *Ticket) deleteOps() []wire.Op {
	ops := make([]wire.Op, len(t.nodes))
	for i, node := range t.nodes {
		ops[i] = deleteOp(t.path(node))
	}
	return ops
}

func deleteOp(path string) wire.Op {
	return wire.Op{Kind: wire.Delete, Path: path, Version: wire.AnyVersion}
}

// deletedTogether records the reply to the delete of all the ticket's nodes.
func (t *Ticket) deletedTogether(r *wire.Reply) {
	if len(t.nodes) == 1 || r.Err == nil || interrupted(r) {
		t.nodeState = present
		if t.deleted(r) {
			t.nodes = nil
			t.nodeState = absent
		}
	} else {
		// Which of the nodes remain is not known.
		t.reportIfMissing(r)
		t.removal.mode = nodeByNode
		t.nodeState = present
	}
	t.changed()
}

func (t *Ticket) deleteNodeByNode() {
	var calls []*wire.Call
	for _, op := range t.deleteOps() {
		calls = append(calls, wire.Atomic(op))
	}
	sender(t.machine().send).all(DeleteNodes, calls, func(replies []*wire.Reply) {
		t.nodeState = present
		var remaining []string
		for i, r := range replies {
			if !t.deleted(r) {
				remaining = append(remaining, t.nodes[i])
			}
		}
		t.nodes = remaining
		if len(remaining) == 0 {
			t.nodeState = absent
		}
		t.changed()
	})
}

// deleted records the reply to a delete, and reports whether what it was for is gone.
func (t *Ticket) deleted(r *wire.Reply) bool {
	t.reportIfMissing(r)
	switch {
	case r.Err == nil, errors.Is(r.Err, zk.ErrNoNode):
		return true
	case interrupted(r):
		t.removal.mayHaveLanded = t.removal.mayHaveLanded || r.Unanswered
	default:
		t.reportRemoval(fmt.Errorf("its node blocks the line until it can be deleted: %w", r.Err))
		t.nodeState = deleteRefused
	}
	return false
}

// reportIfMissing tells a caller who releases that the lease had been lost, if someone else has deleted its node.
func (t *Ticket) reportIfMissing(r *wire.Reply) {
	if errors.Is(r.Err, zk.ErrNoNode) && !t.removal.mayHaveLanded {
		t.reportRemoval(fmt.Errorf("%w: %w", lease.ErrLost, ErrNodeDeleted))
	}
}

// reportRemoval gives the Removed notice, unless it has been given.
func (t *Ticket) reportRemoval(err error) {
	if !t.removal.reported {
		t.removal.reported = true
		t.notify(Notice{Kind: Removed, Err: err})
	}
}
