//go:build unix

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/docent-go/docent/cmd/docent/internal/store"
	"github.com/docent-go/docent/cmd/docent/internal/survey"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/recipes/rwlock"
	"github.com/docent-go/docent/recipes/semaphore"
)

// leastPatience is the time that even the shortest --wait allows for reaching the server.
const leastPatience = 2 * time.Second

type lockCommand struct {
	*globals
	read, write, kazoo bool
	limit, permits     int
	noWait, limited    bool
	wait, minHold      time.Duration
	busyStatus         int
}

func newLock(g *globals) *cobra.Command {
	o := &lockCommand{globals: g}
	cmd := wrapper(&cobra.Command{
		Use:   "lock [flags] PATH -- COMMAND [ARG...]",
		Short: "Run a command while holding a lock",
		Long: `Wait for the lock at PATH, run COMMAND, and release the lock once all of its
processes have gone. COMMAND finds the fencing token in DOCENT_TOKEN, and PATH in
DOCENT_PATH. If the lock cannot be renewed, it gets TERM and then KILL before anyone
else can have the lock, even if docent itself is stopped or killed.

` + statusHelp,
		Example: `  # One backup at a time, across all hosts
  docent lock /locks/backup -- ./backup.sh --full

  # In every host's crontab: one host runs it, and the others skip it quietly
  docent lock -n -E 0 --min-hold 1m /cron/report -- ./report.sh

  # At most four at a time, giving up after ten minutes
  docent lock --limit 4 -w 10m /locks/deploy -- ./deploy.sh

  # On Redis
  docent lock --server redis://cache:6379 backup -- ./backup.sh`,
	}, o.run)
	f := cmd.Flags()
	f.BoolVar(&o.read, "read", false, "take the read side of a read-write lock")
	f.BoolVar(&o.write, "write", false, "take the write side of a read-write lock")
	f.IntVar(&o.limit, "limit", 0, "take a permit of a semaphore that has `N`")
	f.IntVar(&o.permits, "permits", 1, "with --limit, take `n` permits")
	f.BoolVarP(&o.noWait, "no-wait", "n", false, "give up at once if someone else holds it")
	f.VarP((*duration)(&o.wait), "wait", "w", "give up after this long; a bare number is seconds")
	f.IntVarP(&o.busyStatus, "conflict-exit-code", "E", exitBusy, "exit with this `code` on giving up; 0 also says nothing")
	f.Var((*duration)(&o.minHold), "min-hold", "keep the lock at least this long, even if the command ends sooner")
	addKazoo(f, &o.kazoo)
	return cmd
}

// validate returns the first flag that needs ZooKeeper, if any.
func (o *lockCommand) validate(f *pflag.FlagSet) (zooKeeperOnly string, err error) {
	counted := f.Changed("limit")
	switch {
	case o.read && o.write, counted && (o.read || o.write):
		err = errors.New("give only one of --read, --write and --limit")
	case o.noWait && f.Changed("wait"):
		err = errors.New("give only one of --no-wait and --wait")
	case counted && o.limit < 1:
		err = errors.New("--limit must be at least 1")
	case !counted && f.Changed("permits"):
		err = errors.New("--permits needs --limit")
	case counted && (o.permits < 1 || o.permits > o.limit):
		err = fmt.Errorf("--permits must be from 1 to the limit, %d", o.limit)
	case counted && o.kazoo:
		err = errors.New("a semaphore cannot be shared with kazoo")
	case o.busyStatus < 0 || o.busyStatus > 255:
		err = errors.New("-E must be from 0 to 255")
	case counted:
		zooKeeperOnly = "--limit"
	case o.read:
		zooKeeperOnly = "--read"
	case o.write:
		zooKeeperOnly = "--write"
	case o.kazoo:
		zooKeeperOnly = "--kazoo"
	}
	o.limited = o.noWait || f.Changed("wait")
	return zooKeeperOnly, usage(err)
}

