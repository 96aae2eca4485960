package line

import (
	"container/list"
	"slices"
	"time"
)

// Ranks cannot rule out every deadlock over room, since nobody says how much more they will need.
// So callers who hold leases are refused once none of them has got room for a whole session timeout.

// watchForDeadlock keeps the timer running for as long as such callers wait.
func (e *engine) watchForDeadlock() {
	switch {
	case !e.holdersWait():
		e.stopDeadlockTimer()
	case e.deadlock == nil:
		e.startDeadlockTimer()
	}
}

// holdersRanks returns the ranks of the views in which callers who hold leases wait for room.
func (e *engine) holdersRanks() []*list.List { return e.ranks[min(rankOf(0)+1, len(e.ranks)):] }

func (e *engine) holdersWait() bool {
	return slices.ContainsFunc(e.holdersRanks(), func(views *list.List) bool { return views.Len() > 0 })
}

func (e *engine) startDeadlockTimer() {
	var timer *time.Timer
	timer = time.AfterFunc(e.session.Timeout(), func() {
		e.do(func() {
			if e.deadlock == timer { // It was not stopped while this call waited for the mutex.
				e.deadlock = nil
				e.refuseHolders()
			}
		})
	})
	e.deadlock = timer
}

func (e *engine) stopDeadlockTimer() {
	if e.deadlock != nil {
		e.deadlock.Stop()
		e.deadlock = nil
	}
}

// refuseHolders fails the callers who hold leases and wait for room, so that they let go.
func (e *engine) refuseHolders() {
	for _, views := range e.holdersRanks() {
		for views.Len() > 0 {
			v, _ := views.Front().Value.(*view)
			v.eachInBacklog(func(t *ticket) {
				if t.depth > 0 {
					t.fail(e.session.NoRoom(t.size))
				}
			})
			v.backlog.depth = 0
			v.advance()
		}
	}
}
