//go:build linux || darwin

package suspend

import (
	"time"

	"golang.org/x/sys/unix"
)

// bootClock runs through a suspend.
func bootClock() time.Duration { return read(bootClockID) }

// awakeClock runs at the same rate, and stands still during a suspend.
func awakeClock() time.Duration { return read(awakeClockID) }

func read(clock int32) time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(clock, &now) // It fails only for a clock that the system lacks.
	return time.Duration(now.Nano())
}
