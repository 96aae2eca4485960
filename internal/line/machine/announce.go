package machine

import (
	"math"

	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

// A semaphore's later waiters each watch an earlier one. Nothing happens to that one's node
// when it is admitted, so it announces its admission by writing to the node.

type announcementState uint8

const (
	noAnnouncement announcementState = iota // none is needed, or it has been made
	announcementOwed
	announcementInFlight
)

// unknownLastRemote is a view's lastRemote when a remote node may be behind any ticket.
const unknownLastRemote = math.MaxInt64

// planAnnouncement decides whether a ticket that is being granted has to announce that.
//
// It need not if no remote node was behind it in the listing that has just admitted it. Whoever
// joins later sees no more ahead of it than we did, and so does not take it for a waiter.
// That does not hold with a shared limit, which may fall.
func (t *Ticket) planAnnouncement() {
	unseen := t.number > t.view.lastRemote && !t.hasSharedLimit() && t.machine().uses(SkipAnnouncement)
	if t.kind == contender.Permit && !unseen {
		t.announcement = announcementOwed
	}
}

// forgetLastRemote makes all further grants announce themselves, until the next listing.
//
// It is called when the view has acted on a listing, since others may join from then on. It is
// also called when we discount a local node that still exists, since others still count that
// node, and may see a ticket wait that we admit.
func (v *view) forgetLastRemote() { v.lastRemote = unknownLastRemote }

// announce writes to the ticket's first node, if that is owed. Version 0 keeps the write from
// replacing a revocation, which has woken the watchers already.
func (t *Ticket) announce() {
	if t.announcement != announcementOwed {
		return
	}
	t.announcement = announcementInFlight
	write := proto.Op{Kind: proto.Set, Path: t.path(t.nodes[0]), Data: t.claim.Data, Version: 0}
	t.machine().send(Announce, session.Atomic(write), func(r *session.Reply) {
		t.announcement = noAnnouncement
		if interrupted(r) {
			t.announcement = announcementOwed
		}
	})
}
