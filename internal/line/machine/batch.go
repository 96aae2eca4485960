package machine

import (
	"time"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

// A server spends far more on a request than on one more operation in it. So once a few
// deletes are in flight, further ones gather, and go as one transaction when any of
// those is answered.
const (
	// batchAfter is how many deletes are in flight before further ones gather.
	batchAfter = 2
	// largestBatch counts tickets.
	largestBatch = 32
	// longestBatchDelay keeps a distant server's round trip out of the hand-over.
	longestBatchDelay = time.Millisecond
)

// A deleteBatch is the tickets whose deletes are gathering.
type deleteBatch struct {
	tickets []*Ticket
	// due means that the batch is to be sent at the end of this step.
	due   bool
	delay timer
	// inFlight counts the requests that delete whole tickets.
	inFlight int
}

func (b *deleteBatch) full() bool { return len(b.tickets) == largestBatch }

// answered records the reply to one of those requests.
func (b *deleteBatch) answered() {
	b.inFlight--
	b.due = len(b.tickets) > 0
}

func (m *Machine) worthBatching(t *Ticket) bool {
	const mostNodes = 2 // A node and its twin.
	return m.uses(BatchDeletes) && m.deletes.inFlight >= batchAfter && t.removal.mode == withOtherTickets && len(t.nodes) <= mostNodes
}

func (m *Machine) addToBatch(t *Ticket) {
	b := &m.deletes
	b.tickets = append(b.tickets, t)
	if !b.delay.running() {
		m.timers.start(&b.delay, longestBatchDelay, func() { b.due = true })
	}
}

// sendBatch sends the gathered deletes. If they cannot go together or fail, each ticket tries again alone.
func (m *Machine) sendBatch() {
	b := &m.deletes
	tickets := b.tickets
	b.tickets = nil
	b.due = false
	m.timers.stop(&b.delay)

	var ops []proto.Op
	for _, t := range tickets {
		ops = append(ops, t.deleteOps()...)
	}
	call := session.Atomic(ops...)
	if !m.online || call.CheckSize(m.config.MaxRequest) != nil {
		for _, t := range tickets {
			t.deleteAlone()
		}
		return
	}
	b.inFlight++
	m.send(DeleteNodes, call, func(r *session.Reply) {
		b.answered()
		for _, t := range tickets {
			t.deletedInBatch(r)
		}
	})
}

func (t *Ticket) deletedInBatch(r *session.Reply) {
	if r.Err != nil {
		t.removal.mayHaveLanded = t.removal.mayHaveLanded || r.Unanswered
		t.deleteAlone()
		return
	}
	t.nodes = nil
	t.nodeState = absent
	t.changed()
}

func (t *Ticket) deleteAlone() {
	t.removal.mode = ticketAlone
	t.nodeState = present
	t.changed()
}
