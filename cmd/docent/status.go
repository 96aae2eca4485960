//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/docent-go/docent/cmd/docent/internal/survey"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/lease"
)

type statusCommand struct {
	*globals
	json, watch bool
	client      *framework.Client
	path        string
}

func newStatus(g *globals) *cobra.Command {
	o := &statusCommand{globals: g}
	cmd := &cobra.Command{
		Use:   "status [flags] [PATH]",
		Short: "Show who holds and who waits",
		Long: `Find the locks, semaphores and elections at PATH and below it, by default in the
whole tree, and show their holders and then their waiters, in order. Those of Curator,
kazoo and go-zookeeper are shown too.`,
		Example: `  docent status
  docent status --watch /locks
  docent status --json /locks/backup | jq -r '.[].holders[].host'`,
		Args:                  cobra.MaximumNArgs(1),
		ValidArgsFunction:     cobra.NoFileCompletions,
		DisableFlagsInUseLine: true,
		RunE:                  action(o.run),
	}
	cmd.Flags().BoolVar(&o.json, "json", false, "print a JSON array, on one line")
	cmd.Flags().BoolVar(&o.watch, "watch", false, "keep it up to date until interrupted")
	return cmd
}

func (o *statusCommand) run(cmd *cobra.Command, args []string) (err error) {
	o.client, o.path, err = o.connect(cmd, append(args, "/")[0])
	if err != nil {
		return err
	}
	defer o.client.Close()
	if o.watch {
		return o.follow(cmd.Context())
	}
	locks, note, err := o.survey(cmd.Context())
	if err != nil {
		return err
	}
	return o.print(locks, note)
}

// survey returns the locks, and a note if there may be more.
func (o *statusCommand) survey(ctx context.Context) (locks []survey.Lock, note string, err error) {
	var denied []string
	err = o.whileReachable(ctx, o.client, func(ctx context.Context) (err error) {
		locks, denied, err = survey.Under(ctx, o.client, o.path)
		return err
	})
	if len(denied) > 0 {
		note = "not permitted to look in " + denied[0]
	}
	if len(denied) > 1 {
		note += fmt.Sprintf(" and %d more", len(denied)-1)
	}
	return locks, note, err
}

func (o *statusCommand) render(locks []survey.Lock) string {
	switch {
	case o.json:
		return survey.JSON(locks)
	case len(locks) == 0:
		return "No holders or waiters under " + survey.Printable(o.path) + "\n"
	}
	return survey.Table(locks, time.Now())
}

func (o *statusCommand) print(locks []survey.Lock, note string) error {
	_, err := fmt.Print(o.render(locks))
	if note != "" {
		say("%s", note)
	}
	return err
}

// follow surveys again and again, through outages. It polls, since a watch on a whole
// tree would have the server report every write to every node.
func (o *statusCommand) follow(ctx context.Context) error {
	screen := !o.json && term.IsTerminal(syscall.Stdout) && redraws()
	for last := ""; ; {
		began := time.Now()
		locks, note, err := o.survey(ctx)
		pause, outage := max(refresh, 4*time.Since(began)), errors.Is(err, lease.ErrUnavailable)
		if outage {
			pause, note = refresh, "ZooKeeper is out of reach; still trying"
		} else if err != nil {
			return err
		}
		state := survey.JSON(locks) + note
		switch {
		case screen && outage:
			draw(note)
		case screen:
			draw(o.render(locks) + survey.Printable(note))
		case state == last:
		case outage:
			say("%s", note)
		default:
			if err := o.print(locks, note); err != nil {
				return err
			}
		}
		if last = state; !sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

// draw replaces what is on the screen by as much of text as fits.
func draw(text string) {
	width, height := size(syscall.Stdout)
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	if room := max(height-1, 1); len(lines) > room {
		lines = append(lines[:room-1], fmt.Sprintf("and %d more rows", len(lines)-room+1))
	}
	var screen strings.Builder
	for _, line := range lines {
		screen.WriteString(survey.Clip(line, width-1) + "\x1b[K\n")
	}
	fmt.Fprint(os.Stdout, "\x1b[H", screen.String(), "\x1b[J")
}
