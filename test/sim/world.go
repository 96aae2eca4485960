package main

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/docent-go/docent/internal/zkmodel"
)

// A world is one schedule as it runs. Everything in it happens in events of one clock, on one goroutine.
type world struct {
	*plan
	clock    *zkmodel.Clock
	ensemble *zkmodel.Ensemble
	trace    trace
	counts   map[string]int

	clients []*client
	// sessions has those that a server has greeted, by id.
	sessions map[int64]*session
	locks    []*lock
	// lines has every directory that has been contended for, in order, and lineAt the same by path.
	lines  []*line
	lineAt map[string]*line
	// attempts has the attempt behind each protection prefix.
	attempts map[string]*attempt
	ids      int
	limit    sharedLimit

	// busy counts the callers and guests that have not finished.
	busy int
	// nodes counts the ephemeral nodes in the committed tree.
	nodes int

	faultsLeft int
	// faulted is set by the first fault.
	faulted bool
	// ensembleFaults counts the faults that act on the servers now.
	ensembleFaults int
	// withdrawals counts the rights that are withdrawn now, or whose withdrawal may still have effects.
	withdrawals int
	calm        calm
	// violation is the first that a judge has found.
	violation error
}

// newWorld sets a schedule up. timeline may be nil.
func newWorld(p *plan, timeline io.Writer) *world {
	w := &world{
		plan: p, clock: zkmodel.NewClock(time.Unix(1e9, 0)), trace: trace{timeline: timeline}, counts: map[string]int{},
		sessions: map[int64]*session{}, lineAt: map[string]*line{}, attempts: map[string]*attempt{}, faultsLeft: p.faultCount,
	}
	if timeline != nil {
		fmt.Fprintln(timeline, p)
	}
	w.ensemble = zkmodel.New(w.clock, zkmodel.Config{
		Servers: p.servers, Tick: p.tick, MaxSessionTimeout: guestTimeout, ReapInterval: p.reapInterval, ElectionTime: p.timeout / 20,
		Latency:   func() time.Duration { return p.about(p.peerLatency) },
		QueueTime: func() time.Duration { return p.upTo(p.peerLatency / 8) },
		Committed: w.committed,
	})
	for i, r := range p.recipes {
		w.locks = append(w.locks, w.newLock(r, fmt.Sprint("/app/", i)))
	}
	for i := range p.clientCount {
		w.clients = append(w.clients, w.newClient(fmt.Sprint("c", i+1)))
	}
	w.planOtherLibraries()
	w.planFaults()
	return w
}

// run plays the schedule to its end or its first violation.
func (w *world) run() (r result) {
	defer func() {
		if cause := recover(); cause != nil {
			w.violate("panic", "%v", cause)
			if w.trace.timeline != nil {
				panic(cause) // A replay shows the stack.
			}
		}
		r = result{w.violation, w.trace.digest, tallies{w.clock.Elapsed(), w.counts}}
	}()
	for w.violation == nil && !w.settle() {
		w.clock.Step()
		w.judgeTime()
	}
	if w.violation == nil {
		w.judgeLeftovers()
	}
	return r
}

// settle reports whether the schedule is over: all callers have finished, no node is left, and nothing is on its way.
func (w *world) settle() bool {
	over := func() bool { return w.busy == 0 && w.nodes == 0 && w.calm.now() }
	if !over() {
		return false
	}
	w.faultsLeft = 0
	began := w.clock.Elapsed()
	w.clock.Advance(promptRoundTrips * w.roundTrip())
	// A create that lands meanwhile has connections break again, and the reply to its delete may still be on its way.
	return over() && w.calm.lastEnded <= began
}

// note adds a line to the trace.
func (w *world) note(who string, words ...string) { w.trace.add(w.clock.Elapsed(), who, words...) }

// violate records that a rule has been broken, which ends the schedule.
func (w *world) violate(rule, format string, args ...any) {
	if w.violation == nil {
		w.violation = errors.New(readable(rule + ": " + fmt.Sprintf(format, args...)))
		w.note("VIOLATION", w.violation.Error())
	}
}

func (w *world) newID(version byte) string {
	w.ids++
	return newID(w.ids, version)
}

// pause returns how long a caller holds a lock, or waits between turns.
func (w *world) pause() time.Duration {
	switch {
	case w.oneIn(4):
		return 0
	case w.oneIn(24):
		return w.upTo(w.timeout)
	}
	return w.upTo(w.rest)
}
