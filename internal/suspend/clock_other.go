//go:build !linux && !darwin

package suspend

import "time"

func bootClock() time.Duration  { return 0 }
func awakeClock() time.Duration { return 0 }
