package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/internal/line/machine"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// pass requires n schedules to pass. adjust may change their plans.
func pass(t *testing.T, seed uint64, n int, adjust func(*plan)) *totals {
	t.Helper()
	planOf := func(schedule int) *plan {
		p := newPlan(seed, schedule)
		adjust(p)
		return p
	}
	totals, failure := runAll(n, planOf)
	if failure != nil {
		newWorld(planOf(failure.schedule), t.Output()).run()
		require.NoError(t, failure.violation, "schedule %d of seed %d", failure.schedule, seed)
	}
	return totals
}

func asPlanned(*plan) {}

func TestPromisesHoldUnderEveryFault(t *testing.T) {
	totals := pass(t, 1, 3000, asPlanned)
	reached := []string{
		"grants", "downgrades", "leases lost", "sessions lost", "revocations heard", "waits for room", "waits at the gate",
		"grants to other libraries", "grants that waited for a renewal", "creates that landed late", "deletes of 32 nodes or more",
	}
	for _, purpose := range []machine.Purpose{machine.DeleteNodes, machine.SwapNodes} {
		reached = append(reached, "unsent: "+string(purpose))
	}
	for _, purpose := range []machine.Purpose{machine.CreateNodes, machine.CreateDirectory, machine.WatchAhead, machine.WatchSelf} {
		reached = append(reached, "refused: "+string(purpose))
	}
	for _, f := range faults {
		reached = append(reached, "faults: "+f.name)
	}
	for _, what := range reached {
		assert.Positive(t, totals.counts[what], what)
	}
}

func TestPromisesHoldWithEachOptimisationOff(t *testing.T) {
	allOn := func(p *plan) { clear(p.tuning.Off[:]) }
	const schedules = 60
	usual := pass(t, 2, schedules, allOn)
	for o := range machine.Optimisations {
		t.Run(o.String(), func(t *testing.T) {
			without := pass(t, 2, schedules, func(p *plan) {
				allOn(p)
				p.tuning.Off[o] = true
			})
			assert.NotEqual(t, usual.digests, without.digests, "the switch has an effect")
		})
	}
}

// Each connection gets only a few requests through, so those that move the line have to go first.
func TestASemaphoreMovesWhileAFifthOfAllRequestsBreakTheConnection(t *testing.T) {
	pass(t, 3, 30, func(p *plan) {
		p.recipes = []recipe{semaphore}
		p.clientCount = 2
		p.callers = 40
		p.turns = 1
		p.budget = ampleBudget
		p.breakOneIn = 5
	})
}

func output(t *testing.T, args string) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, command(strings.Fields(args), &out))
	return out.String()
}

func TestASeedGivesTheSameDigestOnEveryRun(t *testing.T) {
	first := output(t, "-seed 7 -schedules 200")
	assert.Regexp(t, `\n200 schedules passed.*\ndigest [0-9a-f]{64}\n$`, first)
	assert.Equal(t, first, output(t, "-seed 7 -schedules 200"))
	assert.NotEqual(t, first, output(t, "-seed 8 -schedules 200"))
}

func TestAReplayIsTheScheduleThatRan(t *testing.T) {
	for i, digest := range pass(t, 7, 10, asPlanned).digests {
		timeline := output(t, fmt.Sprint("-seed 7 -replay ", i+1))
		assert.Contains(t, timeline, "-> join the line")
		assert.True(t, strings.HasSuffix(timeline, fmt.Sprintf("digest %016x\n", digest)))
	}
}

func TestAFailureNamesTheFirstScheduleAndHowToReplayIt(t *testing.T) {
	_, failure := runAll(50, func(schedule int) *plan {
		p := newPlan(7, schedule)
		if schedule >= 20 {
			p.maxRequest = 1 // No caller can join, and nothing excuses that.
		}
		return p
	})
	require.NotNil(t, failure)
	assert.Regexp(t, `(?s)^schedule 20 failed: errors: .*\nmake sim SEED=7 REPLAY=20$`, failure.report(7).Error())
}
