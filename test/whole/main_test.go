package whole

import (
	"flag"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/docent-go/docent/test/internal/workload"
)

var (
	seedFlag   = flag.Uint64("seed", 1, "seed of each test's first round; each further round adds one")
	roundsFlag = flag.Uint64("rounds", 1, "how many rounds each test plays")
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// eachSeed calls play in a bubble of its own for each round, and stops at the first failure.
func eachSeed(t *testing.T, play func(t *testing.T, seed uint64)) {
	for round := range *roundsFlag {
		seed := *seedFlag + round
		// The seed is in the name so that even a panic shows it.
		passed := t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { play(t, seed) })
		})
		if !passed {
			t.Logf("the seed does not fix how goroutines interleave, so repeat it:\n"+
				"go test ./test/whole -run '%s/' -seed=%d -count=100 -failfast", t.Name(), seed)
			return
		}
	}
}

// TestRecipes gives each workload an ensemble of its own, so that every lost message is one
// of its own. Then it runs them all on the same clients, as an application would.
func TestRecipes(t *testing.T) {
	names := append(slices.Sorted(maps.Keys(workload.All)), locksName)
	casts := map[string][]string{"together": names}
	for _, name := range names {
		casts[name] = []string{name}
	}
	injected := newTally()
	t.Cleanup(func() { t.Log(injected) })
	for name, cast := range casts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// One seed gives each test other faults.
			salt := uint64(crc32.ChecksumIEEE([]byte(name))) << 32
			eachSeed(t, func(t *testing.T, seed uint64) { playRound(t, seed^salt, cast, injected) })
		})
	}
}
