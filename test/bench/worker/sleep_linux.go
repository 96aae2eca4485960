package worker

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A sleeper parks one goroutine on a kernel timer, as LockSupport.parkNanos does a Java
// thread. time.Sleep would round up to the next millisecond, and nanosleep would keep a
// processor from the other goroutines.
type sleeper struct {
	fd   int
	file *os.File // closed when it is collected
}

func (s *sleeper) sleep(d time.Duration) (err error) {
	if d == 0 {
		return nil
	}
	if s.file == nil {
		if s.fd, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC); err != nil {
			return err
		}
		s.file = os.NewFile(uintptr(s.fd), "timerfd")
	}
	if err := unix.TimerfdSettime(s.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(d.Nanoseconds())}, nil); err != nil {
		return err
	}
	_, err = s.file.Read(make([]byte, 8))
	return err
}
