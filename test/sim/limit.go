package main

import (
	"slices"
	"strconv"

	"github.com/docent-go/docent/internal/zkmodel"
)

// highestLimit is the most that the shared limit ever is. It ends there, so that every caller can finish.
const highestLimit = 4

// A sharedLimit is the limit of all shared semaphores in a world.
type sharedLimit struct {
	used  bool
	value int
}

// A limitCopy is a client's copy of the shared limit. It follows a change after a round trip,
// and is not current from a disconnect until a round trip after the next connection.
type limitCopy struct {
	value   int
	current bool
}

func (w *world) planLimitChanges() {
	if w.limit.used {
		return
	}
	w.limit = sharedLimit{used: true, value: 1 + w.random.IntN(highestLimit)}
	w.busy++
	w.changeLimitLater(w.random.IntN(5))
}

func (w *world) changeLimitLater(changesLeft int) {
	w.clock.After(w.upTo(4*w.rest), func() {
		w.limit.value = highestLimit
		if changesLeft > 0 {
			w.limit.value = w.random.IntN(highestLimit + 1)
			w.changeLimitLater(changesLeft - 1)
		} else {
			w.busy--
		}
		w.note("outsider", "sets the shared limit to", strconv.Itoa(w.limit.value))
		for _, c := range w.clients {
			c.readLimit()
		}
	})
}

// readLimit brings the client's copy up to date, unless its connection breaks first.
func (c *client) readLimit() {
	if c.world.limit.used && c.session.connected() {
		c.session.conn.send(request{sender: byLimit}, limitRequest)
	}
}

// limitRequest stands for the read of the limit's node, which takes its turn on the connection like any other.
var limitRequest = &zkmodel.Request{Op: zkmodel.OpExists, Path: "/"}

// limitRead is called with the reply to that read.
func (s *session) limitRead() {
	if s.cause != nil {
		return
	}
	s.limit = limitCopy{s.world.limit.value, true}
	s.world.note(s.name, "reads the limit", strconv.Itoa(s.limit.value))
	for _, a := range s.attempts {
		a.reviewTry()
	}
	for _, a := range slices.Clone(s.attempts) {
		if a.state == waiting && a.hasSharedLimit() {
			a.line.review()
			s.step(func() { s.machine.LimitChanged(a.ticket) })
		}
	}
}
