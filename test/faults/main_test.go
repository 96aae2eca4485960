package faults

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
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
