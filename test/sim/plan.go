package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/docent-go/docent/internal/line/machine"
	realsession "github.com/docent-go/docent/internal/session"
)

// A plan is the settings of one schedule, and the source of all its later choices.
//
// Each plan has only some of the recipes and some of the faults. A rare combination of two is
// then much likelier than if every schedule had them all.
type plan struct {
	random *rand.Rand

	servers int
	timeout time.Duration // of the sessions
	tick    time.Duration
	// A message takes from half of one of these latencies to all of it.
	clientLatency, peerLatency time.Duration
	reapInterval               time.Duration

	clientCount int
	// A client has from fewestCallers goroutines to callers.
	fewestCallers, callers int
	// turns is how many times each caller asks for a lock.
	turns int
	// rest is the longest that a caller usually holds a lock, or waits between turns.
	rest    time.Duration
	recipes []recipe
	// cancelAllAt, if not 0, is when every call gives up at once, as if they shared a context. That fills a batch of deletes.
	cancelAllAt time.Duration
	// others is how many turns are taken by other libraries.
	others int

	tuning     machine.Tuning
	budget     realsession.Budget
	maxRequest int

	faults []*fault
	// faultCount is how many are injected at most.
	faultCount int
	// breakOneIn, if not 0, makes one in so many requests break its connection for as long as callers are busy.
	breakOneIn int
}

const ampleBudget = 1 << 20

func newPlan(seed uint64, schedule int) *plan {
	random := rand.New(rand.NewPCG(seed, uint64(schedule)))
	p := &plan{
		random:        random,
		servers:       pick(random, 1, 3, 3, 3),
		timeout:       pick(random, 2*time.Second, 6*time.Second),
		clientLatency: pick(random, 100*time.Microsecond, time.Millisecond, 8*time.Millisecond),
		peerLatency:   pick(random, 100*time.Microsecond, time.Millisecond, 8*time.Millisecond),
		clientCount:   1 + random.IntN(5),
		fewestCallers: 1,
		callers:       pick(random, 1, 1, 2, 3, 8),
		turns:         1 + random.IntN(4),
		others:        pick(random, 0, 0, 0, 2, 6),
		tuning:        newTuning(random),
		budget:        pick[realsession.Budget](random, ampleBudget, ampleBudget, ampleBudget, 400, 1000),
		maxRequest:    pick(random, 1<<20, 1<<20, 600),
		faultCount:    pick(random, 0, 1, 2, 3, 5, 10),
	}
	p.tick = p.timeout / pick[time.Duration](random, 2, 4, 8)
	p.reapInterval = pick(random, p.timeout/40, p.timeout, time.Minute)
	p.rest = pick(random, p.roundTrip(), 10*p.roundTrip(), p.timeout/8)
	for range pick(random, 1, 1, 1, 2) {
		p.recipes = append(p.recipes, recipe(random.IntN(int(recipes))))
	}
	for range 1 + random.IntN(4) {
		p.faults = append(p.faults, pick(random, faults...))
	}
	switch {
	case p.oneIn(128):
		p.planCrowd()
	case p.oneIn(16):
		p.keepBreaking()
	case p.oneIn(32):
		// A watch on a rival lasts for only a few round trips, so chance alone would hardly ever take its event.
		p.recipes = []recipe{lockAndSemaphore}
		p.faults = []*fault{&rightsWithdrawn, &nodeUnreadable, &nodeUnreadable}
		p.faultCount = 10
	}
	return p
}

// planCrowd has few clients with many callers each.
func (p *plan) planCrowd() {
	p.clientCount = 1 + p.random.IntN(2)
	p.callers = 50
	p.turns = 1
	switch p.random.IntN(8) {
	case 0, 1:
		p.fewestCallers = p.callers
		p.cancelAllAt = p.rest + 4*p.roundTrip()
	case 2:
		// This has the most watches to set again on each connection. On a fast link, a line that
		// stands still would take long to simulate.
		p.clientLatency = 8 * time.Millisecond
		p.fewestCallers = p.callers
		p.recipes = []recipe{semaphore}
		p.budget = ampleBudget
		p.keepBreaking()
	case 3, 4:
		p.keepBreaking()
	}
}

// keepBreaking has a fifth of all requests break their connections, in place of any other fault.
func (p *plan) keepBreaking() {
	p.breakOneIn = 5
	p.faultCount = 0
}

// newTuning has everything on in half of the schedules. In the others one optimisation is off, or any number.
func newTuning(random *rand.Rand) machine.Tuning {
	tuning := machine.DefaultTuning()
	if random.IntN(2) == 0 {
		tuning.ListAhead = 1 + random.IntN(2)
		tuning.HeadOfLine = int64(random.IntN(4))
		tuning.DirectoryWatchers = 1 + random.IntN(2)
	}
	switch random.IntN(4) {
	case 0:
		tuning.Off[random.IntN(len(tuning.Off))] = true
	case 1:
		for o := range tuning.Off {
			tuning.Off[o] = random.IntN(2) == 0
		}
	}
	return tuning
}

// roundTrip is the longest that a write takes when nothing is in its way.
func (p *plan) roundTrip() time.Duration {
	if p.servers == 1 {
		return 2 * p.clientLatency
	}
	return 2*p.clientLatency + 4*p.peerLatency
}

func (p *plan) String() string {
	var off []machine.Optimisation
	for o := range machine.Optimisations {
		if p.tuning.Off[o] {
			off = append(off, o)
		}
	}
	return fmt.Sprintf("%d servers with a tick of %v, %d clients with T = %v, a round trip of up to %v\n"+
		"recipes %v, a budget of %d bytes, optimisations off %v",
		p.servers, p.tick, p.clientCount, p.timeout, p.roundTrip(), p.recipes, p.budget, off)
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// oneIn reports true once in n calls, on average.
func (p *plan) oneIn(n int) bool { return p.random.IntN(n) == 0 }

// upTo returns a time from 0 to d.
func (p *plan) upTo(d time.Duration) time.Duration {
	return time.Duration(p.random.Int64N(int64(d) + 1))
}

// about returns a time from half of d to d.
func (p *plan) about(d time.Duration) time.Duration { return d - p.upTo(d/2) }
