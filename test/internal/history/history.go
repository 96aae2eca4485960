// Package history records what contenders for locks saw, and judges it.
//
// No verdict depends on how promptly a goroutine ran. Whether a lease was live is read
// from its context at each later grant, under the mutex that orders a line's events.
package history

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/docent-go/docent/lease"
)

// A Time counts from the start of a history. Zero means never.
type Time = time.Duration

// A Span is a stretch of time.
type Span struct{ From, To Time }

// A Fault is one that was injected.
type Fault struct {
	Kind, Target string
	Span
}

// A History is the record of one run. Its methods are safe for concurrent use; read its
// fields only after [History.Close].
type History struct {
	Faults []Fault
	// Stalls are when this process was kept from running.
	Stalls []Span
	// Closed has the sessions that were closed from outside, and when that began.
	Closed map[int64]Time
	Lines  []*Line

	mu    sync.Mutex
	start time.Time
	stop  func()
	cuts  cuts
}

// A Line is one lock. Leases conflict if their weights add up to more than its capacity.
type Line struct {
	Path     string
	Capacity int
	// Lowered are the times at which the lock had less than its capacity.
	Lowered  []Lowering
	Attempts []*Attempt
	Updates  []Update
	// Removed has the ids of attempts that had a node deleted from outside, and when that began.
	Removed map[int]Time

	history *History
	mu      sync.Mutex
	last    Time
	open    []*Attempt // granted, and not yet seen to have ended
}

// A Lowering is a time throughout which a shared limit was lower on the servers.
type Lowering struct {
	Capacity int
	Span
}

// An Attempt is one call to acquire, and the hold that came of it.
type Attempt struct {
	// ID is in the data of its nodes. A downgrade keeps that of the write.
	ID     int
	Client string
	Recipe string
	Weight int

	Called Time
	// Seen is a time by which a third party had read its node.
	Seen Time `json:",omitzero"`
	// Granted equals Ended if the lease was over before it could be recorded.
	Granted, Ended Time `json:",omitzero"`
	// Deadline is the last that the lease gave while it was live.
	Deadline Time `json:",omitzero"`
	// Reach is the furthest that a deadline lay beyond the last moment at which the
	// client can have been in touch with the ensemble.
	Reach   time.Duration `json:",omitzero"`
	Token   int64         `json:",omitzero"`
	Session Session       `json:",omitzero"`

	Downgraded bool `json:",omitzero"`
	Lost       bool `json:",omitzero"`
	// Intact means that one session lasted from the call to the release, so nothing
	// entitled the attempt to lose its place in line.
	Intact bool   `json:",omitzero"`
	Err    string `json:",omitzero"`

	lease Lease
}

// A Session is the one that a client had just after a grant.
type Session struct {
	ID      int64
	Timeout time.Duration
}

// margin is how long before the earliest possible expiry a lease is meant to end.
func (s Session) margin() time.Duration { return s.Timeout / 20 }

// A Lease is what the recorder needs of a hold. ValidUntil may be zero.
type Lease interface {
	Context() context.Context
	ValidUntil() time.Time
	Token() int64
}

// An Outcome is what a store said to an update.
type Outcome string

// The outcomes.
const (
	Applied  Outcome = "applied"
	Refused  Outcome = "refused"
	Unknown  Outcome = "unknown"
	ReadOnly Outcome = "read only"
)

// An Update read a counter that the line protects, and then tried to write the next number.
type Update struct {
	Store   string
	Read    int64
	Outcome Outcome
	Span
}

// New starts a history, and measures stalls until it is closed.
func New() *History {
	h := &History{Closed: map[int64]Time{}, start: time.Now()}
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() { h.watchStalls(ctx) })
	h.stop = func() {
		cancel()
		watching.Wait()
	}
	return h
}

// Close stops measuring stalls.
func (h *History) Close() { h.stop() }

func (h *History) watchStalls(ctx context.Context) {
	const nap = 5 * time.Millisecond
	for last := h.Now(); ctx.Err() == nil; {
		time.Sleep(nap)
		due := last + nap
		if last = h.Now(); last-due > nap {
			h.mu.Lock()
			h.Stalls = append(h.Stalls, Span{due, last})
			h.mu.Unlock()
		}
	}
}

