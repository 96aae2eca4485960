package zktest

import (
	"errors"
	"fmt"
	"slices"
)

// An Isolation is a way to cut a member from the rest of its ensemble.
type Isolation int

const (
	// Silently lets nothing pass either way, and tells neither side.
	Silently Isolation = iota
	// OneSided shows the others their links closing, while the member sees only
	// silence. They elect a new leader at once, and a deposed one goes on
	// answering its clients until its syncLimit runs out.
	OneSided
)

// Isolate cuts a member from the others until [Ensemble.Heal], while its
// clients still reach it. It fails in an ensemble configured with reconfigEnabled
// or sslQuorum, whose members have to talk to each other directly.
func (e *Ensemble) Isolate(member *Server, how Isolation) error {
	err := e.checkLinks(member)
	if err != nil {
		return fmt.Errorf("zktest: isolate: %w", err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.isolated[member] = true
	// All falls silent before anything closes, or the member could hear of the
	// election that follows.
	for _, r := range e.routes {
		if r.from == member || r.to == member {
			r.Silence(Both)
		}
	}
	if how == OneSided {
		for _, r := range e.routes {
			switch member {
			case r.from:
				r.cutOff(ToServer)
			case r.to:
				r.cutOff(ToClient)
			}
		}
	}
	return nil
}

// Stall holds back all that one member sends to another, on present and new
// connections alike, until [Ensemble.Unstall] or [Ensemble.Heal]. The opposite
// direction stays as it is. Neither member is told, and they give up on each other
// only when syncLimit runs out. Stall fails in the same ensembles as [Ensemble.Isolate].
func (e *Ensemble) Stall(from, to *Server) error {
	err := e.eachWay(from, to, (*TCPRelay).Silence)
	if err != nil {
		return fmt.Errorf("zktest: stall: %w", err)
	}
	return nil
}

// Unstall ends the stall from one member to another, and what was held back
// arrives in order. Other stalls stay, and an isolated member stays cut off.
func (e *Ensemble) Unstall(from, to *Server) error {
	err := e.eachWay(from, to, func(r *TCPRelay, d Direction) {
		if !e.isolated[from] && !e.isolated[to] {
			r.open(d)
		}
	})
	if err != nil {
		return fmt.Errorf("zktest: unstall: %w", err)
	}
	return nil
}

// eachWay calls do, with e.mu held, for each relay and direction that leads from one
// member to another. Either of the two may be the one that dialled.
func (e *Ensemble) eachWay(from, to *Server, do func(*TCPRelay, Direction)) error {
	err := e.checkLinks(from, to)
	if err != nil {
		return err
	}
	if from == to {
		return errors.New("a member has no link to itself")
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, r := range e.routes {
		switch {
		case r.from == from && r.to == to:
			do(r.TCPRelay, ToServer)
		case r.from == to && r.to == from:
			do(r.TCPRelay, ToClient)
		}
	}
	return nil
}

// checkLinks says why the links of these servers cannot be broken, if they cannot.
func (e *Ensemble) checkLinks(servers ...*Server) error {
	for _, s := range servers {
		if !slices.Contains(e.members, s) {
			return errors.New("the server is not a member of this ensemble")
		}
	}
	if len(e.routes) == 0 {
		return fmt.Errorf("%w with reconfigEnabled or sslQuorum", errors.ErrUnsupported)
	}
	return nil
}

// Heal ends every isolation and every stall. To wait until the members have
// rejoined, call [Ensemble.Followers].
func (e *Ensemble) Heal() {
	e.mu.Lock()
	defer e.mu.Unlock()
	clear(e.isolated)
	for _, r := range e.routes {
		r.Heal()
	}
}
