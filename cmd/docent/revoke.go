//go:build unix

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/spf13/cobra"

	"github.com/docent-go/docent/cmd/docent/internal/survey"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/line/contender"
)

type revokeCommand struct {
	*globals
	force, yes bool
}

func newRevoke(g *globals) *cobra.Command {
	o := &revokeCommand{globals: g}
	cmd := &cobra.Command{
		Use:   "revoke [flags] PATH",
		Short: "Ask the holder of a lock to let go",
		Long: `Ask all who hold the lock at PATH to let go. "docent lock" and "docent lead" end
their job and then release; other holders are free to ignore the request.

With --force, delete the holders' nodes instead. The next in line then starts at once,
and the holder learns of it after the fact, so for a moment both may be running.`,
		Example: `  docent revoke /locks/backup
  docent revoke --force /locks/backup`,
		Args:                  cobra.ExactArgs(1),
		ValidArgsFunction:     cobra.NoFileCompletions,
		DisableFlagsInUseLine: true,
		RunE:                  action(o.run),
	}
	cmd.Flags().BoolVarP(&o.force, "force", "f", false, "delete the holders' nodes, after confirmation")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "with --force, do not ask")
	return cmd
}

func (o *revokeCommand) run(cmd *cobra.Command, args []string) error {
	c, path, err := o.connect(cmd, args[0])
	if err != nil {
		return err
	}
	defer c.Close()
	var lock *survey.Lock
	err = o.whileReachable(cmd.Context(), c, func(ctx context.Context) (err error) {
		lock, err = survey.At(ctx, c, path)
		return err
	})
	if err != nil {
		return err
	}
	if lock == nil || len(lock.Holders) == 0 {
		fmt.Println("Nobody holds", survey.Printable(path))
		return nil
	}
	if !o.force && lock.Kind == survey.UnknownKind {
		return fmt.Errorf("%s is no lock that docent knows, and asking would overwrite its node's data; --force deletes that node", survey.Printable(path))
	}
	if o.force && !o.yes {
		if err := confirm(*lock); err != nil {
			return err
		}
	}
	// Only those who were seen, and confirmed: the lock may have passed on since.
	return o.whileReachable(cmd.Context(), c, func(ctx context.Context) error {
		for _, holder := range lock.Holders {
			if err := o.revoke(ctx, c, holder); err != nil {
				return err
			}
		}
		return nil
	})
}

func (o *revokeCommand) revoke(ctx context.Context, c *framework.Client, holder survey.Contender) (err error) {
	done := "Asked %v to let go\n"
	if o.force {
		done = "Took the lock from %v\n"
		var deletes []framework.Op
		for _, node := range holder.Nodes {
			deletes = append(deletes, framework.DeleteOp(node))
		}
		_, err = c.Commit(ctx, deletes...)
	} else {
		_, err = c.Set(ctx, holder.Nodes[0], []byte(contender.Revocation), framework.Idempotent())
	}
	switch {
	case errors.Is(err, zk.ErrNoNode):
		done = "%v has let go already\n"
	case err != nil:
		return err
	}
	fmt.Printf(done, holder)
	return nil
}

func confirm(lock survey.Lock) error {
	lock.Waiters = nil
	fmt.Fprint(os.Stderr, survey.Table([]survey.Lock{lock}, time.Now()),
		"The next in line will start before the above has stopped. Take the lock away? [y/N] ")
	answer, err := bufio.NewReader(os.Stdin).ReadString('\n')
	switch answer = strings.ToLower(strings.TrimSpace(answer)); {
	case answer == "y" || answer == "yes":
		return nil
	case answer == "" && err != nil:
		fmt.Fprintln(os.Stderr)
		return usage(errors.New("--force needs an answer on standard input, or --yes"))
	}
	return &exitError{status: exitDeclined, cause: errors.New("nothing was changed")}
}
