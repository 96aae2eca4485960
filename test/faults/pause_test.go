package faults

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/test/internal/dice"
	"github.com/docent-go/docent/test/internal/history"
	"github.com/docent-go/docent/test/internal/workload"
)

// holderEnv names the servers, and makes the test binary a holder to be paused.
const holderEnv = "DOCENT_FAULTS_HOLDER"

// A holderReport is what the holder prints, once before its pause and once after.
type holderReport struct {
	Token, Read int64
	Outcome     history.Outcome
	Lost        bool
}

// holderMain takes a mutex, reads its counter and waits for a line of input. Then it
// writes without a look at its lease, as a process does that was paused just after one.
func holderMain(servers, path, counter string) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	resumed := make(chan struct{})
	go func() { // Input ends early only if the test has died.
		if !bufio.NewScanner(os.Stdin).Scan() {
			os.Exit(1)
		}
		close(resumed)
	}()
	c, err := framework.New(servers, framework.WithSessionTimeout(timeout))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	var report holderReport
	var held *lease.Lease
	for {
		if held, err = mutex.New(c, path).Lock(ctx); err != nil {
			log.Fatal(err)
		}
		if report.Read, err = workload.ReadNumber(held.Context(), c, counter); err == nil {
			break
		}
		_ = held.Release(ctx)
	}
	out := json.NewEncoder(os.Stdout)
	report.Token = held.Token()
	_ = out.Encode(report)

	<-resumed
	report.Outcome = workload.WriteGuarded(ctx, c, held, counter, report.Read+1)
	<-held.Context().Done()
	report.Lost = errors.Is(context.Cause(held.Context()), lease.ErrLost)
	_ = out.Encode(report)
}

var pausedHolder = fault{"holder process paused past the timeout", func(ctx context.Context, r *round, _ *site, _ dice.Dice) (err error) {
	visit := r.locks.NewVisit()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, os.Args[0], visit.Path, visit.Counter)
	cmd.Env, cmd.Stderr = append(os.Environ(), holderEnv+"="+r.ensemble.Addr()), &stderr
	// In a group of its own, it is hung up on if the test dies while it is stopped.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return err
	}
	defer func() {
		if err = errors.Join(err, cmd.Wait()); err != nil {
			err = fmt.Errorf("%w\n%s", err, &stderr)
		}
	}()

	var report holderReport
	reports := json.NewDecoder(out)
	if err := reports.Decode(&report); err != nil {
		return err
	}
	visit.Begin(report.Token)
	if err := cmd.Process.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	testkit.Rest(ctx, timeout+tick)
	if !testkit.Eventually(ctx, visit.Superseded) {
		return fmt.Errorf("no later holder came with a token above %#x", report.Token)
	}
	_, err = fmt.Fprintln(in)
	if err := errors.Join(err, cmd.Process.Signal(syscall.SIGCONT), reports.Decode(&report)); err != nil {
		return err
	}
	visit.Finish(report.Read, report.Outcome)
	if !report.Lost || report.Outcome == history.Applied {
		return fmt.Errorf("the holder should have lost its lease and its write: %+v", report)
	}
	return nil
}}
