// Package suspend tells whether the machine has been suspended. Go's timers stand still
// during a suspend, while the servers go on counting down every lease.
//
// Linux and macOS have a clock that runs on through a suspend. On other systems no
// suspend is ever reported.
package suspend

import (
	"sync/atomic"
	"time"
)

// PollInterval is how often a holder of leases should look for a suspend. Nothing wakes a
// process when the machine resumes.
const PollInterval = 100 * time.Millisecond

// tolerance covers the resolution of the two clocks.
const tolerance = time.Millisecond

// A Mark is a moment after which suspends can be detected.
type Mark struct {
	// suspended is an upper bound on the time that the machine had spent suspended.
	suspended time.Duration
}

// The two clocks cannot be read at one instant. Now and Since read them in opposite orders,
// so that a delay between the readings is never taken for a suspend.

// Now returns a mark of the present.
func Now() Mark {
	awake := awakeClock()
	return Mark{bootClock() + time.Duration(simulated.Load()) - awake}
}

// Since reports whether the machine has been suspended since m was taken.
func Since(m Mark) bool {
	boot := bootClock() + time.Duration(simulated.Load())
	return boot-awakeClock() > m.suspended+tolerance
}

var simulated atomic.Int64

// Simulate is for tests. It makes the whole process believe that the machine has just
// resumed from a suspend of length d.
func Simulate(d time.Duration) { simulated.Add(int64(d)) }
