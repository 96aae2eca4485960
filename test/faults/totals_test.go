package faults

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/docent-go/docent/test/internal/history"
)

// totals are all that is kept of a round that passed.
type totals struct {
	start                   time.Time
	faults, grants, updates tally

	rounds, attempts, losses, ordered    int
	starved, removed, caught, violations int
}

type tally map[string]int

func (t tally) sum() (n int) {
	for _, count := range t {
		n += count
	}
	return n
}

func newTotals() *totals {
	return &totals{start: time.Now(), faults: tally{}, grants: tally{}, updates: tally{}}
}

func (s *totals) add(h *history.History, v history.Verdict, caught int) {
	s.rounds++
	s.ordered += v.Ordered
	s.starved += v.Starved
	s.removed += v.Removed
	s.caught += caught
	s.violations += len(v.Violations)
	for _, f := range h.Faults {
		s.faults[f.Kind]++
	}
	for _, l := range h.Lines {
		s.attempts += len(l.Attempts)
		for _, a := range l.Attempts {
			if a.Granted != 0 {
				s.grants[a.Recipe]++
			}
			if a.Lost {
				s.losses++
			}
		}
		for _, u := range l.Updates {
			if u.Outcome != history.ReadOnly {
				s.updates[fmt.Sprintf("%s store, %s", u.Store, u.Outcome)]++
			}
		}
	}
}

func (s *totals) elapsed() time.Duration { return time.Since(s.start).Round(time.Second) }

func (s *totals) progress() string {
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	return fmt.Sprintf("%v: %d faults, %d grants, %d MB of live heap", s.elapsed(), s.faults.sum(), s.grants.sum(), memory.HeapAlloc>>20)
}

func (s *totals) String() string {
	var b strings.Builder
	row := func(label string, value any) { fmt.Fprintf(&b, "\n%-52s%10v", label, value) }
	rows := func(label string, t tally) {
		row(label, t.sum())
		for _, kind := range slices.Sorted(maps.Keys(t)) {
			row("  "+kind, t[kind])
		}
	}
	row("duration", s.elapsed())
	row("rounds", s.rounds)
	rows("faults", s.faults)
	row("attempts", s.attempts)
	rows("grants", s.grants)
	row("grants with a known waiter ahead", s.ordered)
	rows("updates", s.updates)
	row("leases lost", s.losses)
	row("overlaps left to tokens: ended from outside", s.removed)
	row("overlaps left to tokens: this process starved", s.starved)
	row("overlaps caught in zk.Lock", s.caught)
	row("violations", s.violations)
	return "totals:" + b.String()
}
