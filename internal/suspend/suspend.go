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

	taken time.Time
	wall  time.Duration // the wall clock's reading at that time
}

// The two clocks cannot be read at one instant. Now and Since read them in opposite orders,
// so that a delay between the readings is never taken for a suspend.

// Now returns a mark of the present.
func Now() Mark {
	now := time.Now()
	awake := awakeClock()
	return Mark{suspended: bootClock() + simulatedSuspend() - awake, taken: now, wall: wallClock(now)}
}

// Since reports whether the machine has been suspended since m was taken.
func Since(m Mark) bool {
	// The wall clock runs through a suspend too, and takes no system call to read. It can
	// also be set, so it serves only to rule a suspend out.
	now := time.Now()
	if (wallClock(now) - m.wall - now.Sub(m.taken)).Abs() <= tolerance {
		return false
	}
	boot := bootClock() + simulatedSuspend()
	return boot-awakeClock() > m.suspended+tolerance
}

func wallClock(now time.Time) time.Duration {
	return time.Duration(now.UnixNano()) + simulatedSuspend()
}

var simulated atomic.Int64

func simulatedSuspend() time.Duration { return time.Duration(simulated.Load()) }

// Simulate is for tests. It makes the whole process believe that the machine has just
// resumed from a suspend of length d.
func Simulate(d time.Duration) { simulated.Add(int64(d)) }
