// Command bench measures Docent beside its peers on real servers. docs/performance.md
// gives the method.
//
// This process runs the servers and relays, interleaves the runs and does the arithmetic.
// The contenders run in child processes; see package worker.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"regexp"
	"runtime/pprof"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/docent-go/docent/test/bench/worker"
)

// workerFlag, as the first argument, makes the program a worker. A second argument
// names the file for its CPU profile.
const workerFlag = "-worker"

func main() {
	var err error
	if len(os.Args) > 1 && os.Args[1] == workerFlag {
		err = serve(os.Args[2:])
	} else {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err = run(ctx, os.Args[1:], os.Stdout)
		stop()
	}
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func serve(args []string) error {
	if len(args) > 0 {
		file, err := os.Create(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	return worker.Serve(os.Stdin, os.Stdout)
}

type settings struct {
	pattern          *regexp.Regexp
	networks         []network
	contenders       []worker.Contender
	runs, most       int
	duration, warmUp time.Duration
	profile          string
	list, write      bool
}

func parse(args []string) (settings, error) {
	s := settings{
		pattern:    regexp.MustCompile(""),
		networks:   networks,
		contenders: slices.Sorted(maps.Keys(contenderNames)),
	}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.Func("run", "measure only the workloads whose names match this `regexp`", func(text string) (err error) {
		s.pattern, err = regexp.Compile(text)
		return err
	})
	chooseVar(flags, &s.networks, "networks")
	chooseVar(flags, &s.contenders, "contenders")
	flags.IntVar(&s.runs, "runs", 5, "runs of each contender in each workload")
	flags.DurationVar(&s.duration, "duration", 250*time.Millisecond, "length of a run; some workloads take a multiple")
	flags.DurationVar(&s.warmUp, "warmup", 15*time.Second, "how long to warm the JVMs before a ZooKeeper is first measured")
	flags.IntVar(&s.most, "max", 0, "cap every count of clients, workers and nodes, for a quick check")
	flags.StringVar(&s.profile, "cpuprofile", "", "write a CPU profile of Docent's process to this `file`")
	flags.BoolVar(&s.list, "list", false, "list the workloads")
	flags.BoolVar(&s.write, "write", false, "put the results in "+pagePath+" and redraw its chart")
	switch err := flags.Parse(args); {
	case err != nil:
		return s, err
	case flags.NArg() > 0:
		return s, fmt.Errorf("unexpected argument %q; choose workloads with -run", flags.Arg(0))
	case s.runs < 1 || s.duration < time.Millisecond:
		return s, errors.New("-runs must be at least 1, and -duration at least 1ms")
	case s.write && (s.most > 0 || len(s.contenders) < len(contenderNames)):
		return s, errors.New("-write needs every contender and the full sizes")
	}
	return s, nil
}

// chooseVar defines a flag that narrows *chosen to a comma-separated list of its members.
func chooseVar[T ~string](flags *flag.FlagSet, chosen *[]T, name string) {
	all := *chosen
	flags.Func(name, fmt.Sprintf("a comma-separated `list` out of %v", all), func(text string) error {
		var wanted []T
		for word := range strings.SplitSeq(strings.ToLower(strings.ReplaceAll(text, " ", "")), ",") {
			if !slices.Contains(all, T(word)) {
				return fmt.Errorf("%q is not one of %v", word, all)
			}
			wanted = append(wanted, T(word))
		}
		*chosen = slices.DeleteFunc(slices.Clone(all), func(v T) bool { return !slices.Contains(wanted, v) })
		return nil
	})
}

func run(ctx context.Context, args []string, out io.Writer) error {
	s, err := parse(args)
	if err != nil {
		return err
	}
	if s.write {
		if _, err := os.Stat(pagePath); err != nil {
			return fmt.Errorf("-write works from the root of the repository: %w", err)
		}
	}
	lab := newLab(s)
	defer lab.close()

	began, chosen := time.Now(), 0
	var failures []error
	for _, t := range tables {
		workloads := slices.DeleteFunc(slices.Clone(t.workloads), func(w workload) bool {
			return !s.pattern.MatchString(w.name) || len(lab.field(w)) == 0 || len(lab.networksOf(w)) == 0
		})
		if chosen += len(workloads); len(workloads) > 0 && !s.list {
			fmt.Fprintf(out, "\n%s", aligned(t.header()))
		}
		for _, w := range workloads {
			if s.list {
				fmt.Fprintf(out, "%-24s %s\n", w.name, w.title)
				continue
			}
			for _, n := range lab.networksOf(w) {
				failures = append(failures, report(ctx, lab, t, w, n, out))
				if ctx.Err() != nil {
					return context.Cause(ctx)
				}
			}
		}
	}
	if chosen == 0 {
		return errors.New("no workload matches; -list names them")
	}
	if !s.list {
		fmt.Fprintf(out, "\nTook %v.\n", time.Since(began).Round(time.Second))
	}
	return errors.Join(failures...)
}

// report measures one workload on one network, and publishes the outcome at once. A
// failure is an outcome too, so that no older figure stands in for it.
func report(ctx context.Context, lab *lab, t table, w workload, n network, out io.Writer) error {
	rows, err := t.measure(ctx, lab, w.capped(lab.most), n)
	if ctx.Err() != nil {
		return nil
	}
	if err != nil {
		err = fmt.Errorf("%s on %s: %w", w.name, n, err)
		rows = [][]string{append([]string{"failed"}, make([]string, len(t.columns)-1)...)}
		defer fmt.Fprintln(out, err)
	}
	for _, row := range rows {
		fmt.Fprint(out, aligned(slices.Concat([]string{w.name, string(n)}, row)))
	}
	if lab.write {
		return errors.Join(err, publish(pagePath, lab.hardware(), t, w, n, rows))
	}
	return err
}

// aligned lays out a row for the terminal, where rows cannot wait for each other.
func aligned(cells []string) string {
	var line strings.Builder
	fmt.Fprintf(&line, "%-22s %-9s", cells[0], cells[1])
	for _, cell := range cells[2:] {
		fmt.Fprintf(&line, " %-14s", cell)
	}
	return strings.TrimSpace(line.String()) + "\n"
}
