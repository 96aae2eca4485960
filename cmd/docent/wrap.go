//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/docent-go/docent/cmd/docent/internal/job"
	"github.com/docent-go/docent/cmd/docent/internal/store"
	"github.com/docent-go/docent/lease"
)

const statusHelp = `Exit status is the command's own, or 128 plus the signal that ended it, or:
  64  wrong usage          75  someone else holds it   126  cannot execute the command
  69  server unreachable   76  lock lost or revoked    127  command not found
  70  any other failure    77  not permitted`

// wrapper completes a subcommand of the form "[flags] PATH [flags] -- COMMAND...".
// Nothing from the command's name onwards is taken for a flag, even without the dashes.
func wrapper(cmd *cobra.Command, run func(cmd *cobra.Command, path string, command []string) error) *cobra.Command {
	cmd.DisableFlagsInUseLine = true
	cmd.Flags().SetInterspersed(false)
	cmd.ValidArgsFunction = func(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return nil, cobra.ShellCompDirectiveDefault
	}
	cmd.RunE = action(func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || cmd.ArgsLenAtDash() == 0 {
			return usage(errors.New("PATH is missing: the form is " + cmd.UseLine()))
		}
		if err := cmd.Flags().Parse(args[1:]); err != nil {
			return usage(err)
		}
		if help, _ := cmd.Flags().GetBool("help"); help {
			return cmd.Help()
		}
		if cmd.Flags().NArg() == 0 {
			return usage(errors.New("COMMAND is missing: the form is " + cmd.UseLine()))
		}
		return run(cmd, args[0], cmd.Flags().Args())
	})
	return cmd
}

func addKazoo(f *pflag.FlagSet, kazoo *bool) {
	f.BoolVar(kazoo, "kazoo", false, "share the path with Python's kazoo")
}

// A session is a command that is ready to run, and the store that it waits for.
type session struct {
	runner *job.Runner
	store  store.Store
	path   string
	id     string // what this process calls itself, if not its host and pid
}

// begin starts the watchdog, and connects within limit while that gets ready.
func (g *globals) begin(ctx context.Context, config *store.Config, path string, command []string, limit time.Duration) (*session, error) {
	s, opened := &session{path: path}, make(chan error)
	opening, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		var err error
		s.store, err = g.open(opening, config, limit)
		opened <- err
	}()
	var err error
	if s.runner, err = job.NewRunner(command, path, say); err != nil {
		if stop(); <-opened == nil {
			s.store.Close()
		}
		return nil, err
	}
	err = s.wait(ctx, func(context.Context) string { return "connecting to " + string(config.Kind) }, func(ctx context.Context) error {
		defer context.AfterFunc(ctx, stop)()
		return <-opened
	})
	if err != nil {
		s.close()
		return nil, err
	}
	g.noteTimeout(s.store)
	return s, nil
}

// close gives up whatever is still held, which is safe only once the watchdog has gone.
func (s *session) close() {
	s.runner.Close()
	if s.store != nil {
		s.store.Close()
	}
}

// wait calls fn until a signal arrives, and shows on a terminal what it is waiting for.
func (s *session) wait(ctx context.Context, describe func(context.Context) string, fn func(context.Context) error) error {
	defer showProgress(ctx, describe)()
	return s.runner.Wait(ctx, fn)
}

// acquire waits in line.
func (s *session) acquire(ctx context.Context, lock func(context.Context) (*lease.Lease, error)) (l *lease.Lease, err error) {
	err = s.wait(ctx, s.place, func(ctx context.Context) (err error) {
		l, err = lock(ctx)
		return err
	})
	return l, err
}

// run runs the job under l.
func (s *session) run(l *lease.Lease) (job.Result, error) {
	result, err := s.runner.Run(l, s.store.Timeout())
	switch {
	case result.Cut:
		err = fmt.Errorf("stopped the job: %w", err)
	case errors.Is(err, lease.ErrLost):
		err = unsure(err)
	}
	return result, err
}

// release frees the lock, and returns an error if that shows it to have been lost. On
// ZooKeeper it waits out an outage for up to limit, since a release that is not finished
// when docent exits keeps others waiting until the session expires.
func (s *session) release(ctx context.Context, l *lease.Lease, limit time.Duration) (lost error) {
	ctx, cancel := context.WithTimeout(ctx, min(limit, time.Until(l.ValidUntil())))
	defer cancel()
	_ = s.wait(ctx, func(context.Context) string { return "releasing " + s.path }, func(ctx context.Context) error {
		if err := l.Release(ctx); errors.Is(err, lease.ErrLost) {
			lost = unsure(err)
		} else if e, ok := s.store.(store.Ensemble); ok {
			return e.Client.Await(ctx)
		}
		return nil
	})
	return lost
}

func unsure(lost error) error { return fmt.Errorf("the job may have ended without its lock: %w", lost) }
