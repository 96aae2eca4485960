//go:build !race

package liveness

import (
	"flag"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var deep = flag.Bool("deep", false, "search more runs, for some minutes")

// judgeDeadline is promise 1. Every link may die this instant, and the session then expires
// T after its last touch at the earliest. The deadline must leave its grace before that.
func (w *world) judgeDeadline() {
	t := &w.client.tracker
	expiry := w.touched.Add(timeout)
	overlap := t.Deadline().Sub(expiry)
	switch {
	case w.rule != realRule:
		// A weaker rule has to show two holders, whichever bucket the session falls into.
		if w.client.stake == Held && overlap > w.tick() {
			w.violate("two holders for at least %.2f T if the links die now", float64(overlap-w.tick())/float64(timeout))
		}
	case overlap > -timeout/20:
		w.violate("if the links die now, the deadline is %+.3f T from the expiry", float64(overlap)/float64(timeout))
	}
}

// judgeExpiry is called when the leader expires the session.
func (w *world) judgeExpiry() {
	// A client that runs has given up its lease by now, which ends the run.
	if w.rule == realRule && w.client.stake == Held && !w.client.paused {
		w.violate("the session expired under a live lease")
	}
	w.judgeLoss()
}

// judgeLoss is promise 3: a short outage costs no session, and so no lease and no place in line.
func (w *world) judgeLoss() {
	if w.outages {
		w.violate("an outage under T/3 cost the session")
	}
}

// judgeFirstLock requires a free lock to take one round trip, as long as nothing has gone wrong.
func (w *world) judgeFirstLock() {
	if w.faultsLeft == w.faults && !w.client.tracker.Fresh(w.now) {
		w.violate("an idle client's lock needs a second write")
	}
}

// coarse returns the setting with the fewest steps, at least 16 in T, on which pings fall on steps.
func coarse(topology topology, ticks, faults int) *setting {
	steps := 2 * ticks
	for steps < 16 {
		steps += 2 * ticks
	}
	return &setting{topology: topology, ticks: ticks, grid: timeout / time.Duration(steps), faults: faults}
}

// search requires that no run breaks a promise, and that the events happen in some.
func search(t *testing.T, s *setting, events ...string) {
	t.Run(s.String(), func(t *testing.T) {
		t.Parallel()
		require.Zero(t, timeout%s.grid)
		r := explore(s)
		require.Empty(t, r.violation)
		for _, what := range events {
			assert.True(t, r.seen[what], what)
		}
		t.Logf("%d states", r.states)
	})
}

func TestModelLeasesEndBeforeTheSessionCanExpire(t *testing.T) {
	events := []string{"a lease is granted", "the client hangs up", "the leader expires the session"}
	for _, topology := range []topology{standalone, follower, observer} {
		for ticks := 2; ticks <= 20; ticks++ {
			one := coarse(topology, ticks, 1)
			one.locksAtOnce = ticks > 8 && !*deep
			search(t, one, events...)
			// With the fewest ticks the rule has least to spare, and 8 is nearest to the default.
			if ticks == 2 || ticks == 8 || ticks < 8 && *deep {
				two := coarse(topology, ticks, 2)
				two.locksAtOnce = true
				search(t, two, events...)
			}
		}
	}
}

// Here a round trip takes T/192, which is 78 ms by default.
func TestModelAnOutageUnderAThirdCostsNothing(t *testing.T) {
	settings := []*setting{{topology: follower, ticks: 8}}
	lockEvery := timeout / 16
	if *deep {
		settings = append(settings, &setting{topology: standalone, ticks: 2}, &setting{topology: observer, ticks: 2})
		lockEvery = timeout / 48
	}
	for _, s := range settings {
		s.grid = timeout / 192
		s.lockEvery = lockEvery
		s.faults = 1
		s.outages = true
		search(t, s, "a lease is granted", "the client hangs up", "the outage ends")
	}
}

func TestModelFindsTwoHoldersUnderWeakerRules(t *testing.T) {
	for name, c := range map[string]struct {
		rule  rule
		ticks int
		cause string
	}{
		"released": {releasedRule, 8, "the link from the leader stalls"},
		"no write": {noWriteRule, 8, "the leader is deposed"},
		"no wait":  {noWaitRule, 2, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := coarse(follower, c.ticks, 1)
			s.rule = c.rule
			r := explore(s)
			t.Log(r.violation)
			assert.Contains(t, r.violation, "two holders")
			assert.Contains(t, r.violation, c.cause)
		})
	}
}

// A field that is missing from the key would make the search skip states.
func TestModelKnowsEveryFieldOfATracker(t *testing.T) {
	assert.Equal(t, trackerFields, reflect.TypeFor[Tracker]().NumField())
}
