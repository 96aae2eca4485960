package line

import (
	"container/list"
	"context"
	"time"

	"github.com/docent-go/docent/internal/wire"
	"github.com/docent-go/docent/lease"
)

// youth is how long a ticket goes without a watch on its own nodes, so that short
// holds pay nothing for one.
const youth = 100 * time.Millisecond

type state uint8

const (
	waiting     state = iota // from before the nodes exist until the grant
	holding                  // has a live lease
	downgrading              // between a write lease and a read lease
	leaving                  // until the nodes are known to be gone
	left
)

// A ticket is one local acquisition. Apart from its channels and what newTicket sets,
// it is guarded by the engine's mutex.
type ticket struct {
	ctx   context.Context // gives the lease its values
	line  *Line
	claim Claim
	id    string // the protection prefix of all its nodes
	view  *view

	outcome chan error    // of waiting or downgrading; nil for a grant
	removal chan error    // of the first attempt to delete
	joined  chan struct{} // may be nil

	state state
	kind  Kind
	hold  *hold
	timer *time.Timer

	limit        int
	limitChanged <-chan struct{} // is closed when a shared limit is no longer limit

	size     int           // of its nodes, in the session's budget
	reserved bool          // it has room for them
	place    *list.Element // in the view's backlog, until it has
	depth    int           // how many leases its caller holds

	checked  bool               // a listing has been searched for contenders that cannot see it
	stopWork context.CancelFunc // is set while holdBack's work runs

	ops     []wire.Op // the creates, until they are known to have been applied
	nodes   []string  // the names of those that exist, in order
	first   int64     // the number of the first
	czxid   int64
	writing bool     // a create, downgrade or delete is in flight
	doubt   bool     // a create or downgrade went unanswered, and a listing must tell
	noDir   bool     // the create found no directory
	listed  bool     // it is among the view's entries
	found   []string // its nodes in the listing being read
	counted counts

	wantWatch, watched bool // on its own nodes
	revoked            bool

	gateAsked bool
	gated     bool // other libraries' waiters were at the gate after it joined
	unseen    bool // no other client can have taken it for a waiter
	announce  bool // it owes a write that tells watchers of its admission

	exposed  bool // its node's path may be guarding writes
	apart    bool // its nodes are not to be deleted along with other tickets'
	oneByOne bool // a joint delete has failed
	resent   bool // so a missing node may be our own doing
	paused   bool // its next delete or listing waits for the timer

	haunted    bool      // a downgrade that seemed lost may yet land
	hauntUntil time.Time // of a ghost
}

func newTicket(ctx context.Context, l *Line, claim Claim) *ticket {
	limit, limitChanged := claim.limit()
	return &ticket{
		ctx: ctx, line: l, claim: claim, id: wire.NewProtection(), kind: claim.Kind, limit: limit, limitChanged: limitChanged,
		outcome: make(chan error, 1), removal: make(chan error, 1),
	}
}

func (t *ticket) engine() *engine { return t.view.engine }

func (t *ticket) path(node string) string { return wire.Join(t.view.dir, node) }

// progress acts on a change to the ticket.
func (t *ticket) progress() {
	t.drive()
	t.view.advance()
}

// drive sends whatever the ticket's state calls for and is not yet under way.
func (t *ticket) drive() {
	if t.state == leaving && len(t.nodes) == 0 && !t.writing && !t.doubt && !t.haunt() {
		t.state = left
		t.stopTimer()
		t.settle(nil)
		if t.reserved {
			t.engine().session.Unreserve(t.size)
		}
		if delete(t.view.tickets, t.id); t.haunted {
			t.leaveGhost()
		}
	}
	switch idle := !t.writing && !t.doubt; {
	case t.place != nil: // It waits for room.
	case t.engine().offline:
		if t.state == leaving {
			t.settle(nil)
		}
	case t.state == leaving:
		if idle && !t.paused {
			t.remove()
		}
	case t.state == downgrading:
		if idle {
			t.sendDowngrade()
		}
	case t.state == waiting && t.nodes == nil:
		if idle {
			t.create()
		}
	case t.state != left:
		t.watchSelf()
		t.sendAnnouncement()
	}
	t.recount()
}

