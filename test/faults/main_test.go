package faults

import (
	"cmp"
	"context"
	"flag"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/internal/testkit"
)

var (
	seedFlag = flag.Uint64("seed", 0, "seed of the first round (default 1, or at random for a soak)")
	soakFlag = flag.Duration("soak", 0, "how long TestSoak goes on starting rounds")
	keepFlag = flag.Bool("keep", false, "keep the histories of tests that pass too")
)

func TestMain(m *testing.M) {
	if servers := os.Getenv(holderEnv); servers != "" {
		holderMain(servers, os.Args[1], os.Args[2])
		return
	}
	testkit.Main(m)
}

func TestPromisesHoldUnderFaults(t *testing.T) {
	t.Parallel()
	sum := newTotals()
	playRound(t, startEnsemble(t, syncLimit), cmp.Or(*seedFlag, 1), brief, sum)
	t.Log(sum)
}

func TestSoak(t *testing.T) {
	if *soakFlag <= 0 {
		t.Skip("runs only with -soak=DURATION")
	}
	ensemble, sum := startEnsemble(t, syncLimit), newTotals()
	defer func() { t.Log(sum) }()
	// The ensemble makes goroutines for each restart, and each connection between members.
	const link = "github.com/docent-go/docent/zktest.(*link)."
	known := []goleak.Option{
		goleak.IgnoreCurrent(), goleak.IgnoreAnyFunction("os/exec.(*Cmd).Wait"),
		goleak.IgnoreAnyFunction(link + "run"), goleak.IgnoreAnyFunction(link + "receive"), goleak.IgnoreAnyFunction(link + "deliver"),
	}
	for seed := cmp.Or(*seedFlag, rand.Uint64N(1e9)+1); time.Since(sum.start) < *soakFlag && !t.Failed(); seed++ {
		t.Run("round", func(t *testing.T) { playRound(t, ensemble, seed, sustained, sum) })
		assert.NoError(t, goleak.Find(known...), "after seed %d", seed)
		t.Log(sum.progress())
	}
}

// rest waits for d, or until ctx ends, and reports whether ctx is still live.
func rest(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// eventually polls until condition holds, and reports false if ctx ends first.
func eventually(ctx context.Context, condition func() bool) bool {
	for !condition() {
		if !rest(ctx, 10*time.Millisecond) {
			return false
		}
	}
	return true
}

// must returns a function that fails the test with a call's error, or passes on its result.
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}

// dice are one goroutine's random choices.
type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0))} }

// fork returns dice whose use leaves d's later choices as they are.
func (d dice) fork() dice { return newDice(d.Uint64()) }

func (d dice) percent(p int) bool { return d.IntN(100) < p }

func (d dice) upTo(limit time.Duration) time.Duration {
	return time.Duration(d.Int64N(int64(limit) + 1))
}

func pick[T any](d dice, from []T) T { return from[d.IntN(len(from))] }

func shuffled[T any](d dice, from []T) (deck []T) {
	for _, i := range d.Perm(len(from)) {
		deck = append(deck, from[i])
	}
	return deck
}
