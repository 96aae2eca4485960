package whole

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/docent-go/docent/test/internal/history"
)

// A tally counts the faults of many rounds by kind.
type tally struct {
	mu     sync.Mutex
	faults map[string]int
}

func newTally() *tally { return &tally{faults: map[string]int{}} }

func (t *tally) add(faults []history.Fault) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, f := range faults {
		t.faults[f.Kind]++
	}
}

func (t *tally) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var rows strings.Builder
	total := 0
	for _, kind := range slices.Sorted(maps.Keys(t.faults)) {
		fmt.Fprintf(&rows, "\n%-48s%10d", kind, t.faults[kind])
		total += t.faults[kind]
	}
	return fmt.Sprintf("%d faults:%s", total, &rows)
}
