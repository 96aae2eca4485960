//go:build unix

package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// A Runner runs one command, under one lease after another. From its creation it
// handles the process's signals. It is not safe for concurrent use.
type Runner struct {
	name     string
	watchdog int
	exited   chan struct{} // closed when the watchdog has been reaped
	channel  *channel
	signals  chan os.Signal
	terminal terminal
	say      func(format string, args ...any)
}

// NewRunner finds the command and starts its watchdog, which gets ready while the
// caller connects. path becomes DOCENT_PATH. say tells the user something.
func NewRunner(args []string, path string, say func(format string, args ...any)) (*Runner, error) {
	file, err := find(args[0])
	if err != nil {
		return nil, err
	}
	r := &Runner{name: args[0], exited: make(chan struct{}), signals: make(chan os.Signal, 16), terminal: openTerminal(), say: say}
	adoptOrphans() // in case the watchdog dies
	if err := r.startWatchdog(file, args, path); err != nil {
		return nil, fmt.Errorf("start the watchdog: %w", err)
	}
	catch(r.signals)
	survive(syscall.SIGPIPE) // A message that nobody reads must not keep us from releasing.
	return r, nil
}

func (r *Runner) startWatchdog(file string, args []string, path string) error {
	w := takeWatchdog()
	if w.err != nil {
		return w.err
	}
	r.watchdog, r.channel = w.pid, newChannel(w.fd)
	r.channel.sendBrief(append([]string{path, file}, args...))
	r.channel.listen()
	go func() {
		defer close(r.exited)
		for {
			var status syscall.WaitStatus
			switch _, err := syscall.Wait4(r.watchdog, &status, syscall.WUNTRACED, nil); {
			case errors.Is(err, syscall.EINTR):
			case err == nil && status.Stopped():
				_ = syscall.Kill(r.watchdog, syscall.SIGCONT)
			default:
				return
			}
		}
	}()
	return nil
}

// Close dismisses the watchdog and waits until it, and so any job, has gone.
func (r *Runner) Close() {
	r.channel.close()
	<-r.exited
}

// Wait calls fn, for the time between jobs. A signal ends fn's context, and the error
// is then a [*SignalError] even if fn succeeded.
func (r *Runner) Wait(ctx context.Context, fn func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = fn(ctx)
	}()
	for {
		select {
		case <-done:
			return err
		case sig := <-r.signals:
			switch sig {
			case syscall.SIGCONT, syscall.SIGWINCH:
			case syscall.SIGTSTP:
				if resumable() {
					_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
				}
			default:
				cancel()
				<-done
				return &SignalError{sig.(syscall.Signal)}
			}
		}
	}
}

// followJobControl is put off until there is a job, because Go cannot give SIGTSTP its
// default action back.
func (r *Runner) followJobControl() {
	signal.Notify(r.signals, syscall.SIGTSTP, syscall.SIGCONT, syscall.SIGWINCH)
}
