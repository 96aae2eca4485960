package machine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/docent-go/docent/internal/line/contender"
)

// CheckInvariants returns the first invariant that does not hold. All of them hold after every
// Advance, and tests check them there. It changes nothing, and visits every ticket.
//
// For a ticket:
//
//  1. Its phase and the state of its nodes are one of the pairs in nodeStates.
//  2. It knows the names of its nodes exactly when it may have some and no create is open.
//  3. While the machine is online, it has sent all that its state calls for.
//
// For a view:
//
//  4. It has something to do, its two collections of tickets agree, and its counts are their sum.
//  5. Its entries are in order, and every listed waiter is among them.
//  6. A ticket that holds exclusively has no other local holder beside it.
//  7. While the machine is online, something is sure to make it act if it has a waiter or an unanswered write.
//
// For the machine:
//
//  8. No work is left over from the step, and the room of all waiters adds up.
func (m *Machine) CheckInvariants() error {
	if m.ended != nil {
		return nil
	}
	waitingBytes := 0
	for v := range m.allViews.all {
		if err := v.checkInvariants(); err != nil {
			return fmt.Errorf("%s: %w", v.dir, err)
		}
		waitingBytes += v.counts.waitingBytes
	}
	switch {
	case !m.changedTickets.empty() || !m.changedViews.empty() || m.deletes.due:
		return errors.New("work is left over from the step")
	case len(m.deletes.tickets) > 0 && !m.deletes.delay.running():
		return errors.New("nothing will send the batch of deletes")
	case len(m.views) != m.allViews.len:
		return errors.New("the two collections of views differ")
	case waitingBytes != m.room.waitingBytes:
		return fmt.Errorf("the waiters have %d bytes of room, and %d are counted", waitingBytes, m.room.waitingBytes)
	}
	return nil
}

// nodeStates has the states that a ticket's nodes can be in, in each phase.
var nodeStates = [done + 1][]nodeState{
	waiting:     {needsRoom, absent, creating, createUnanswered, present},
	holding:     {present},
	downgrading: {present, swapping, swapUnanswered},
	leaving:     {creating, createUnanswered, present, swapping, swapUnanswered, deleting, deleteRefused},
}

func (t *Ticket) checkInvariants() error {
	named := !slices.Contains([]nodeState{needsRoom, absent, creating, createUnanswered}, t.nodeState)
	switch {
	case !slices.Contains(nodeStates[t.phase], t.nodeState):
		return errors.New("no ticket is in such a state")
	case named != (len(t.nodes) > 0):
		return fmt.Errorf("it has %d names of nodes", len(t.nodes))
	case t.listed && t.phase == waiting && t.nodeState != present:
		return errors.New("it is listed")
	case t.counted != t.count():
		return errors.New("it has changed without being counted again")
	case t.machine().online && t.owesRequest():
		return errors.New("it has not sent what its state calls for")
	}
	return nil
}

func (t *Ticket) owesRequest() bool {
	switch {
	case t.nodeState == absent:
		return true
	case t.nodeState == deleteRefused:
		return !t.removal.pause.running()
	case t.nodeState != present:
		return false
	case !t.needsNodes():
		return true
	}
	check := t.compatibility.rivalCheck
	return t.announcement == announcementOwed ||
		check != nil && !check.asked ||
		len(t.selfWatch.unwatched) > 0 && (t.selfWatch.wanted || !t.selfWatch.delay.running())
}

func (v *view) checkInvariants() error {
	var sum counts
	holders := 0
	for t := range v.tickets.all {
		if err := t.checkInvariants(); err != nil {
			return fmt.Errorf("ticket %s is %v with its nodes %v: %w", t.id, t.phase, t.nodeState, err)
		}
		if v.ticketsByID[t.id] != t || t.nodeState == needsRoom {
			return fmt.Errorf("ticket %s is in the wrong collection", t.id)
		}
		sum.add(t.counted, 1)
		if t.phase == holding || t.phase == downgrading {
			holders++
		}
	}
	switch {
	case v.tickets.empty() && v.backlog.tickets.empty() && !v.orphans.active():
		return errors.New("the view has nothing to do")
	case len(v.ticketsByID) != v.tickets.len:
		return errors.New("the two collections of tickets differ")
	case v.backlog.tickets.empty() == v.backlog.rankLink.inList():
		return errors.New("the view must have a rank exactly when it has a backlog")
	case sum != v.counts:
		return fmt.Errorf("the counts are %+v, and the tickets add up to %+v", v.counts, sum)
	case v.soleHolder != nil && (v.soleHolder.phase != holding || holders > 1):
		return errors.New("the sole holder does not hold alone")
	}
	if err := v.checkEntries(); err != nil {
		return err
	}
	if v.machine.online {
		return v.checkProgress()
	}
	return nil
}

func (v *view) checkEntries() error {
	waiters := 0
	for i := range v.entries {
		if i > 0 && v.entries[i].Number < v.entries[i-1].Number {
			return errors.New("the entries are out of order")
		}
		if v.entries[i].waiter() != nil {
			waiters++
		}
	}
	if waiters != v.counts.listed {
		return fmt.Errorf("%d waiters are listed, and %d are among the entries", v.counts.listed, waiters)
	}
	return nil
}

// checkProgress looks for a reply, an event or a timer that is sure to make the view act.
func (v *view) checkProgress() error {
	switch {
	case v.orphans.active() && !v.orphans.due && !v.orphans.interval.running():
		return errors.New("no scan for orphans is planned")
	case v.listings.inFlight > 0:
		return nil
	case (v.counts.unanswered > 0 || v.orphans.due) && !v.listings.pause.running():
		return errors.New("no listing will tell what became of a write")
	case v.counts.unlisted > 0 && v.counts.listed == 0:
		return errors.New("no listing will give the waiters their places")
	case v.counts.listed > 0 && !v.firstWaiterWillBeWoken():
		return errors.New("nothing will wake the first waiter")
	}
	return nil
}

func (v *view) firstWaiterWillBeWoken() bool {
	if v.renewalLink.inList() {
		return true
	}
	i := slices.IndexFunc(v.entries, func(e entry) bool { return e.waiter() != nil })
	t := v.entries[i].local
	if t.compatibility.rivalCheck != nil || t.hasSharedLimit() || t.czxid == 0 {
		return true
	}
	if t.kind == contender.Permit && v.directoryWatched {
		return true
	}
	// Any holder of permits may leave first, so a local one is not enough for a semaphore.
	return slices.ContainsFunc(v.entries[:i], func(e entry) bool {
		return !e.gone() && (e.watched || e.local != nil && t.kind != contender.Permit)
	})
}
