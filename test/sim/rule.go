package main

import "slices"

// The rules here are written from the promises, and share no code with Docent's own.

// admitted reports whether a may hold behind the nodes ahead of it.
func (a *attempt) admitted(ahead []*node) bool {
	switch {
	case a.permit() && !a.docent():
		// Curator counts every permit, those behind its own too.
		return len(a.line.nodes) <= a.claim.Limit
	case a.permit():
		return a.permitsFit(ahead)
	case a.reads():
		return !slices.ContainsFunc(ahead, func(n *node) bool { return !n.reader })
	}
	return len(ahead) == 0
}

// permitsFit applies the smallest limit among a and those ahead. A fixed limit waits for every
// shared one ahead of it, and nobody overtakes it meanwhile.
func (a *attempt) permitsFit(ahead []*node) bool {
	limit := a.claim.Limit
	if a.hasSharedLimit() {
		limit = a.session.limit.value
	}
	behindShared := false
	for _, n := range ahead {
		switch other := n.attempt; {
		case other.hasSharedLimit():
			behindShared = true
		case other.docent() && behindShared:
			return false
		case other.docent():
			limit = min(limit, other.claim.Limit)
		}
	}
	return len(ahead)+a.claim.Permits <= limit && (a.hasSharedLimit() || !behindShared)
}

// exclusive reports whether nobody may hold beside a.
func (a *attempt) exclusive() bool {
	if a.permit() {
		return a.claim.Permits == a.claim.Limit
	}
	return !a.reads()
}

// fitsBeside reports whether a may hold at the same time as holders, who are in its own line.
func (a *attempt) fitsBeside(holders []*attempt) bool {
	if !a.permit() {
		return !slices.ContainsFunc(holders, func(h *attempt) bool { return !a.reads() || !h.reads() })
	}
	// Those behind a may have been admitted when the shared limit was higher.
	limit := a.claim.Limit
	if a.hasSharedLimit() {
		limit = highestLimit
	}
	permits := a.claim.Permits
	for _, h := range holders {
		permits += h.claim.Permits
	}
	return permits <= limit
}
