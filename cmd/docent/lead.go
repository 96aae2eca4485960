//go:build unix

package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/docent-go/docent/cmd/docent/internal/store"
	"github.com/docent-go/docent/internal/line"
	"github.com/docent-go/docent/recipes/election"
)

type leadCommand struct {
	*globals
	id              string
	kazoo, selector bool
}

func newLead(g *globals) *cobra.Command {
	o := &leadCommand{globals: g}
	cmd := wrapper(&cobra.Command{
		Use:   "lead [flags] PATH -- COMMAND [ARG...]",
		Short: "Run a command while leader of an election",
		Long: `Stand in the election at PATH, and run COMMAND while leader. If leadership is lost
or revoked, end COMMAND as "docent lock" would, stand again, and start it afresh on
winning. When COMMAND ends by itself, resign and exit with it.

` + statusHelp,
		Example: `  # On every host: one scheduler runs, and another takes over if its host fails
  docent lead /services/scheduler -- ./scheduler --port 8080`,
	}, o.run)
	f := cmd.Flags()
	f.StringVar(&o.id, "id", "", "the `name` that others see as the leader's (default \"host=H pid=N\")")
	f.BoolVar(&o.selector, "selector", false, "share the path with Curator's LeaderSelector, not its LeaderLatch")
	addKazoo(f, &o.kazoo)
	return cmd
}

func (o *leadCommand) run(cmd *cobra.Command, path string, command []string) error {
	ctx := cmd.Context()
	config, path, err := o.check(path, cmd.CommandPath())
	if err != nil {
		return err
	}
	s, err := o.begin(ctx, config, path, command, o.connectTimeout)
	if err != nil {
		return err
	}
	defer s.close()

	e := o.election(s)
	for {
		term, err := s.acquire(ctx, e.Campaign)
		if err != nil {
			return err
		}
		result, err := s.run(term)
		if !result.Cut || result.Quit {
			return cmp.Or(err, s.release(ctx, term, o.connectTimeout), exitWith(result))
		}
		say("%s; standing again", inFlags.Replace(err.Error()))
		unwaited, cancel := context.WithCancel(ctx)
		cancel() // The release is finished in the background, however long an outage lasts.
		_ = term.Release(unwaited)
	}
}

func (o *leadCommand) election(s *session) *election.Election {
	var opts []election.Option
	if o.kazoo {
		opts = append(opts, election.WithKazoo())
	}
	if o.selector {
		opts = append(opts, election.WithSelectorLayout())
	}
	if s.id = o.id; o.id == "" {
		o.id = line.Identity()
	}
	return election.New(s.store.(store.Ensemble).Client, s.path, o.id, opts...)
}
