package main

import "time"

// A client is a process that uses Docent. It has one session at a time, and callers that share it.
type client struct {
	world   *world
	name    string
	session *session
	// sessions has all that it has had, oldest first.
	sessions []*session
	limit    limitCopy
	// callers counts those that have not finished.
	callers, callersStarted int
	crashed                 bool

	// These count the faults that act on its network now.
	refused, silentToServer, silentToClient int
	// outageEnds is when the last fault of its network ends or has ended. It is 0 before the first.
	outageEnds time.Duration
}

func (w *world) newClient(name string) *client {
	c := &client{world: w, name: name}
	c.openSession()
	for range w.fewestCallers + w.random.IntN(w.callers-w.fewestCallers+1) {
		c.addCaller(w.turns, w.pause())
	}
	return c
}

// after runs fn when d has passed, unless the process has crashed by then.
func (c *client) after(d time.Duration, fn func()) {
	c.world.clock.After(d, func() {
		if !c.crashed {
			fn()
		}
	})
}

// soon runs fn as a goroutine that has just been woken would: usually at once, and sometimes behind other events.
func (c *client) soon(fn func()) {
	w := c.world
	var delay time.Duration
	if w.oneIn(4) {
		delay = w.upTo(w.roundTrip())
	}
	c.after(delay, fn)
}

// crash ends the process without a word to anyone.
func (c *client) crash() {
	c.crashed = true
	c.world.busy -= c.callers
	for _, s := range c.sessions {
		s.vanish()
	}
}

// noteOutage records a fault of the client's network that lasts for d.
func (c *client) noteOutage(d time.Duration) {
	c.outageEnds = max(c.outageEnds, c.world.clock.Elapsed()+d)
}

// applySilence stalls or resumes the client's links, as its faults say.
func (c *client) applySilence() {
	for _, s := range c.sessions {
		for _, conn := range s.connections {
			conn.applySilence()
		}
	}
}
