//go:build !linux

package zktest

import (
	"context"
	"math"
	"time"
)

// An alarm is a timer that can be closed.
type alarm struct {
	timer  *time.Timer
	closed <-chan struct{}
	close  context.CancelFunc
}

func newAlarm() (*alarm, error) {
	ctx, cancel := context.WithCancel(context.Background())
	return &alarm{time.NewTimer(math.MaxInt64), ctx.Done(), cancel}, nil
}

// set replaces the time at which the alarm rings.
func (a *alarm) set(after time.Duration) { a.timer.Reset(after) }

// wait reports true when the alarm rings and false once it is closed.
func (a *alarm) wait() bool {
	select {
	case <-a.timer.C:
		return true
	case <-a.closed:
		return false
	}
}
