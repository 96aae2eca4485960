package machine

import (
	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/lease"
)

// admit grants the local waiters in order, up to the first that has to wait. Behind that one
// it only turns away those that fail if blocked. It returns the index of that first waiter if
// other contenders keep it out, and nobody if it waits for something else or all were granted.
func (v *view) admit() (blocked int) {
	blocked = nobody
	var ahead contender.Tally
	// granting is true until a waiter has to wait.
	granting := true
	// certain is true while all that were counted are known to be contenders.
	certain := true
	for i := range v.entries {
		if v.counts.listed == 0 || !granting && v.counts.urgent == 0 {
			break
		}
		e := &v.entries[i]
		if e.gone() {
			continue
		}
		if e.Kind == contender.Unknown && e.lifetime != ephemeral {
			certain = false
			v.askLifetime(e)
		}
		t := e.waiter()
		switch {
		case t == nil, !granting && !t.failsIfBlocked():
		case !t.readyForVerdict():
			granting = false
		case ahead.Admits(&e.Contender, t.limit):
			granting = granting && v.tryGrant(e)
		case t.failsIfBlocked() && certain:
			t.turnAway()
		case granting:
			granting = false
			blocked = i
		}
		if !e.gone() {
			ahead.Add(&e.Contender)
		}
	}
	return blocked
}

// readyForVerdict reports whether a waiter can be granted or turned away now. It brings a shared limit up to date.
func (t *Ticket) readyForVerdict() bool {
	if t.compatibility.rivalCheck != nil {
		return false
	}
	if !t.hasSharedLimit() {
		return true
	}
	limit, current := t.owner.SharedLimit()
	t.limit = limit
	return current
}

func (t *Ticket) hasSharedLimit() bool { return t.kind == contender.Permit && t.claim.Limit == 0 }

func (t *Ticket) turnAway() {
	if t.claim.Try {
		t.fail(lease.ErrBusy)
	} else {
		t.fail(ErrGated)
	}
}

// tryGrant grants an entry that the rule admits, unless something must be confirmed first.
// The view acts again when that has been done.
func (v *view) tryGrant(e *entry) bool {
	m := v.machine
	t := e.local
	switch {
	case v.mayHideReader && !t.kind.Shared(), v.outdated && !m.uses(GrantOnEvent):
		v.list(false)
		return false
	case e.Exclusive() && t.czxid == 0:
		// It has no token until it has read its own node.
		return false
	case !m.session.Hold():
		// The session may expire before a holder could be told, so it is renewed first.
		m.awaitingRenewal.add(&v.renewalLink, v)
		return false
	}
	t.grant(e.Exclusive())
	return true
}

// grant gives the ticket a lease. The session must count it as held.
//
// An exclusive lease's token is the zxid that created its node. Exclusive holders follow each
// other in order of number, and so of zxid. Unlike the number, the zxid goes on growing when
// the directory is deleted and made again.
func (t *Ticket) grant(exclusive bool) {
	granted := Notice{Kind: Granted, Node: t.nodes[0]}
	if exclusive {
		granted.Token = t.czxid
		t.view.soleHolder = t
	}
	t.phase = holding
	t.planAnnouncement()
	t.notify(granted)
	t.changed()
}
