package zkmodel

import "time"

// A Clock is a queue of events in simulated time. Events that are due at the same time run
// in the order in which they were scheduled.
type Clock struct {
	start     time.Time
	elapsed   time.Duration
	scheduled uint64
	events    []event // a binary heap; container/heap would allocate for each event
}

type event struct {
	due    time.Duration // since the clock's start
	number uint64
	run    func()
}

func (e event) before(other event) bool {
	return e.due < other.due || e.due == other.due && e.number < other.number
}

// NewClock returns a clock that shows start and has no events.
func NewClock(start time.Time) *Clock {
	return &Clock{start: start, events: make([]event, 0, 32)}
}

// Now returns the simulated time.
func (c *Clock) Now() time.Time { return c.start.Add(c.elapsed) }

// Elapsed returns the simulated time since the clock's start.
func (c *Clock) Elapsed() time.Duration { return c.elapsed }

// After schedules run for d from now. A negative d counts as zero. An event cannot be
// cancelled, so run has to check whether it is still wanted.
func (c *Clock) After(d time.Duration, run func()) { c.at(c.elapsed+d, run) }

// Next returns the time of the next event, if there is one.
func (c *Clock) Next() (time.Time, bool) {
	if len(c.events) == 0 {
		return time.Time{}, false
	}
	return c.start.Add(c.events[0].due), true
}

// Step moves to the next event and runs it. It reports whether there was one.
func (c *Clock) Step() bool {
	if len(c.events) == 0 {
		return false
	}
	next := c.pop()
	c.elapsed = next.due
	next.run()
	return true
}

// Advance moves the clock on by d, and runs every event that is due by then.
func (c *Clock) Advance(d time.Duration) {
	end := c.elapsed + max(d, 0)
	for len(c.events) > 0 && c.events[0].due <= end {
		c.Step()
	}
	c.elapsed = end
}

func (c *Clock) at(due time.Duration, run func()) {
	c.scheduled++
	added := event{due: max(due, c.elapsed), number: c.scheduled, run: run}
	c.events = append(c.events, added)
	i := len(c.events) - 1
	for i > 0 {
		parent := (i - 1) / 2
		if !added.before(c.events[parent]) {
			break
		}
		c.events[i] = c.events[parent]
		i = parent
	}
	c.events[i] = added
}

func (c *Clock) pop() event {
	first := c.events[0]
	size := len(c.events) - 1
	moved := c.events[size]
	i := 0
	for child := 1; child < size; child = 2*i + 1 {
		if child+1 < size && c.events[child+1].before(c.events[child]) {
			child++
		}
		if !c.events[child].before(moved) {
			break
		}
		c.events[i] = c.events[child]
		i = child
	}
	c.events[i] = moved
	c.events[size] = event{}
	c.events = c.events[:size]
	return first
}
