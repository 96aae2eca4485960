package zktest

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// An alarm is a timerfd. On Linux, Go's own timers round an idle program's waits
// up to whole milliseconds, which would double a delay of one. A timerfd is as
// exact as nanosleep, blocks no thread and can be brought forward.
type alarm struct {
	file *os.File
	raw  syscall.RawConn
}

func newAlarm() (*alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "timerfd")
	raw, err := file.SyscallConn()
	return &alarm{file, raw}, err
}

// set replaces the time at which the alarm rings. It does nothing after close.
func (a *alarm) set(after time.Duration) {
	spec := unix.ItimerSpec{Value: unix.NsecToTimespec(max(after.Nanoseconds(), 1))} // zero would disarm
	_ = a.raw.Control(func(fd uintptr) { _ = unix.TimerfdSettime(int(fd), 0, &spec, nil) })
}

// wait reports true when the alarm rings and false once it is closed.
func (a *alarm) wait() bool {
	var rings [8]byte
	_, err := a.file.Read(rings[:])
	return err == nil
}

func (a *alarm) close() { _ = a.file.Close() }
