//go:build unix

package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/docent-go/docent/lease"
)

var (
	errOverdue    = fmt.Errorf("%w: it was not renewed in time", lease.ErrLost)
	errRevoked    = fmt.Errorf("%w: it was revoked", lease.ErrLost)
	errNoTerminal = errors.New("it needs the terminal, and no shell can bring it to the foreground")
	errWatchdog   = errors.New("the watchdog died, so the job was killed")
)

// A Result says how a job ended.
type Result struct {
	// Status is the command's.
	Status syscall.WaitStatus
	// Cut is set if docent ended the job, or never started it.
	Cut bool
	// Quit is set if the job should not be run again, as when docent was asked to end.
	Quit bool
	// Keyboard is set if the job held the terminal, and so got any Ctrl-C in docent's place.
	Keyboard bool
}

// A run is docent's side of one job.
type run struct {
	*Runner
	Result
	timeout     time.Duration
	interactive bool
	group       int   // 0 until the job has started
	suspending  bool  // SIGTSTP was passed on, and the job has yet to stop
	signalled   bool  // it was asked to end since it last stopped
	cause       error // why the watchdog was told to end the job
}

// Run runs the command under l, whose store has the given session timeout or expiry.
// It returns when all of the job's processes have gone. The error matches
// [lease.ErrLost] unless the lease covered the job to its end.
func (r *Runner) Run(l *lease.Lease, timeout time.Duration) (Result, error) {
	r.followJobControl()
	j := &run{Runner: r, timeout: timeout, interactive: interactive()}
	modes, _ := term.GetState(int(r.terminal))
	err := j.supervise(l)
	// A job that was killed had no chance to turn echo back on.
	if modes != nil && j.Keyboard && (j.Status.Signaled() || err != nil) && r.terminal.foreground() == syscall.Getpgrp() {
		_ = term.Restore(int(r.terminal), modes)
	}
	return j.Result, err
}

func (j *run) supervise(l *lease.Lease) error {
	lost, revoked := l.Context().Done(), l.Revoked()
	deadline := l.ValidUntil()
	if deadline.IsZero() {
		j.Cut = true
		return context.Cause(l.Context())
	}
	j.channel.send(message{Kind: start, Value: l.Token(), Deadline: byClock(deadline), Span: j.timeout, Terminal: j.interactive})
	poll := time.NewTicker(j.timeout / 50)
	defer poll.Stop()
	for {
		select {
		case <-poll.C:
			if next := l.ValidUntil(); next.After(deadline) {
				deadline = next
				j.channel.send(message{Kind: extend, Deadline: byClock(deadline)})
			}
		case <-lost:
			// Someone else may hold the lock already, so the job gets little time.
			lost = nil
			j.end(context.Cause(l.Context()), j.timeout/20)
		case <-revoked:
			revoked = nil
			j.end(errRevoked, notice(j.timeout))
		case sig := <-j.signals:
			j.pass(sig.(syscall.Signal))
		case m, open := <-j.channel.in:
			switch {
			case !open:
				j.killUnwatched()
				return errWatchdog
			case m.Kind == started:
				j.group = int(m.Value)
			case m.Kind == suspended:
				j.follow(syscall.Signal(m.Value), m.Terminal)
			case m.Kind == failed:
				return &StartError{j.name, syscall.Errno(m.Value)}
			default:
				return j.conclude(m, l)
			}
		}
	}
}

func (j *run) end(cause error, grace time.Duration) {
	j.cause = cause
	j.channel.send(message{Kind: stop, Span: grace})
}

func (j *run) conclude(m message, l *lease.Lease) error {
	j.Status, j.Keyboard = syscall.WaitStatus(m.Value), m.Terminal
	if m.Stragglers {
		j.say("ended the processes that %s left running", j.name)
	}
	switch j.Cut = m.Overdue || j.cause != nil; {
	case m.Overdue:
		return errOverdue
	case j.cause != nil:
		return j.cause
	}
	return context.Cause(l.Context())
}

// pass forwards a signal to the job.
func (j *run) pass(sig syscall.Signal) {
	switch sig {
	case syscall.SIGCONT:
		j.resume(j.interactive)
		return
	case syscall.SIGTSTP:
		j.suspending = true
	}
	j.Quit, j.signalled = j.Quit || quits(sig), j.signalled || quits(sig)
	j.channel.send(message{Kind: forward, Value: int64(sig)})
}

// follow does for a job that has stopped what would have happened had it been in
// docent's own process group.
func (j *run) follow(sig syscall.Signal, hadTerminal bool) {
	for len(j.signals) > 0 { // They would wait for as long as we are stopped.
		j.pass((<-j.signals).(syscall.Signal))
	}
	asked, signalled := j.suspending, j.signalled
	j.suspending, j.signalled = false, false
	switch {
	case signalled && sig != syscall.SIGTSTP && !asked:
		// A shell's kill sends TERM and CONT. If CONT got there first, the job has stopped again with TERM pending.
		j.resume(hadTerminal)
	case (sig == syscall.SIGTTIN || sig == syscall.SIGTTOU) && j.terminal >= 0:
		if group := j.terminal.foreground(); group == j.group || group == syscall.Getpgrp() || group < 0 {
			j.resume(true)
		} else if !stopGroup(sig) { // It must not wait for good, with the lock.
			j.Quit = true
			j.end(errNoTerminal, notice(j.timeout))
		}
	case !hadTerminal && !asked: // Whoever stopped it will continue it.
	case !resumable():
		j.resume(hadTerminal)
	default:
		j.say("suspended: the lock is not being renewed, and the job may be ended after %v", notice(j.timeout))
		target := os.Getpid()
		if hadTerminal {
			target = 0 // The rest of our group missed the Ctrl-Z.
		}
		_ = syscall.Kill(target, syscall.SIGSTOP)
	}
}

// resume continues the job. It goes through the watchdog, which knows whether it is too late.
func (j *run) resume(withTerminal bool) {
	if withTerminal && j.group != 0 && j.terminal.foreground() == syscall.Getpgrp() {
		j.terminal.give(j.group)
	}
	j.channel.send(message{Kind: resume})
}

// killUnwatched ends a job whose watchdog has died. On Linux its processes are now ours.
// Elsewhere their new parent may never reap them, so the wait for them to go is bounded.
func (j *run) killUnwatched() {
	<-j.exited
	job := tree{group: j.group, everything: true, dissolved: j.group == 0, spared: syscall.Getpgrp()}
	for limit := clock() + notice(j.timeout); clock() < limit; time.Sleep(recheck) {
		job.signal(syscall.SIGKILL)
		for pid := 1; pid > 0; {
			pid, _ = syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		}
		if job.gone(len(job.strays()) == 0) {
			break
		}
	}
	if j.group != 0 {
		j.Keyboard = j.terminal.reclaim(j.group, syscall.Getpgrp())
	}
}
