package history

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

// A Rule is something that a history must keep to.
type Rule string

// The rules.
const (
	// Exclusion: conflicting leases are never live at once.
	Exclusion Rule = "exclusion"
	// Deadlines: a lease promises no more time than its session is sure to have. This
	// finds a deadline that is too late even if no rival was quick enough to use it.
	Deadlines Rule = "deadlines"
	// Fencing: exclusive leases have growing tokens, and others have none.
	Fencing Rule = "fencing"
	// Order: nobody is granted what those who came before are still owed.
	Order Rule = "order"
	// Updates: a store that checks tokens or guards loses no update.
	Updates Rule = "updates"
)

// A Violation is one breach of a rule.
type Violation struct {
	Rule   Rule
	Path   string
	Detail string
}

func (v Violation) String() string { return fmt.Sprintf("%s on %s: %s", v.Rule, v.Path, v.Detail) }

// A Verdict is what the judges found, and how much they had to go on.
type Verdict struct {
	Violations []Violation
	// Starved and Removed count the holds that overlapped another and were left to the
	// judge of updates: this process had been stalled, or the hold was ended from outside.
	Starved, Removed int
	// Ordered counts the grants whose call found another contender known to be waiting.
	Ordered int
}

// Judge applies every rule to every line. Only after [History.Close] is it sure to know
// of every stall.
func (h *History) Judge() Verdict {
	h.mu.Lock()
	defer h.mu.Unlock()
	var v Verdict
	for _, l := range h.Lines {
		l.mu.Lock()
		j := judge{h: h, line: l, verdict: &v}
		j.grants = slices.DeleteFunc(slices.Clone(l.Attempts), func(a *Attempt) bool { return a.Granted == 0 })
		slices.SortFunc(j.grants, func(a, b *Attempt) int { return cmp.Compare(a.Granted, b.Granted) })
		j.exclusion()
		j.deadlines()
		j.fencing()
		j.order()
		j.updates()
		l.mu.Unlock()
	}
	return v
}

type judge struct {
	h       *History
	line    *Line
	grants  []*Attempt // in order
	verdict *Verdict
}

func (j *judge) report(rule Rule, format string, args ...any) {
	j.verdict.Violations = append(j.verdict.Violations, Violation{rule, j.line.Path, fmt.Sprintf(format, args...)})
}

func (a *Attempt) String() string {
	return fmt.Sprintf("#%d (%s of weight %d by %s, called %v, held %v to %v, deadline %v, token %#x)",
		a.ID, a.Recipe, a.Weight, a.Client, a.Called, a.Granted, a.Ended, a.Deadline, a.Token)
}

func (a *Attempt) outlasts(t Time) bool { return a.Ended == 0 || a.Ended > t }

// removed reports whether, by t, someone else had set about ending a's hold.
func (j *judge) removed(a *Attempt, t Time) bool {
	node, session := j.line.Removed[a.ID], j.h.Closed[a.Session.ID]
	return node != 0 && node <= t || session != 0 && session <= t
}

// starved reports whether a's deadline had passed by t, and the process had since been
// stalled for the whole margin. A deadline that was too late is never excused.
func (j *judge) starved(a *Attempt, t Time) bool {
	if a.Deadline == 0 || a.Deadline >= t {
		return false
	}
	var stalled time.Duration
	for _, s := range j.h.Stalls {
		stalled += max(min(s.To, t)-max(s.From, a.Deadline), 0)
	}
	return stalled >= a.Session.margin()
}

func (j *judge) excused(a *Attempt, t Time) bool { return j.removed(a, t) || j.starved(a, t) }

func weigh(attempts []*Attempt) (total int) {
	for _, a := range attempts {
		total += a.Weight
	}
	return total
}

func list(attempts []*Attempt) string {
	var b strings.Builder
	for _, a := range attempts {
		fmt.Fprintf(&b, "\n\t%v", a)
	}
	return b.String()
}

// capacityFor returns the capacity that g's grant had to respect. A lower limit binds only
// those who called after it was written, since it disturbs no grant that was already decided.
func (j *judge) capacityFor(g *Attempt) int {
	for _, lowered := range j.line.Lowered {
		if lowered.From < g.Called && g.Granted < lowered.To {
			return lowered.Capacity
		}
	}
	return j.line.Capacity
}

