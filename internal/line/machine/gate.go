package machine

import (
	"slices"

	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

// Curator's waiters for permits queue on a mutex, the gate. Its holder makes its permits, and
// keeps the gate until the count of all permits is within its limit, waiting ones included.
// A Docent waiter behind it would keep it out, perhaps for good. So such a waiter is refused
// with ErrGated, and its caller queues at the gate too.

type gateState uint8

const (
	gateUnasked  gateState = iota
	gateAsked              // the listing is in flight, or it showed nobody
	gateOccupied           // other libraries' waiters were at the gate after the ticket joined
)

// listGate looks at the gate on behalf of the local waiters that have not done so yet.
//
// Only those behind another library's permit need to. If the gate's holder has not made its
// permit yet, it will find ours ahead of its own, and ours will be admitted without it.
func (v *view) listGate() {
	var askers []*Ticket
	behindForeign := false
	for i := range v.entries {
		e := &v.entries[i]
		behindForeign = behindForeign || !e.Docent()
		t := e.waiter()
		if behindForeign && t != nil && t.claim.Gate != "" && t.gate == gateUnasked {
			t.gate = gateAsked
			askers = append(askers, t)
		}
	}
	if len(askers) == 0 {
		return
	}
	v.machine.send(ListGate, read(proto.Children, askers[0].claim.Gate), func(r *session.Reply) {
		occupied := slices.ContainsFunc(r.Children, func(name string) bool {
			c, ok := contender.Parse(name)
			return ok && !c.Docent()
		})
		for _, t := range askers {
			t.gateListed(r, occupied)
		}
	})
}

func (t *Ticket) gateListed(r *session.Reply, occupied bool) {
	switch {
	case t.phase != waiting:
	case interrupted(r):
		t.gate = gateUnasked
	case session.IgnoreMissing(r.Err) != nil:
		t.fail(r.Err)
	case occupied:
		t.gate = gateOccupied
		t.changed()
	}
}
