//go:build unix

package job

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// catch relays to c the signals that ask a process to end or to act. One that was
// ignored from the start, as under nohup, stays ignored, for the job too.
func catch(c chan<- os.Signal) {
	for _, sig := range []os.Signal{
		syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM,
	} {
		if !signal.Ignored(sig) {
			signal.Notify(c, sig)
		}
	}
}

// quits reports whether sig asks for an end. SIGHUP may as well ask for a reload.
func quits(sig syscall.Signal) bool {
	return sig == syscall.SIGINT || sig == syscall.SIGQUIT || sig == syscall.SIGTERM
}

// survive makes signals harmless. Unlike ignoring them, it is not inherited.
func survive(signals ...os.Signal) { signal.Notify(make(chan os.Signal, 1), signals...) }

// stopGroup stops this process's group by SIGTTIN or SIGTTOU, and returns true once it
// has been continued. The kernel drops those signals where no shell could do that.
func stopGroup(sig syscall.Signal) bool {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	_ = syscall.Kill(0, sig)
	for range 100 { // One long timer would run out while we are stopped.
		select {
		case <-continued:
			return true
		case <-time.After(recheck):
		}
	}
	return false
}

// A SignalError means that a signal ended a wait.
type SignalError struct{ Signal syscall.Signal }

func (e *SignalError) Error() string { return e.Signal.String() }

// Interrupt ends this process by SIGINT if a shell on a terminal is waiting for it, and
// otherwise returns. A shell abandons a loop or a script only if Ctrl-C killed the command,
// not if that exited with 130. With group, the rest of this process's group gets the
// signal too, as it would have had the job not held the terminal.
func Interrupt(group bool) {
	session, _ := unix.Getsid(0)
	if session == os.Getpid() || openTerminal().foreground() != syscall.Getpgrp() {
		return
	}
	target := os.Getpid()
	if group {
		target = 0
	}
	signal.Reset(syscall.SIGINT)
	_ = syscall.Kill(target, syscall.SIGINT)
	time.Sleep(100 * time.Millisecond) // Another thread may be the one to receive it.
}
