package machine

import (
	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/internal/proto"
)

// A phase is how far an acquisition has come, as its caller sees it.
//
//	waiting ──► holding ◄──► downgrading
//	   │           │              │
//	   └───────────┴──────────────┴──► leaving ──► done
type phase uint8

const (
	waiting     phase = iota // from Join until the grant
	holding                  // has a live lease
	downgrading              // between a write lease and a read lease
	leaving                  // until its nodes are known to be gone
	done
)

func (p phase) String() string {
	return [...]string{"waiting", "holding", "downgrading", "leaving", "done"}[p]
}

// A nodeState is what is known of a ticket's nodes. At most one write for them is under way,
// and its outcome is learnt before the next, whatever the caller does meanwhile.
//
//	needsRoom ──► absent ──► creating ──► present ──► deleting ──► absent
//	                                       │ ▲ ▲         │
//	                                       ▼ │ │         ▼
//	                                  swapping └── deleteRefused
//
// A ticket that leaves in needsRoom has nothing to delete, and its phase goes straight to done.
//
// A write that was not sent, or was refused, leads back to the state before it, which a refused
// delete does after a pause. So does a delete that went unanswered. A create or a downgrade that did
// leads to createUnanswered or swapUnanswered, and a listing then tells which way to go.
type nodeState uint8

const (
	needsRoom        nodeState = iota // it waits in its view's backlog
	absent                            // it has room, and no nodes
	creating                          // the create is in flight
	createUnanswered                  // the create may have been applied
	present                           // the nodes exist, unless someone else has deleted them
	swapping                          // a downgrade is in flight
	swapUnanswered                    // the downgrade may have been applied
	deleting                          // the delete is in flight, or in the batch
	deleteRefused                     // the delete is to be repeated after a pause
)

func (s nodeState) String() string {
	return [...]string{
		"needsRoom", "absent", "creating", "createUnanswered", "present", "swapping", "swapUnanswered", "deleting", "deleteRefused",
	}[s]
}

func (s nodeState) unanswered() bool { return s == createUnanswered || s == swapUnanswered }

// A Ticket is one local acquisition.
type Ticket struct {
	owner Owner
	claim Claim
	view  *view
	id    string // the protection prefix of all its nodes
	size  int    // of its nodes, in the session's budget

	phase     phase
	nodeState nodeState
	kind      contender.Kind // the claim's, until a downgrade
	limit     int            // the claim's, or the shared limit when last asked

	creates []proto.Op // until they are known to have been applied
	nodes   []string   // the names of its nodes, in order
	number  int64      // of the first node
	czxid   int64      // of the first node, or 0 if the reply that had it was lost

	// listed means that the ticket's place is among its view's entries. It matters only while it waits.
	listed bool
	// exposed means that the paths of its nodes may be guarding writes.
	exposed bool
	// needsDirectory means that its directory has been found missing.
	needsDirectory bool
	// swapMayLand means that a downgrade which seemed lost may be applied yet.
	swapMayLand bool

	selfWatch     selfWatch
	compatibility compatibility
	gate          gateState
	announcement  announcementState
	removal       removal

	viewLink    link[*Ticket] // among its view's tickets, or in its backlog
	changedLink link[*Ticket]
	counted     counts // its part of the view's counts
	found       int    // how many of its nodes the listing being read has shown
}

// Size returns how much of the session's budget the ticket's nodes take. It never changes.
func (t *Ticket) Size() int { return t.size }

func (t *Ticket) machine() *Machine { return t.view.machine }

func (t *Ticket) path(node string) string { return proto.Join(t.view.dir, node) }

// changed must follow every change to the ticket. It has the ticket and its view act.
func (t *Ticket) changed() {
	t.recount()
	t.machine().changedTickets.add(&t.changedLink, t)
	t.view.changed()
}

// act sends whatever the ticket's state calls for.
func (t *Ticket) act() {
	switch {
	case t.phase == leaving:
		t.remove()
	case !t.machine().online:
	case t.phase == waiting && t.nodeState == absent:
		t.create()
	case t.phase == downgrading && t.nodeState == present:
		t.swap()
	case t.nodeState == present:
		t.announce()
		t.checkForRivals()
		t.watchSelf()
	}
}

// blocks reports whether the ticket keeps local waiters out.
//
// Once its lease has ended it need not, although its nodes remain for a moment. But a write
// that is guarded by one of them could still succeed, so an exposed ticket blocks until they are gone.
func (t *Ticket) blocks() bool {
	if t.phase == leaving {
		return t.exposed || !t.machine().uses(HandOverLocally)
	}
	return t.phase != done
}

// failsIfBlocked reports whether the ticket gives up rather than wait for another contender.
func (t *Ticket) failsIfBlocked() bool { return t.claim.Try || t.gate == gateOccupied }

// fail ends the ticket's wait or its lease with err, and starts removing its nodes.
func (t *Ticket) fail(err error) {
	switch t.phase {
	case waiting, downgrading:
		t.notify(Notice{Kind: Refused, Err: err})
	case holding:
		t.notify(Notice{Kind: LeaseEnded, Err: err})
	case leaving, done:
	}
	t.leave()
}

// leave starts removing the ticket's nodes, unless that has begun.
func (t *Ticket) leave() {
	if t.phase == leaving || t.phase == done {
		return
	}
	m := t.machine()
	if t.phase != waiting {
		m.session.Unhold()
	}
	if t.view.soleHolder == t {
		t.view.soleHolder = nil
	}
	t.view.forgetLastRemote()
	t.endRivalCheck()
	m.timers.stop(&t.selfWatch.delay)

	t.phase = leaving
	if t.nodeState == needsRoom {
		// It goes at once, so that the backlog never gives room to a ticket that has left.
		t.nodeState = absent
		t.finish()
	}
	t.changed()
}

// finish takes a ticket that has no nodes out of its view.
func (t *Ticket) finish() {
	t.phase = done
	t.viewLink.remove()
	delete(t.view.ticketsByID, t.id)
	t.reportRemoval(nil)
}
