package main

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A result is the outcome of one schedule.
type result struct {
	violation error
	digest    uint64
	tallies
}

// tallies show how much has happened, and so that the judges have had something to judge.
type tallies struct {
	simulated time.Duration
	// counts has grants, faults, requests by their purpose and so on.
	counts map[string]int
}

func (t *tallies) add(other tallies) {
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.simulated += other.simulated
	for what, n := range other.counts {
		t.counts[what] += n
	}
}

// totals are the outcome of a batch of schedules that have passed.
type totals struct {
	digests []uint64
	tallies
}

type failure struct {
	schedule  int
	violation error
}

func (f *failure) report(seed uint64) error {
	return fmt.Errorf("schedule %d failed: %w\nTo see its timeline, run:\nmake sim SEED=%d REPLAY=%d", f.schedule, f.violation, seed, f.schedule)
}

// runAll runs schedules 1 to n on all cores. If any fail, it returns the first of them.
func runAll(n int, planOf func(schedule int) *plan) (*totals, *failure) {
	all := &totals{digests: make([]uint64, n)}
	var (
		workers sync.WaitGroup
		begun   atomic.Int64
		mu      sync.Mutex
		first   *failure
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			// Schedules begin in order and those begun are finished, so the first failure is never missed.
			for schedule := int(begun.Add(1)); schedule <= n; schedule = int(begun.Add(1)) {
				r := newWorld(planOf(schedule), nil).run()
				mu.Lock()
				all.digests[schedule-1] = r.digest
				all.add(r.tallies)
				if r.violation != nil && (first == nil || schedule < first.schedule) {
					first = &failure{schedule, r.violation}
					begun.Store(int64(n))
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	return all, first
}

func (t *totals) print(out io.Writer) {
	for _, what := range slices.Sorted(maps.Keys(t.counts)) {
		fmt.Fprintf(out, "%12d  %s\n", t.counts[what], what)
	}
	fmt.Fprintf(out, "%d schedules passed, in %v of simulated time\n", len(t.digests), t.simulated.Round(time.Second))
	digests, _ := binary.Append(nil, binary.BigEndian, t.digests)
	fmt.Fprintf(out, "digest %x\n", sha256.Sum256(digests))
}
