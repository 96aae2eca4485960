package machine

import "github.com/docent-go/docent/internal/line/contender"

// counts are what a view needs to know of its tickets. They are kept up to date so that a
// step does not visit every ticket.
type counts struct {
	// listed tickets wait, and have a place among the entries.
	listed int
	// unlisted tickets wait, and a listing sent now would give them a place.
	unlisted int
	// urgent tickets wait, and cannot have their listing or their verdict put off.
	urgent int
	// unanswered tickets need a listing to tell what became of a write.
	unanswered int
	// waitingBytes is the room that is reserved for waiting tickets.
	waitingBytes int
}

func (c *counts) add(other counts, times int) {
	c.listed += times * other.listed
	c.unlisted += times * other.unlisted
	c.urgent += times * other.urgent
	c.unanswered += times * other.unanswered
	c.waitingBytes += times * other.waitingBytes
}

// count returns the ticket's part of its view's counts.
func (t *Ticket) count() counts {
	var c counts
	if t.nodeState.unanswered() {
		c.unanswered = 1
	}
	if t.phase != waiting || t.nodeState == needsRoom {
		return c
	}
	c.waitingBytes = t.size
	switch {
	case t.listed:
		c.listed = 1
	case t.nodeState == present, t.nodeState == createUnanswered:
		c.unlisted = 1
	case t.nodeState == creating && t.machine().uses(ListBehindCreate):
		c.unlisted = 1
	}
	// An unlisted permit may be keeping out Curator's first waiter without knowing it; see gate.go.
	if t.failsIfBlocked() || t.nodeState == createUnanswered || t.kind == contender.Permit && !t.listed {
		c.urgent = 1
	}
	return c
}

// recount brings the view's counts up to date with the ticket.
func (t *Ticket) recount() {
	now := t.count()
	t.view.counts.add(t.counted, -1)
	t.view.counts.add(now, 1)
	t.machine().room.waitingBytes += now.waitingBytes - t.counted.waitingBytes
	t.counted = now
}
