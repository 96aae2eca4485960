package line

import (
	"time"

	"github.com/docent-go/docent/internal/wire"
)

// A write that a listing showed to be lost can still land later, if the session could not
// drain the server that had it: a load balancer hides which one that is. The nodes that it
// made would block the line for as long as the session lives. So its id is left to a
// ghost, a leaving ticket that lists the directory now and then and removes what it finds.

const (
	// A follower gives up its link to the leader, and the writes in it, after syncLimit
	// ticks. By default that is at most two and a half session timeouts.
	hauntTimeouts = 6
	// looksPerTimeout is how often a ghost looks.
	looksPerTimeout = 4
)

// leaveGhost puts a ghost in the ticket's place in the view.
func (t *ticket) leaveGhost() {
	ghost := &ticket{
		line: t.line, id: t.id, view: t.view, state: leaving,
		hauntUntil: time.Now().Add(hauntTimeouts * t.engine().session.Timeout()),
	}
	t.view.tickets[t.id] = ghost
	ghost.drive()
}

// startAfresh gives a ticket whose create was lost a new id, so that nodes from the two
// creates can never be taken for one acquisition.
func (t *ticket) startAfresh() {
	t.leaveGhost()
	t.id = wire.NewProtection()
	t.view.tickets[t.id] = t
	_ = t.plan() // It passed with an id of the same length.
}

// haunt schedules a ghost's next look, and reports whether there is one.
func (t *ticket) haunt() bool {
	if t.hauntUntil.IsZero() || time.Now().After(t.hauntUntil) {
		return false
	}
	t.doubt = true
	t.pause(t.engine().session.Timeout() / looksPerTimeout)
	return true
}
