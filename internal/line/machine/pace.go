package machine

import (
	"math"
	"slices"

	"github.com/docent-go/docent/internal/session"
)

// Some watches are set by each ticket, one for each of its nodes, and have to be set again on
// every connection. Each ticket's check for rivals is repeated on every connection too, until it is
// answered. If connections keep breaking, a request behind so many never gets through.
// Should that be the listing or the delete that moves the line, the line stands still.
//
// So these requests go behind all others of their step. After a broken connection they also
// start slowly, as TCP does: one is sent, and each reply makes way for two more.

// A pacer holds such requests back.
type pacer struct {
	queue []Request
	// allowance is how many more may be sent now.
	allowance int
	// sent counts all that have been sent.
	sent int
	// restarted is set from a broken connection until the first request of the next.
	restarted bool
}

// newPacer returns a pacer that holds nothing back for longer than a step, until a connection breaks.
func newPacer() pacer { return pacer{allowance: math.MaxInt32} }

// restart drops the queue. Those who made the requests ask again on the next connection.
func (p *pacer) restart() { *p = pacer{allowance: 1, sent: p.sent, restarted: true} }

// sendPaced is like send, but the request waits its turn.
func (m *Machine) sendPaced(purpose Purpose, call *session.Call, handle func(*session.Reply)) {
	m.pacer.queue = append(m.pacer.queue, Request{Call: call, Purpose: purpose, handle: handle, paced: true})
}

// answered records the reply to a paced request.
func (p *pacer) answered(r *session.Reply) {
	if !interrupted(r) {
		p.allowance = min(p.allowance, math.MaxInt32-2) + 2
	}
}

// releasePaced ends a step by sending the paced requests whose turn has come.
func (m *Machine) releasePaced() {
	p := &m.pacer
	if m.online && p.restarted && len(p.queue) > 0 {
		// Each connection begins at another place, or the last in the queue might never have a turn.
		start := p.sent % len(p.queue)
		p.queue = slices.Concat(p.queue[start:], p.queue[:start])
		p.restarted = false
	}
	for m.online && p.allowance > 0 && len(p.queue) > 0 {
		m.sendRequest(p.queue[0])
		p.queue = p.queue[1:]
		p.allowance--
		p.sent++
	}
	if len(p.queue) == 0 {
		p.queue = nil
	}
}
