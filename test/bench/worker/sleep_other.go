//go:build !linux

package worker

import "time"

type sleeper struct{}

func (*sleeper) sleep(d time.Duration) error {
	time.Sleep(d)
	return nil
}
