//go:build unix

package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/docent-go/docent/cmd/docent/internal/job"
	"github.com/docent-go/docent/cmd/docent/internal/store"
	"github.com/docent-go/docent/cmd/docent/internal/survey"
	"github.com/docent-go/docent/framework"
)

const (
	// quiet is how long a wait lasts before it is worth a word.
	quiet   = 250 * time.Millisecond
	refresh = time.Second

	eraseLine = "\r\x1b[K"
)

// showProgress keeps a line about a wait on the terminal, if there is one, until stop erases it.
func showProgress(ctx context.Context, describe func(context.Context) string) (stop func()) {
	if !term.IsTerminal(syscall.Stderr) {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		began, shown := time.Now(), ""
		for pause := quiet; sleep(ctx, pause); pause = refresh {
			if !job.InForeground(os.Stderr) {
				continue
			}
			switch text := describe(ctx); {
			case ctx.Err() != nil:
			case redraws():
				shown = fmt.Sprintf("docent: %s (%v)", survey.Printable(text), time.Since(began).Truncate(time.Second))
				width, _ := size(syscall.Stderr)
				fmt.Fprint(os.Stderr, eraseLine, survey.Clip(shown, width-1))
			case text != shown:
				shown = text
				say("%s", text)
			}
		}
		if shown != "" && redraws() && job.InForeground(os.Stderr) {
			fmt.Fprint(os.Stderr, eraseLine)
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

// redraws reports whether the terminal understands escape sequences.
func redraws() bool { return os.Getenv("TERM") != "dumb" }

// size returns a terminal's, or the classic one if it does not say.
func size(fd int) (width, height int) {
	if width, height, _ = term.GetSize(fd); width == 0 || height == 0 {
		return 80, 24
	}
	return width, height
}

// sleep reports whether ctx outlasted d.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// place describes this process's wait.
func (s *session) place(ctx context.Context) string {
	text := "waiting for " + s.path
	if e, ok := s.store.(store.Ensemble); ok && e.Client.State() != framework.Connected && e.Client.State() != framework.Reconnected {
		return text + ": ZooKeeper is out of reach"
	}
	if reason := store.RestartWait(s.store); reason != "" {
		return text + ": " + reason
	}
	lock := s.look(ctx)
	if lock == nil {
		return text
	}
	host, _ := os.Hostname()
	if i := slices.IndexFunc(lock.Waiters, func(c survey.Contender) bool {
		return c.Host == host && c.PID == os.Getpid() || s.id != "" && c.Host+c.Data == s.id
	}); i >= 0 {
		text += fmt.Sprintf(": %d of %d in line", i+1, len(lock.Waiters))
	}
	if len(lock.Holders) > 0 {
		text += ", held by " + survey.Names(lock.Holders)
	}
	return text
}

// look returns who holds and waits, or nil if that cannot be told quickly.
func (s *session) look(ctx context.Context) *survey.Lock {
	e, ok := s.store.(store.Ensemble)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*refresh)
	defer cancel()
	lock, _ := survey.At(ctx, e.Client, s.path)
	return lock
}