// blocks reports whether the ticket keeps local waiters out. Once its lease has ended
// it need not, although its nodes remain for a moment; but a guarded write could still
// succeed against them, so an exposed one blocks until they are gone.
func (t *ticket) blocks() bool { return t.state < leaving || t.state == leaving && t.exposed }

// hasty reports whether the ticket gives up if it is not admitted at once.
func (t *ticket) hasty() bool { return t.claim.Try || t.gated }

// fail ends the ticket's wait or its lease with err, and starts removing its nodes.
func (t *ticket) fail(err error) {
	switch t.state {
	case waiting, downgrading:
		t.outcome <- err
	case holding:
		t.hold.finish(err)
	case leaving, left:
	}
	t.leave()
}

// abandon gives up on behalf of a caller who has stopped waiting, even if a grant has
// just overtaken it.
func (t *ticket) abandon() {
	if t.state == holding {
		t.hold.finish(lease.ErrReleased)
	}
	t.leave()
}

func (t *ticket) leave() {
	if t.state >= leaving {
		return
	}
	if t.state != waiting {
		t.engine().session.Unhold()
	}
	if t.view.soleHolder == t {
		t.view.soleHolder = nil
	}
	if t.heldBack() {
		t.stopWork()
	}
	t.state = leaving
	t.stopTimer()
	t.leaveBacklog()
}

// holdBack keeps a waiting ticket from being granted or turned away until work has returned,
// and fails it with work's error. work may block. Its context ends when the ticket leaves.
func (t *ticket) holdBack(work func(context.Context) error) {
	ctx, stop := context.WithCancel(context.Background())
	t.stopWork = stop
	t.line.scope.Pool().Go(func(context.Context) { // Close makes every ticket leave.
		defer stop()
		err := work(ctx)
		t.engine().update(t, func() {
			t.stopWork = nil
			if err != nil {
				t.fail(err)
			}
		})
	})
}

func (t *ticket) heldBack() bool { return t.stopWork != nil }

// after changes the ticket when d has passed. A ticket has one timer at a time.
func (t *ticket) after(d time.Duration, change func()) {
	t.stopTimer()
	t.timer = time.AfterFunc(d, func() { t.engine().update(t, change) })
}

// pause puts off the ticket's next delete or listing.
func (t *ticket) pause(d time.Duration) {
	t.paused = true
	t.after(d, func() { t.paused = false })
}

func (t *ticket) stopTimer() {
	if t.timer != nil {
		t.timer.Stop()
		t.timer = nil
	}
}

// counts are what a view needs to know of its tickets without visiting them.
type counts struct {
	unlisted int // need a listing, and one sent now would serve
	listed   int // are waiting, with a place among the entries
	urgent   int // cannot let a listing or a verdict be put off
	// waitingBytes is the room reserved for those that are waiting.
	waitingBytes int
}

func (t *ticket) recount() {
	if t.place != nil {
		return
	}
	var now counts
	switch {
	case t.doubt && !t.paused:
		now = counts{unlisted: 1, urgent: 1}
	case t.state != waiting:
	case t.listed:
		now.listed = 1
	case t.writing || t.nodes != nil:
		now.unlisted = 1
	}
	// An unlisted permit may be keeping out Curator's first waiter without knowing it.
	if t.state == waiting && (t.hasty() || t.kind == Permit && !t.listed) {
		now.urgent = 1
	}
	if t.state == waiting {
		now.waitingBytes = t.size
	}
	t.engine().waitingBytes += now.waitingBytes - t.counted.waitingBytes
	total := &t.view.counts
	total.waitingBytes += now.waitingBytes - t.counted.waitingBytes
	total.unlisted += now.unlisted - t.counted.unlisted
	total.listed += now.listed - t.counted.listed
	total.urgent += now.urgent - t.counted.urgent
	t.counted = now
}
