package suspend

import "golang.org/x/sys/unix"

const (
	bootClockID  = unix.CLOCK_BOOTTIME
	awakeClockID = unix.CLOCK_MONOTONIC
)
