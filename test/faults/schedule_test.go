package faults

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/test/internal/dice"
	"github.com/docent-go/docent/test/internal/workload"
)

// A fault breaks something and mends it before it returns. Those of the ensemble get no site.
type fault struct {
	name   string
	inject func(ctx context.Context, r *round, s *site, d dice.Dice) error
}

// injectFaults plays the round's schedule. The ensemble, each site and the paused holder
// have a track each, so their faults overlap. The seed fixes every track's faults,
// lengths and gaps; how the tracks interleave is up to the machine.
func (r *round) injectFaults(d dice.Dice) {
	ctx := r.t.Context()
	busy, done := context.WithCancel(ctx)
	var tracks sync.WaitGroup
	deck := slices.Concat(linkFaults, trapFaults(), outsideFaults)
	hands := deal(dice.Shuffled(d, deck), len(r.sites))
	for i, s := range r.sites {
		d := d.Fork()
		tracks.Go(func() {
			for _, f := range hands[i] {
				testkit.Rest(busy, d.UpTo(2*timeout))
				r.land(f, s, d.Fork())
			}
			for testkit.Rest(busy, d.UpTo(4*timeout)) {
				r.try(ctx, dice.Pick(d, deck), s, d.Fork())
			}
		})
	}
	pauses := d.Fork()
	tracks.Go(func() {
		for more := true; more; more = testkit.Rest(busy, pauses.UpTo(10*timeout)) {
			r.land(pausedHolder, nil, pauses.Fork())
		}
	})
	for _, f := range dice.Shuffled(d, ensembleFaults) {
		r.locks.AwaitWork()
		testkit.Rest(ctx, r.pace.calm)
		r.land(f, nil, d.Fork())
	}
	done()
	tracks.Wait()

	// Whether zk.Lock was holding at a bad moment is chance, so add such moments if need be.
	for limit := testkit.Context(r.t); r.control.overlaps() == 0 && limit.Err() == nil; {
		r.land(expiry, dice.Pick(d, r.sites), d.Fork())
	}
	// An expiry would sweep away a node that was left behind, so end with the faults
	// that are likeliest to leave one and that cost no session.
	for i, hand := range deal(dice.Shuffled(d, slices.Repeat(lineTraps, 2)), len(r.sites)) {
		d := d.Fork()
		tracks.Go(func() {
			for _, f := range hand {
				r.land(f, r.sites[i], d.Fork())
			}
		})
	}
	tracks.Wait()
}

func deal(deck []fault, players int) [][]fault {
	hands := make([][]fault, players)
	for i, f := range deck {
		hands[i%players] = append(hands[i%players], f)
	}
	return hands
}

// land repeats a fault until it has acted. A test that has failed is not held up for it.
func (r *round) land(f fault, s *site, d dice.Dice) {
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	for !r.try(ctx, f, s, d) && !r.t.Failed() {
		if !testkit.Rest(ctx, tick) {
			r.t.Errorf("%s: %v, for %v", f.name, workload.ErrMissed, patience)
		}
	}
}

func (r *round) try(ctx context.Context, f fault, s *site, d dice.Dice) bool {
	from, target := r.history.Now(), ""
	if s != nil {
		target = s.name
	}
	err := f.inject(ctx, r, s, d)
	if errors.Is(err, workload.ErrMissed) {
		return false
	}
	r.history.Fault(f.name, target, from)
	return assert.NoError(r.t, err, f.name)
}
