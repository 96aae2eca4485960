//go:build unix

package job

import (
	"os"
	"strconv"
	"syscall"
)

// watchdogName leaves out "docent", so that what stops or kills docent by name misses the watchdog.
const watchdogName = "lock-watchdog"

// In a process that was launched as a watchdog, init does that work and exits. In one that
// is going to need a watchdog, it launches it.
//
// Most of the time until main goes on initializing gRPC and protobuf. The watchdog skips
// that, and gets ready while docent sits through it. This package comes before those as long
// as it imports little: os/exec, for one, would put it after them. GODEBUG=inittrace=1 shows the order.
func init() {
	switch args := os.Args; {
	case len(args) == 3 && args[0] == watchdogName:
		fd, _ := strconv.Atoi(args[1])
		owner, _ := strconv.Atoi(args[2])
		serve(fd, owner)
		os.Exit(0)
	case len(args) > 1 && (args[1] == "lock" || args[1] == "lead"):
		early = make(chan launched, 1)
		go func() { early <- launch() }()
	}
}

// early has the watchdog that init launched, until a Runner takes it. One that nobody
// takes exits with docent.
var early chan launched

type launched struct {
	pid int
	fd  int // docent's end of the socket
	err error
}

func launch() launched {
	self, err := executable()
	if err != nil {
		return launched{err: err}
	}
	// The far end keeps its number: 3, say, may be a descriptor meant for the job.
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return launched{err: err}
	}
	defer syscall.Close(ends[1])
	syscall.CloseOnExec(ends[0])
	args := []string{watchdogName, strconv.Itoa(ends[1]), strconv.Itoa(syscall.Getpgrp())}
	pid, err := spawn(self, args, os.Environ(), &syscall.SysProcAttr{Setpgid: true})
	if err != nil {
		_ = syscall.Close(ends[0])
	}
	return launched{pid, ends[0], err}
}

// takeWatchdog returns a watchdog that knows nothing of its job yet.
func takeWatchdog() launched {
	if early == nil {
		return launch()
	}
	defer func() { early = nil }()
	return <-early
}