// Now returns the time.
func (h *History) Now() Time { return time.Since(h.start) }

// Fault records a fault that has just ended.
func (h *History) Fault(kind, target string, from Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.Faults = append(h.Faults, Fault{kind, target, Span{from, h.Now()}})
}

// Closing must be called before a session is closed from outside.
func (h *History) Closing(session int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.Closed[session] == 0 {
		h.Closed[session] = h.Now()
	}
}

// Line adds a lock.
func (h *History) Line(path string, capacity int) *Line {
	l := &Line{Path: path, Capacity: capacity, Removed: map[int]Time{}, history: h}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.Lines = append(h.Lines, l)
	return l
}

// tick returns the time, later than any that the line has recorded.
func (l *Line) tick() Time {
	l.last = max(l.last+1, l.history.Now())
	return l.last
}

// Lower must be called once the write of a lower limit has committed, and restore before that
// of a higher one begins.
func (l *Line) Lower(capacity int) (restore func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	from := l.tick()
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.Lowered = append(l.Lowered, Lowering{capacity, Span{from, l.tick()}})
	}
}

// Call must be called before the attempt begins.
func (l *Line) Call(client, recipe string, weight int) *Attempt {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := &Attempt{ID: len(l.Attempts), Client: client, Recipe: recipe, Weight: weight, Called: l.tick()}
	l.Attempts = append(l.Attempts, a)
	return a
}

// See records that a node of the attempt with this id has been read.
func (l *Line) See(id int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a := l.Attempts[id]; a.Seen == 0 {
		a.Seen = l.tick()
	}
}

// Removing must be called before a node of the attempt with this id is deleted from outside.
func (l *Line) Removing(id int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.Removed[id] == 0 {
		l.Removed[id] = l.tick()
	}
}

// Fail records that the attempt was not granted.
func (l *Line) Fail(a *Attempt, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a.Err = err.Error()
}

// Grant records a lease.
//
// Every lease that is found live here was granted before any was looked at, so they
// were all live at once, at the first look.
func (l *Line) Grant(a *Attempt, held Lease, session Session) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.grant(a, held, session)
}

func (l *Line) grant(a *Attempt, held Lease, session Session) {
	l.sweep()
	a.lease, a.Token, a.Session = held, held.Token(), session
	a.Granted = l.tick()
	if l.live(a) {
		l.open = append(l.open, a)
	} else {
		a.Ended = a.Granted
	}
}

// Downgrade records the read lease that took the place of write. If it is live, it
// counts as held from the moment that the write lease ended.
func (l *Line) Downgrade(write *Attempt, held Lease, session Session) *Attempt {
	l.mu.Lock()
	defer l.mu.Unlock()
	read := &Attempt{ID: write.ID, Client: write.Client, Recipe: "downgrade", Weight: 1, Called: write.Called, Downgraded: true}
	l.Attempts = append(l.Attempts, read)
	if l.grant(read, held, session); read.Ended == 0 && write.Ended != 0 {
		read.Granted = write.Ended
	}
	return read
}

// Finish is called once the holder has let go. sameSession says whether its client has
// had one session since before the attempt.
func (l *Line) Finish(a *Attempt, sameSession bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sweep()
	a.Intact = sameSession && !a.Lost
}

// Update records an update that began at from and has just ended.
func (l *Line) Update(store string, from Time, read int64, outcome Outcome) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.Updates = append(l.Updates, Update{store, read, outcome, Span{from, l.tick()}})
}

func (l *Line) sweep() {
	l.open = slices.DeleteFunc(l.open, func(a *Attempt) bool {
		if !l.live(a) {
			a.Ended = l.tick()
		}
		return a.Ended != 0
	})
}

func (l *Line) live(a *Attempt) bool {
	until, ctx := a.lease.ValidUntil(), a.lease.Context()
	if ctx.Err() != nil {
		a.Lost, a.lease = errors.Is(context.Cause(ctx), lease.ErrLost), nil
		return false
	}
	if !until.IsZero() {
		a.Deadline = until.Sub(l.history.start)
		a.Reach = max(a.Reach, a.Deadline-l.history.lastContact(a.Client))
	}
	return true
}
