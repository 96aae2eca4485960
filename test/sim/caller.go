package main

import (
	"context"
	"strconv"
	"time"

	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/internal/line/machine"
)

// A caller is a goroutine that takes turns at the locks.
type caller struct {
	*client
	name      string
	turnsLeft int
}

// addCaller starts a caller, whose first turn comes after delay.
func (c *client) addCaller(turns int, delay time.Duration) {
	c.world.busy++
	c.callers++
	c.callersStarted++
	added := &caller{client: c, name: c.name + "." + strconv.Itoa(c.callersStarted), turnsLeft: turns}
	c.after(delay, added.takeTurn)
}

func (c *caller) takeTurn() {
	c.turnsLeft--
	l := pick(c.world.random, c.world.locks...)
	(&call{caller: c, lock: l, claim: l.claim(), done: c.hold}).start()
}

func (c *caller) nextTurn() {
	w := c.world
	if c.turnsLeft == 0 {
		c.callers--
		w.busy--
		return
	}
	c.after(w.pause(), c.takeTurn)
}

// hold uses a lease in one of the ways that a program may, and goes on to the next turn. a is nil if the call failed.
func (c *caller) hold(a *attempt) {
	if a == nil {
		c.nextTurn()
		return
	}
	w := c.world
	s := a.session
	if w.oneIn(4) {
		c.expose(a)
	}
	if w.oneIn(8) {
		s.step(func() { s.machine.WatchForRevocation(a.ticket) })
	}
	c.after(w.pause(), func() {
		switch {
		case a.state == holding && a.claim.Kind == contender.Writer && !a.downgraded && w.oneIn(2):
			c.downgrade(a)
		case w.budget != ampleBudget && w.oneIn(2):
			c.takeInnerLock(a)
		default:
			c.release(a)
		}
	})
}

func (c *caller) release(a *attempt) {
	a.leave()
	if c.world.oneIn(16) {
		c.expose(a)
	}
	c.nextTurn()
}

// expose asks for the path of the lease's node, as a guard for writes.
func (c *caller) expose(a *attempt) {
	s := a.session
	s.step(func() { a.exposed = s.machine.Expose(a.ticket) || a.exposed })
	if a.exposed {
		c.world.note(a.name, "exposes its node")
	}
}

func (c *caller) downgrade(a *attempt) {
	w := c.world
	s := a.session
	w.note(a.name, "downgrades")
	w.counts["downgrades"]++
	returned := false
	finish := func(err error) {
		if returned {
			return
		}
		returned = true
		if err == nil {
			c.hold(a)
		} else {
			c.release(a)
		}
	}
	a.onOutcome = finish
	a.downgraded = true
	a.revoked = false // The request goes with the write node.
	a.setState(downgrading)
	s.step(func() { a.judgeError(s.machine.Downgrade(a.ticket)) })
	if w.oneIn(6) {
		c.after(w.upTo(3*w.roundTrip()), func() { finish(context.Canceled) })
	}
}

// takeInnerLock takes a second lock while it holds the first, for which it needs more room.
// Nobody takes them in the other order.
func (c *caller) takeInnerLock(outer *attempt) {
	w := c.world
	claim := machine.Claim{Dir: "/app/inner/key" + strconv.Itoa(w.random.IntN(4)), Kind: contender.Mutex}
	(&call{caller: c, lock: &lock{recipe: lockPerKey}, claim: claim, outer: outer, done: func(inner *attempt) {
		c.after(w.pause(), func() {
			if inner != nil {
				inner.leave()
			}
			c.release(outer)
		})
	}}).start()
}

func describeClaim(claim *machine.Claim) []string {
	words := []string{"asks for a", claim.Kind.String(), "in", claim.Dir}
	if claim.Try {
		words[0] = "tries for a"
	}
	switch {
	case claim.Limit != 0:
		words = append(words, "taking", strconv.Itoa(claim.Permits), "of", strconv.Itoa(claim.Limit))
	case claim.Kind == contender.Permit:
		words = append(words, "taking", strconv.Itoa(claim.Permits), "of the shared limit")
	}
	return words
}
