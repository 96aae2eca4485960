package workload

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/test/internal/dice"
)

// writers returns a run that calls write on every client, again and again.
func writers(s Stage, write func(context.Context, *framework.Client)) func(context.Context) {
	return func(ctx context.Context) {
		var wg sync.WaitGroup
		seeds := dice.New(s.Seed)
		for _, c := range s.Clients {
			d := seeds.Fork()
			wg.Go(func() {
				for testkit.Rest(ctx, d.UpTo(s.Pace.Pause)) {
					write(ctx, c)
				}
			})
		}
		wg.Wait()
	}
}

// inDoubt reports whether a failed write may have been applied. Only the end of its
// context or session excuses the failure.
func inDoubt(ctx context.Context, t *testing.T, err error) bool {
	unknown := errors.Is(err, framework.ErrOutcomeUnknown)
	assert.True(t, ctx.Err() != nil || unknown && errors.Is(err, framework.ErrSessionLost), "a write failed: %v", err)
	return unknown
}

// keepSetting has a writer for each client set growing numbers until ctx ends, and returns the
// last of each. No fault may make a set fail.
func keepSetting(ctx context.Context, t *testing.T, s Stage, set func(ctx context.Context, writer, number int) error) []int {
	last := make([]int, len(s.Clients))
	seeds := dice.New(s.Seed)
	var wg sync.WaitGroup
	for i := range s.Clients {
		d := seeds.Fork()
		wg.Go(func() {
			for testkit.Rest(ctx, d.UpTo(2*s.Pace.Pause)) {
				last[i]++
				patient, cancel := context.WithTimeout(t.Context(), 2*LongTimeout)
				assert.NoError(t, set(patient, i, last[i]))
				cancel()
			}
		})
	}
	wg.Wait()
	return last
}
