package main

import (
	"slices"
	"strconv"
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
	w := c.world
	s := c.session
	conn := s.conn
	if !w.limit.used || !s.connected() {
		return
	}
	c.after(w.about(w.roundTrip()), func() {
		if conn.closed || s.cause != nil {
			return
		}
		c.limit = limitCopy{w.limit.value, true}
		w.note(c.name, "reads the limit", strconv.Itoa(c.limit.value))
		for _, a := range s.attempts {
			a.reviewTry()
		}
		for _, a := range slices.Clone(s.attempts) {
			if a.state == waiting && a.hasSharedLimit() {
				a.line.review()
				s.step(func() { s.machine.LimitChanged(a.ticket) })
			}
		}
	})
}
