package workload

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/semaphore"
	"github.com/docent-go/docent/recipes/shared"
	"github.com/docent-go/docent/test/internal/dice"
	"github.com/docent-go/docent/test/internal/history"
)

const (
	// A shared limit moves between these. No claim is as large as the high one, since a lease
	// under a shared limit never has a token.
	lowLimit, highLimit = 2, 5
)

// A sharedLimit is one count that limits several semaphores, and each client's copy of it.
type sharedLimit struct {
	source *shared.Count // the observer's
	copies map[*framework.Client]*shared.Count
	lines  []*history.Line
}

func startSharedLimit(t *testing.T, s Stage) *sharedLimit {
	start := func(c *framework.Client) *shared.Count {
		count := testkit.Must(shared.StartCount(t.Context(), c, s.Root+"/limit", highLimit))(t)
		t.Cleanup(func() { _ = count.Close() })
		return count
	}
	l := &sharedLimit{source: start(s.Observer), copies: map[*framework.Client]*shared.Count{}}
	for _, c := range s.Clients {
		l.copies[c] = start(c)
	}
	return l
}

// recipe returns the semaphore that obeys the limit.
func (l *sharedLimit) recipe() *recipe {
	return &recipe{
		name: "shared-semaphore", capacity: highLimit, subdirectory: "/leases",
		choose: func(d dice.Dice) (string, int) { return "shared semaphore", dice.Pick(d, []int{1, 1, 2, lowLimit + 1}) },
		open: func(c *framework.Client, path, id string, weight int) lease.Locker {
			return semaphore.NewShared(c, path, l.copies[c], semaphore.WithData([]byte(id))).Locker(weight)
		},
	}
}

// move lowers and raises the limit while faulty lasts. It leaves the limit high, so that every
// waiter can be served.
func (l *sharedLimit) move(faulty, patient context.Context, t *testing.T, d dice.Dice) {
	set := func(limit int32) bool { return assert.NoError(t, l.source.Set(patient, limit)) }
	for testkit.Rest(faulty, d.UpTo(Timeout)) && set(lowLimit) {
		var restores []func()
		for _, line := range l.lines {
			restores = append(restores, line.Lower(lowLimit))
		}
		testkit.Rest(faulty, d.UpTo(2*Timeout))
		for _, restore := range restores {
			restore()
		}
		set(highLimit)
	}
}
