// Sim runs the lines and deadlines of several clients against a model of a ZooKeeper ensemble,
// under faults, and judges Docent's promises. All that happens follows from a seed.
//
//	make sim SEED=7 SCHEDULES=200   # ends with a digest of all traces
//	make sim SEED=7 REPLAY=123      # prints one schedule as a timeline
//
// docs/simulator.md describes the schedules and the judges.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime/debug"
)

func main() {
	// Little is alive at any time, so by default the collector would run almost without pause.
	debug.SetGCPercent(2000)
	if err := command(os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func command(args []string, out io.Writer) error {
	flags := flag.NewFlagSet("sim", flag.ContinueOnError)
	seed := flags.Uint64("seed", 1, "what all schedules follow from")
	schedules := flags.Int("schedules", 10_000, "how many schedules to run")
	replay := flags.Int("replay", 0, "print the timeline of this schedule, counting from 1, and run no other")
	if err := flags.Parse(args); err != nil {
		return err
	}
	switch {
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case *schedules < 1 || *replay < 0:
		return errors.New("schedules are counted from 1")
	case *replay > 0:
		result := newWorld(newPlan(*seed, *replay), out).run()
		fmt.Fprintf(out, "digest %016x\n", result.digest)
		return result.violation
	}
	totals, failure := runAll(*schedules, func(n int) *plan { return newPlan(*seed, n) })
	if failure != nil {
		return failure.report(*seed)
	}
	totals.print(out)
	return nil
}
