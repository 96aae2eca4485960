package machine

import (
	"container/heap"
	"time"
)

// A timer has one job, and is a field of whatever it does that job for.
type timer struct {
	due   time.Time
	fire  func() // nil unless it is running
	index int    // in the heap
}

func (t *timer) running() bool { return t.fire != nil }

// timers are the running timers of a machine.
type timers struct {
	now  time.Time // of the latest Advance
	heap timerHeap
}

// start has fire called after d. The timer must not be running.
func (ts *timers) start(t *timer, d time.Duration, fire func()) {
	t.due = ts.now.Add(d)
	t.fire = fire
	heap.Push(&ts.heap, t)
}

// stop does nothing to a timer that is not running.
func (ts *timers) stop(t *timer) {
	if t.running() {
		heap.Remove(&ts.heap, t.index)
		t.fire = nil
	}
}

// advance fires the timers that are due at now.
func (ts *timers) advance(now time.Time) {
	ts.now = now
	for len(ts.heap) > 0 && !ts.heap[0].due.After(now) {
		t := ts.heap[0]
		fire := t.fire
		ts.stop(t)
		fire()
	}
}

// next returns when the first timer is due, or the zero time if none is running.
func (ts *timers) next() time.Time {
	if len(ts.heap) == 0 {
		return time.Time{}
	}
	return ts.heap[0].due
}

// timerHeap implements heap.Interface.
type timerHeap []*timer

func (h timerHeap) Len() int           { return len(h) }
func (h timerHeap) Less(i, j int) bool { return h[i].due.Before(h[j].due) }

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index = i
	h[j].index = j
}

func (h *timerHeap) Push(item any) {
	t, _ := item.(*timer)
	t.index = len(*h)
	*h = append(*h, t)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return t
}
