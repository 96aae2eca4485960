package line

import (
	"time"

	"github.com/docent-go/docent/internal/wire"
)

// A server spends far more on a request than on one more operation in it. So once a few
// deletes are in flight, further ones gather, and go as one transaction when any of
// those is answered. Creates cannot do the same: each needs a zxid of its own for its token.
const (
	gatherAfter = 2
	mostSwept   = 32
	// longestGather keeps a distant server's round trip out of the hand-over.
	longestGather = time.Millisecond
)

// A sweep is the deletes that an engine is gathering.
type sweep struct {
	deleting int // requests in flight
	gathered []*ticket
	timer    *time.Timer
}

// gather takes over the ticket's removal, if that is worth while.
func (e *engine) gather(t *ticket) bool {
	if e.deleting < gatherAfter || t.apart || len(t.nodes) > 2 {
		return false
	}
	switch e.gathered = append(e.gathered, t); {
	case len(e.gathered) == mostSwept:
		e.flush()
	case len(e.gathered) > 1:
	case e.timer == nil:
		e.timer = time.AfterFunc(longestGather, func() { e.do(e.flush) })
	default:
		e.timer.Reset(longestGather)
	}
	return true
}

// flush sends the gathered deletes. If they fail together, each ticket tries again apart.
func (e *engine) flush() {
	tickets := e.gathered
	if e.gathered = nil; tickets == nil {
		return
	}
	var ops []wire.Op
	for _, t := range tickets {
		ops = append(ops, t.deleteOps(t.nodes)...)
	}
	done := func(r *wire.Reply) {
		for _, t := range tickets {
			if r.Err == nil {
				t.nodes = nil
			}
			t.writing, t.apart, t.resent = false, true, t.resent || r.Unanswered
			t.progress()
		}
	}
	switch call := wire.Atomic(ops...); {
	case e.offline:
		done(&wire.Reply{Err: wire.ErrOffline})
	case e.session.CheckSize(call) != nil:
		// Not through done: our caller may be walking a view, which that would change.
		for _, t := range tickets {
			t.apart = true
			t.remove()
		}
	default:
		e.sendDelete(call, func(r *wire.Reply) {
			e.broken(r)
			done(r)
		})
	}
}

func (e *engine) sendDelete(call *wire.Call, handle func(*wire.Reply)) {
	e.deleting++
	e.send(call, func(r *wire.Reply) {
		e.deleting--
		handle(r)
		e.flush()
	})
}
