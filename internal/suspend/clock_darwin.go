package suspend

import "golang.org/x/sys/unix"

const (
	bootClockID  = unix.CLOCK_MONOTONIC_RAW
	awakeClockID = unix.CLOCK_UPTIME_RAW
)
