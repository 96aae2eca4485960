package worker

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"runtime"
	"sync"
	"time"
)

// Serve answers requests until in ends or says [Quit].
func Serve(in io.Reader, out io.Writer) error {
	var open *trial
	for requests, replies := json.NewDecoder(in), json.NewEncoder(out); ; {
		var request *Request
		if err := requests.Decode(&request); err != nil && !errors.Is(err, io.EOF) {
			return err
		} else if request == nil {
			return nil
		}
		var reply Reply
		switch {
		case request.Open != nil:
			open = newTrial(*request.Open)
			open.run = shapes[open.Shape](open)
		case request.Run > 0:
			reply = open.run(*request)
		default:
			open.close()
			open = nil
			runtime.GC() // now, rather than during another contender's run
		}
		if open != nil && open.failed() {
			reply = Reply{Error: context.Cause(open.ctx).Error()}
		}
		if err := replies.Encode(reply); err != nil {
			return err
		}
	}
}

// A run measures a job once.
type run func(Request) Reply

// shapes set a job up, outside the clock.
var shapes = map[Shape]func(*trial) run{
	Cycle: cycle, Fresh: fresh, Handoff: handoff, Reset: reset, Try: try,
	Get: plain, Set: plain, Count: count, Load: load, Drain: drain, Idle: idle, Held: held,
}

// A trial is an open job. Its first error ends its context, and with that all its work.
type trial struct {
	Job
	run      run
	ctx      context.Context
	fail     context.CancelCauseFunc
	sessions []session
	tasks    sync.WaitGroup // those that outlive a run
}

func newTrial(job Job) *trial {
	t := &trial{Job: job}
	t.ctx, t.fail = context.WithCancelCause(context.Background())
	return t
}

// ok reports whether err is nil, and fails the trial if not.
func (t *trial) ok(err error) bool {
	if err != nil {
		t.fail(err)
	}
	return err == nil
}

func (t *trial) failed() bool { return t.ctx.Err() != nil }

// connect opens n more sessions, one after the other. If one fails, it returns none.
func (t *trial) connect(n int) []session {
	for range n {
		s, err := dial(t.ctx, t.Job, t.Servers[len(t.sessions)%len(t.Servers)])
		if !t.ok(err) {
			return nil
		}
		t.sessions = append(t.sessions, s)
	}
	return t.sessions[len(t.sessions)-n:]
}

func (t *trial) disconnect() {
	together(len(t.sessions), func(i int) { _ = t.sessions[i].Close() })
	t.sessions = nil
}

func (t *trial) close() {
	t.fail(nil)
	t.disconnect()
	t.tasks.Wait()
}

// repeat has every worker repeat its step for d, or until the step returns false. It
// waits for the steps under way, and counts them.
func (t *trial) repeat(d time.Duration, step func(worker int) (sample time.Duration, ok bool)) Reply {
	samples := make([][]time.Duration, t.Workers)
	watch := startWatch()
	together(t.Workers, func(i int) {
		for more := true; more; more = time.Since(watch.began) < d && !t.failed() {
			sample, ok := step(i)
			if !ok {
				return
			}
			samples[i] = append(samples[i], sample)
		}
	})
	reply := watch.stop(0)
	for _, s := range samples {
		reply.Samples = append(reply.Samples, s...)
	}
	reply.Count = len(reply.Samples)
	return reply
}

// timed is a step that is timed as a whole.
func (t *trial) timed(call func() error) (time.Duration, bool) {
	began := time.Now()
	err := call()
	return time.Since(began), t.ok(err)
}

func together(n int, f func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { f(i) })
	}
	group.Wait()
}

// A stopwatch measures time and allocation.
type stopwatch struct {
	before runtime.MemStats
	began  time.Time
}

func startWatch() *stopwatch {
	w := new(stopwatch)
	runtime.ReadMemStats(&w.before)
	w.began = time.Now()
	return w
}

func (w *stopwatch) stop(count int) Reply {
	elapsed := time.Since(w.began)
	var after runtime.MemStats
	runtime.ReadMemStats(&after)
	return Reply{
		Count: count, Elapsed: elapsed,
		Allocations: after.Mallocs - w.before.Mallocs, Allocated: after.TotalAlloc - w.before.TotalAlloc,
	}
}

// inUse returns the bytes of live heap and of stacks.
func inUse() int64 {
	runtime.GC()
	runtime.GC() // pools take two collections to empty
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc + m.StackInuse)
}
