package whole

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/test/internal/dice"
	"github.com/docent-go/docent/test/internal/workload"
)

const (
	// faultyFor is how long the tracks of a round go on starting faults.
	faultyFor = 15 * timeout
	// lastLosses is how long clients then go on losing messages, with no other fault.
	lastLosses = 2 * timeout
)

// A fault breaks something and mends it before it returns. Those of the ensemble get no site.
// It fails with [workload.ErrMissed] if it found nothing to act on.
type fault struct {
	name   string
	inject func(ctx context.Context, r *round, s *site, d dice.Dice) error
}

// A track plays random faults of one deck, one after another. Faults that are mended by the
// same call, such as Heal, must share a track. Those of different tracks overlap.
type track struct {
	deck []fault
	site *site
	gap  time.Duration // the longest between two faults
}

// injectFaults plays the round's schedule, and returns once the ensemble is whole again.
func (r *round) injectFaults(d dice.Dice) {
	tracks := []track{{deck: partitions, gap: 3 * timeout}, {deck: restarts, gap: 8 * timeout}}
	var losing []track
	for _, s := range r.sites {
		tracks = append(tracks,
			track{deck: outages, site: s, gap: 5 * timeout},
			track{deck: losses, site: s, gap: timeout},
			track{deck: []fault{expiry}, site: s, gap: 20 * timeout})
		losing = append(losing, track{deck: losses, site: s, gap: tick})
	}
	if r.locks != nil {
		tracks = append(tracks, track{deck: []fault{deletion}, gap: timeout / 2})
	}
	r.play(tracks, faultyFor, d)
	_, err := r.ensemble.Followers(testkit.Context(r.t))
	assert.NoError(r.t, err)
	// An expiry would sweep away a node that was left behind, so end with the faults
	// that are likeliest to leave one and that seldom cost a session.
	r.play(losing, lastLosses, d)
}

// play runs tracks side by side for about that long. A fault that has begun runs its course.
func (r *round) play(tracks []track, length time.Duration, d dice.Dice) {
	starting, cancel := context.WithTimeout(r.t.Context(), length)
	defer cancel()
	var playing sync.WaitGroup
	for _, track := range tracks {
		d := d.Fork()
		playing.Go(func() {
			for testkit.Rest(starting, d.UpTo(track.gap)) {
				r.try(dice.Pick(d, track.deck), track.site, d.Fork())
			}
		})
	}
	playing.Wait()
}

// try injects a fault, and records it if it acted.
func (r *round) try(f fault, s *site, d dice.Dice) {
	ctx, cancel := context.WithTimeout(r.t.Context(), testkit.Patience)
	defer cancel()
	from := r.history.Now()
	err := f.inject(ctx, r, s, d)
	if errors.Is(err, workload.ErrMissed) {
		return
	}
	assert.NoError(r.t, err, f.name)
	target := ""
	if s != nil {
		target = s.name
	}
	r.history.Fault(f.name, target, from)
}
