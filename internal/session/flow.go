package session

import (
	"slices"
	"time"

	"github.com/docent-go/docent/internal/proto"
)

// A connection answers in order, so whatever is in flight stands ahead of the next renewal.
// Flow control keeps that to what the connection can carry in a small part of the session timeout.
//
// Calls wait in three lanes. The session's own go at once. Those of locks and all others each
// have a window of their own, so that neither kind waits for the other's backlog. The window is
// in bytes. A call counts with its request and with the reply that it can expect, which is the
// largest that its kind has had lately. The window follows the rate at which replies come.

const (
	// mostInFlight bounds the calls of a lane that await replies. A server slows all its clients down at a thousand.
	mostInFlight = 512

	firstWindow    = 256 << 10
	smallestWindow = 64 << 10
	largestWindow  = 1 << 30
	// windowsPerTimeout sets how long it may take to carry one window.
	windowsPerTimeout = 32
)

type flow struct {
	own, urgent, ordinary lane
	// inFlight are the calls that have been written to the present connection, oldest first.
	inFlight []*Call
	// awaitedSince is since when the oldest of them has been the oldest.
	awaitedSince time.Time
	// pausedUntil holds back every lane after a server has throttled a call.
	pausedUntil time.Time
	// draining holds back callers' calls until those behind a throttled one have been answered.
	draining bool

	window int
	// carried is the size of all answered requests and their replies.
	carried int64
	// roundTrip is the shortest on the latest connection that had one.
	roundTrip time.Duration
}

// A lane is a queue of calls.
type lane struct {
	// repeats have been written before, and go ahead of the waiting.
	repeats, waiting []*Call
	// calls and cost are of those in flight.
	calls, cost int
	// heldSince is when its first call began to wait for a later deadline, or zero.
	heldSince time.Time
	// replies has the sizes of recent replies, for the kinds of read.
	replies [proto.MultiRead + 1]recentMaximum
}

func (f *flow) lanes() [3]*lane { return [...]*lane{&f.own, &f.urgent, &f.ordinary} }

func (f *flow) laneOf(c *Call) *lane {
	switch {
	case c.own:
		return &f.own
	case c.Urgent:
		return &f.urgent
	}
	return &f.ordinary
}

// queue returns the part of the lane that its next call is in.
func (l *lane) queue() *[]*Call {
	if len(l.repeats) > 0 {
		return &l.repeats
	}
	return &l.waiting
}

// shift removes and returns the first of calls.
func shift(calls *[]*Call) *Call {
	q := *calls
	c := q[0]
	q[0] = nil
	if len(q) > 1 {
		*calls = q[1:]
	} else {
		*calls = q[:0]
	}
	return c
}

// takeUnsent empties the lanes.
func (f *flow) takeUnsent() (calls []*Call) {
	for _, l := range f.lanes() {
		calls = slices.Concat(calls, l.repeats, l.waiting)
		l.repeats = nil
		l.waiting = nil
	}
	return calls
}

// disconnect forgets what was in flight. What has been learnt of sizes and speed stays.
func (f *flow) disconnect() {
	f.inFlight = nil
	f.draining = false
	for _, l := range f.lanes() {
		l.calls = 0
		l.cost = 0
		l.heldSince = time.Time{}
	}
}

// costOf returns how many bytes a call and its reply are expected to take.
func (l *lane) costOf(c *Call) int {
	const smallReply = 100
	if int(c.Kind) < len(l.replies) {
		return c.size + max(l.replies[c.Kind].get(), smallReply)
	}
	return c.size + smallReply
}

// sent records that c is being written.
func (f *flow) sent(c *Call) {
	if len(f.inFlight) == 0 {
		f.awaitedSince = c.sent
	}
	c.carried = f.carried
	c.carriedAt = f.awaitedSince
	f.inFlight = append(f.inFlight, c)
	l := f.laneOf(c)
	l.calls++
	l.cost += c.cost
	l.heldSince = time.Time{}
}

// answered records the reply to the oldest call in flight.
func (f *flow) answered(replySize int, now time.Time, timeout time.Duration) {
	c := shift(&f.inFlight)
	l := f.laneOf(c)
	l.calls--
	l.cost -= c.cost
	if int(c.Kind) < len(l.replies) {
		l.replies[c.Kind].add(replySize, now, timeout)
	}
	f.carried += int64(c.size + replySize)
	f.awaitedSince = now
	f.roundTrip = min(f.roundTrip, now.Sub(c.sent))

	took := max(now.Sub(c.carriedAt), time.Microsecond)
	target := max(timeout/windowsPerTimeout, 2*f.roundTrip)
	// This is what the connection would carry in the target time, at the rate that it had during this call.
	// A quick call may have had the connection mostly idle, so only a slow one lowers the window.
	fits := int(min(float64(f.carried-c.carried)*float64(target)/float64(took), largestWindow))
	if took > target || fits > f.window {
		f.window = max(fits, smallestWindow)
	}
}

// A recentMaximum is the largest size of this period and the one before. A period ends once it
// has had both some sizes and some time, so neither a pause nor a burst of small ones clears it.
type recentMaximum struct {
	current, previous int
	sizes             int
	since             time.Time
}

func (m *recentMaximum) get() int { return max(m.current, m.previous) }

func (m *recentMaximum) add(size int, now time.Time, timeout time.Duration) {
	const sizesPerPeriod = 32
	if m.sizes >= sizesPerPeriod && now.Sub(m.since) >= timeout/4 {
		*m = recentMaximum{previous: m.current, since: now}
	}
	m.current = max(m.current, size)
	m.sizes++
}