func (o *lockCommand) run(cmd *cobra.Command, path string, command []string) error {
	ctx, began := cmd.Context(), time.Now()
	zooKeeperOnly, err := o.validate(cmd.Flags())
	if err != nil {
		return err
	}
	config, path, err := o.check(path, zooKeeperOnly)
	if err != nil {
		return err
	}
	s, err := o.begin(ctx, config, path, command, o.patience())
	if err != nil {
		return err
	}
	defer s.close()

	l, err := s.acquire(ctx, func(ctx context.Context) (*lease.Lease, error) {
		return o.take(ctx, o.locker(s), began.Add(o.wait))
	})
	if errors.Is(err, lease.ErrBusy) {
		return o.busy(ctx, s)
	}
	if err != nil {
		return err
	}
	granted := time.Now()
	result, err := s.run(l)
	rest := o.minHold - time.Since(granted)
	if err != nil || rest <= 0 || result.Quit || result.Status.Signal() == syscall.SIGINT {
		return cmp.Or(err, s.release(ctx, l, o.connectTimeout), exitWith(result))
	}
	// The job is done, so whatever cuts the rest short leaves its status alone.
	keep(ctx, s, l, rest)
	if s.release(ctx, l, o.connectTimeout) != nil {
		say("lost %s after the job had ended, before --min-hold was over", s.path)
	}
	return exitWith(result)
}

// patience is how long to try to reach the server.
func (o *lockCommand) patience() time.Duration {
	if o.wait > 0 {
		return min(o.connectTimeout, max(o.wait, leastPatience))
	}
	return o.connectTimeout
}

func (o *lockCommand) locker(s *session) lease.Locker {
	e, ok := s.store.(store.Ensemble)
	if !ok {
		return s.store.Mutex(s.path)
	}
	var mutexOptions []mutex.Option
	var rwOptions []rwlock.Option
	if o.kazoo {
		mutexOptions = append(mutexOptions, mutex.WithKazoo())
		rwOptions = append(rwOptions, rwlock.WithKazoo())
	}
	switch {
	case o.limit > 0:
		return semaphore.New(e.Client, s.path, o.limit).Locker(o.permits)
	case o.read:
		return rwlock.New(e.Client, s.path, rwOptions...).RLocker()
	case o.write:
		return rwlock.New(e.Client, s.path, rwOptions...)
	}
	return mutex.New(e.Client, s.path, mutexOptions...)
}

// take acquires the lock. A limited wait begins with a try, so that however short it is, it
// gets a lock that is free, and is called busy only if a holder was seen.
func (o *lockCommand) take(ctx context.Context, locker lease.Locker, until time.Time) (*lease.Lease, error) {
	if !o.limited {
		return locker.Lock(ctx)
	}
	trying, cancel := context.WithTimeout(ctx, o.patience())
	defer cancel()
	l, err := locker.TryLock(trying)
	if errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, lease.ErrUnavailable) {
		err = fmt.Errorf("%w: %w", lease.ErrUnavailable, err)
	}
	if !errors.Is(err, lease.ErrBusy) && !errors.Is(err, lease.ErrUnavailable) || !time.Now().Before(until) {
		return l, err
	}
	waiting, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	l, err = locker.Lock(waiting)
	if errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, lease.ErrUnavailable) {
		return nil, lease.ErrBusy
	}
	return l, err
}

func (o *lockCommand) busy(ctx context.Context, s *session) error {
	if o.busyStatus == 0 {
		return nil
	}
	holders := "someone else"
	if lock := s.look(ctx); lock != nil && len(lock.Holders) > 0 {
		holders = survey.Names(lock.Holders)
	}
	say("%s is held by %s", s.path, holders)
	return &exitError{status: o.busyStatus}
}

// keep holds on for --min-hold.
func keep(ctx context.Context, s *session, l *lease.Lease, rest time.Duration) {
	_ = s.wait(ctx, func(context.Context) string { return "keeping " + s.path + " for --min-hold" }, func(ctx context.Context) error {
		select {
		case <-time.After(rest):
		case <-ctx.Done():
		case <-l.Revoked():
		case <-l.Context().Done():
		}
		return nil
	})
}
