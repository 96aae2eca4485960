//go:build unix

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/go-zookeeper/zk"
	"github.com/spf13/cobra"

	"github.com/docent-go/docent/cmd/docent/internal/job"
	"github.com/docent-go/docent/cmd/docent/internal/store"
	"github.com/docent-go/docent/lease"
)

// Docent's own exit statuses follow sysexits.h, and the shell from 126 on.
const (
	exitDeclined    = 1
	exitUsage       = 64
	exitUnavailable = 69
	exitFailure     = 70
	exitBusy        = 75
	exitLost        = 76
	exitDenied      = 77
	exitCannotRun   = 126
	exitNotFound    = 127
	exitSignal      = 128
)

// An exitError decides the exit status.
type exitError struct {
	status int
	cause  error // nil if there is nothing to say
	// interrupted is set if SIGINT was the end, and unshared if only the job got it.
	interrupted, unshared bool
}

func (e *exitError) Error() string { return fmt.Sprintf("exit status %d: %v", e.status, e.cause) }

func usage(err error) error {
	if err == nil {
		return nil
	}
	return &exitError{status: exitUsage, cause: err}
}

// exitWith returns the exit that mirrors a job's.
func exitWith(r job.Result) error {
	if !r.Status.Signaled() {
		return &exitError{status: r.Status.ExitStatus()}
	}
	sig := r.Status.Signal()
	return &exitError{status: exitSignal + int(sig), interrupted: sig == syscall.SIGINT, unshared: r.Keyboard && !r.Quit}
}

// action makes a RunE whose errors all carry a status. Any other error is cobra's, about usage.
func action(run func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := run(cmd, args); err != nil {
			return classify(err)
		}
		return nil
	}
}

func classify(err error) *exitError {
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit
	}
	if e, ok := errors.AsType[*job.SignalError](err); ok {
		return &exitError{status: exitSignal + int(e.Signal), interrupted: e.Signal == syscall.SIGINT}
	}
	_, unstarted := errors.AsType[*job.StartError](err)
	status := exitFailure
	switch {
	case unstarted && errors.Is(err, fs.ErrNotExist):
		status = exitNotFound
	case unstarted:
		status = exitCannotRun
	case errors.Is(err, lease.ErrLost):
		status = exitLost
	case store.Denied(err):
		status, err = exitDenied, explainDenial(err)
	case errors.Is(err, lease.ErrUnavailable):
		status = exitUnavailable
	}
	return &exitError{status: status, cause: err}
}

func explainDenial(err error) error {
	if errors.Is(err, zk.ErrInvalidACL) {
		return fmt.Errorf("%w: check --acl; a private node needs a server that knows who you are", err)
	}
	return err
}

// inFlags rewords the library's errors for those who use the command.
var inFlags = strings.NewReplacer(
	"lease: store unavailable: Redis ", "Redis ", // It has answered, and the rest says why it grants nothing.
	"docent: ", "", "zk: ", "", "lease: lost", "lock lost", "lease: store unavailable", "server unreachable",
	"lease: ", "", "context deadline exceeded", "timed out", "\n", "; ",
	"the WithKazoo option on every Go client", "--kazoo for every user", "the election's WithSelectorLayout option", "--selector",
	"the WithACL option", "--acl",
)

// conclude says what went wrong, and returns the exit status.
func conclude(cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	exit, ok := errors.AsType[*exitError](err)
	if !ok {
		// Cobra spreads its suggestions over several lines.
		exit = &exitError{status: exitUsage, cause: errors.New(strings.Join(strings.Fields(err.Error()), " "))}
	}
	if exit.cause != nil {
		say("%s", inFlags.Replace(exit.cause.Error()))
		if exit.status == exitUsage {
			say("see '%s --help'", cmd.CommandPath())
		}
	}
	if exit.interrupted {
		job.Interrupt(exit.unshared)
	}
	return exit.status
}
