package line

import (
	"sync/atomic"
	"testing"

	"github.com/docent-go/docent/internal/line/machine"
)

var skipInvariants atomic.Bool

func init() {
	afterStep = func(m *machine.Machine) {
		if skipInvariants.Load() {
			return
		}
		if err := m.CheckInvariants(); err != nil {
			panic(err)
		}
	}
}

// SkipInvariants is for a test with a crowd of tickets, since the check visits each of them
// after every step. The test must not be parallel.
func SkipInvariants(t *testing.T) {
	skipInvariants.Store(true)
	t.Cleanup(func() { skipInvariants.Store(false) })
}
