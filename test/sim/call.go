package main

import (
	"errors"

	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/internal/line/machine"
)

// A call is one acquire. As Line.Acquire does, it joins again when its place is lost, and
// passes through the gate when it is told to.
type call struct {
	*caller
	lock  *lock
	claim machine.Claim
	// outer is the lease that the caller holds meanwhile, or nil.
	outer *attempt
	// done gets the attempt that holds, or nil if the call has failed.
	done func(*attempt)

	attempt, gate *attempt
	returned      bool
}

func (k *call) start() {
	w := k.world
	if w.oneIn(6) {
		k.after(w.upTo(pick(w.random, 2*w.roundTrip(), 4*w.rest)), func() { k.finish(nil) })
	}
	if wait := w.cancelAllAt - w.clock.Elapsed(); wait > 0 {
		k.after(wait, func() { k.finish(nil) })
	}
	k.join(k.claim)
}

// join asks for the lock itself.
func (k *call) join(claim machine.Claim) {
	k.attempt = k.newTicket(claim, k.leaveGate, func(err error) {
		k.leaveGate()
		switch {
		case err == nil:
			k.finish(k.attempt)
		case errors.Is(err, machine.ErrGated):
			k.queueAtGate()
		default:
			k.failed(err)
		}
	})
}

func (k *call) queueAtGate() {
	k.world.counts["waits at the gate"]++
	k.gate = k.newTicket(machine.Claim{Dir: k.claim.Gate, Kind: contender.Mutex}, nil, func(err error) {
		if err != nil {
			k.failed(err)
			return
		}
		claim := k.claim
		claim.Gate = ""
		k.join(claim)
	})
}

func (k *call) leaveGate() {
	if k.gate != nil && k.gate.state == holding {
		k.gate.leave()
	}
}

func (k *call) failed(err error) {
	if machine.LostPlace(err) {
		k.join(k.claim)
	} else {
		k.finish(nil)
	}
}

// finish returns from the call, unless it has returned. Without a lease it leaves the line,
// even if a grant has just overtaken it.
func (k *call) finish(held *attempt) {
	if k.returned {
		return
	}
	k.returned = true
	for _, a := range []*attempt{k.attempt, k.gate} {
		if a != nil && a != held {
			a.leave()
		}
	}
	k.done(held)
}

func (k *call) newTicket(claim machine.Claim, onJoined func(), onOutcome func(error)) *attempt {
	w := k.world
	s := k.session
	for _, held := range []*attempt{k.outer, k.gate} {
		if held != nil && held.state == holding {
			claim.Depth++
			claim.HeldSize += held.ticket.Size()
		}
	}
	w.note(k.name, describeClaim(&claim)...)
	a := w.lineOf(claim.Dir, k.lock).newAttempt(k.name, claim, s)
	a.onJoined = onJoined
	a.onOutcome = func(err error) {
		if !k.returned {
			onOutcome(err)
		}
	}
	var err error
	s.step(func() {
		a.ticket, err = s.machine.Join(claim, a)
		if err != nil {
			return
		}
		s.occupied[claim.Dir] = true
		if a.ticket.LacksRoom() {
			w.counts["waits for room"]++
		}
	})
	if err != nil {
		a.refused(err)
	}
	return a
}