func (j *judge) exclusion() {
	var live []*Attempt
	for _, g := range j.grants {
		capacity := j.capacityFor(g)
		live = slices.DeleteFunc(append(live, g), func(a *Attempt) bool { return !a.outlasts(g.Granted) })
		if !g.outlasts(g.Granted) || weigh(live) <= capacity {
			continue
		}
		live = slices.DeleteFunc(live, func(a *Attempt) bool {
			switch {
			case j.removed(a, g.Granted):
				j.verdict.Removed++
			case j.starved(a, g.Granted):
				j.verdict.Starved++
			default:
				return false
			}
			return true
		})
		if weigh(live) > capacity {
			j.report(Exclusion, "these were live together at %v, with room for %d:%s", g.Granted, capacity, list(live))
		}
	}
}

func (j *judge) deadlines() {
	for _, g := range j.grants {
		if limit := g.Session.Timeout - g.Session.margin(); g.Reach > limit {
			j.report(Deadlines, "%v was promised %v past its last contact, and %v is safe", g, g.Reach, limit)
		}
	}
}

func (j *judge) fencing() {
	var highest *Attempt
	owners := map[int64]*Attempt{}
	for _, g := range j.grants {
		switch exclusive := g.Weight == j.line.Capacity; {
		case exclusive != (g.Token > 0):
			j.report(Fencing, "exclusive leases and no others have a token: %v", g)
		case !exclusive:
		case owners[g.Token] != nil:
			j.report(Fencing, "%v has the token of %v", g, owners[g.Token])
		case highest == nil || g.Token > highest.Token:
			highest = g
		// A lease that was over may have been recorded after its successor.
		case g.outlasts(g.Granted) && !j.excused(g, g.Granted):
			j.report(Fencing, "%v came after %v", g, highest)
		}
		owners[g.Token] = g
	}
}

// order covers all kinds of lease by real time. Among exclusive ones, fencing also
// shows that grants follow the order in which the server created their nodes.
func (j *judge) order() {
	placed := slices.DeleteFunc(slices.Clone(j.grants), func(a *Attempt) bool { return a.Seen == 0 || !a.Intact })
	for _, g := range j.grants {
		if g.Downgraded {
			continue
		}
		var ahead []*Attempt
		queued := false
		for _, a := range placed {
			if a.Seen > g.Called || !a.outlasts(g.Called) || j.excused(a, max(a.Granted, g.Granted)) {
				continue
			}
			if queued = queued || a.Granted > g.Called; a.outlasts(g.Granted) {
				ahead = append(ahead, a)
			}
		}
		if queued {
			j.verdict.Ordered++
		}
		waiting := slices.ContainsFunc(ahead, func(a *Attempt) bool { return a.Granted > g.Granted })
		if waiting && weigh(ahead)+g.Weight > j.line.Capacity {
			j.report(Order, "%v overtook, with room for %d:%s", g, j.line.Capacity, list(ahead))
		}
	}
}

// counter is a number that only an update which read it may raise.
var counter = porcupine.Model{
	Init: func() any { return int64(0) },
	Step: func(state, input, _ any) (bool, any) {
		u := input.(Update)
		if state != u.Read {
			return u.Outcome == Unknown, state
		}
		if u.Outcome == ReadOnly {
			return true, state
		}
		return true, u.Read + 1
	},
}

func (j *judge) updates() {
	// It bounds the search that follows a violation; a sound history takes a moment.
	const patience = time.Minute
	stores := map[string][]porcupine.Operation{}
	for _, u := range j.line.Updates {
		op := porcupine.Operation{Input: u, Call: int64(u.From), Return: int64(u.To)}
		if u.Outcome == Unknown { // Taking effect after all else is the same as never.
			op.Return = math.MaxInt64
		}
		if u.Outcome != Refused {
			stores[u.Store] = append(stores[u.Store], op)
		}
	}
	for store, ops := range stores {
		if result := porcupine.CheckOperationsTimeout(counter, ops, patience); result != porcupine.Ok {
			j.report(Updates, "the %d updates of the %s store do not count up one by one (Porcupine: %s)", len(ops), store, result)
		}
	}
}
