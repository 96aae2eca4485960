package zktest

import (
	"slices"
	"sync"
	"time"
)

// A clock times all the delays of one relay with one goroutine and one alarm.
type clock struct {
	alarm *alarm

	mu      sync.Mutex
	waiters []waiter // soonest first
}

type waiter struct {
	due  time.Time
	wake chan<- struct{}
}

func newClock() (*clock, error) {
	a, err := newAlarm()
	return &clock{alarm: a}, err
}

// notify sends on wake, which must have room, once due has come.
func (c *clock) notify(due time.Time, wake chan<- struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i, _ := slices.BinarySearchFunc(c.waiters, due, func(w waiter, t time.Time) int { return w.due.Compare(t) })
	c.waiters = slices.Insert(c.waiters, i, waiter{due, wake})
	if i == 0 {
		c.alarm.set(time.Until(due))
	}
}

func (c *clock) run() {
	for c.alarm.wait() {
		c.mu.Lock()
		for now := time.Now(); len(c.waiters) > 0 && !c.waiters[0].due.After(now); c.waiters = c.waiters[1:] {
			c.waiters[0].wake <- struct{}{}
		}
		if len(c.waiters) > 0 {
			c.alarm.set(time.Until(c.waiters[0].due))
		}
		c.mu.Unlock()
	}
}

func (c *clock) close() { c.alarm.close() }
