package redislock

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/docent-go/docent/backends/internal/engine"
	"github.com/docent-go/docent/lease"
)

var errKeyGone = errors.New("its key is gone from Redis")

// A contender is one acquire. One server is the case of a majority of one.
type contender struct {
	*Store
	id    string
	name  string
	keys  []string // those of the latest attempt
	lanes []lane

	ticket  int64
	attempt int64
	wake    chan struct{} // nil unless the contender may wait
	retryIn time.Duration // how long Wait waits if nobody wakes it
	// grace is how long a split vote waits for the servers yet to answer. It
	// starts short, since they may be down, and doubles, since they may be slow.
	grace time.Duration

	until atomic.Pointer[time.Time]
}

func (s *Store) contend(name string, wait bool) engine.Contender {
	id := s.id + "." + strconv.FormatInt(s.serial.Add(1), 36)
	c := &contender{Store: s, id: id, name: name, lanes: make([]lane, len(s.servers)), ticket: noTicket, grace: s.maxGrace()}
	if wait {
		c.ticket, c.grace, c.wake = newTicket, time.Millisecond, make(chan struct{}, 1)
		if len(s.servers) > 1 {
			// All servers must put the line in the same order.
			c.ticket = time.Now().UnixMicro()
		}
		s.mu.Lock()
		s.waiters[id] = c.wake
		s.mu.Unlock()
	}
	return c
}

func (s *Store) maxGrace() time.Duration { return s.engine.Timeout / 8 }

func (c *contender) Try(ctx context.Context) (int64, error) {
	token, err := c.tryOnce(ctx)
	if err == nil {
		return token, nil
	}
	if hasCode(err, "CROSSSLOT") {
		// The address hides a cluster, which shows in no other way.
		c.sharded.Store(true)
		token, err = c.tryOnce(ctx)
	}
	return token, c.explain(err)
}

// tryOnce asks every server for its vote, and counts them.
func (c *contender) tryOnce(ctx context.Context) (int64, error) {
	if err := c.checkName(c.name); err != nil {
		return 0, err
	}
	c.keys = c.keysOf(c.name, c.id)
	c.attempt++
	c.retryIn = c.poll()
	until := c.engine.Deadline(time.Now())
	skip, spare := c.lagging(), len(c.servers)-c.majority()
	r := c.askNow(ctx, skip, c.requestVote())

	var token int64
	var granted, busy int
	var split <-chan time.Time
count:
	for granted < c.majority() && busy < c.majority() && r.pending > 0 && len(r.outages) <= spare && len(r.refusals) <= spare {
		if split == nil && granted+busy >= c.majority() {
			split = time.After(c.grace)
		}
		select {
		case a := <-r.answers:
			v, answered := r.note(a).(vote)
			switch {
			case !answered:
			case v.granted:
				granted++
				token = v.token
			case v.delayed != nil:
				// It goes first, since the error of a failed round gives the first reason.
				r.outages = slices.Insert(r.outages, 0, v.delayed)
				c.queued(v)
			default:
				busy++
				c.queued(v)
			}
		case <-split:
			if c.grace < c.maxGrace() {
				c.grace, c.retryIn = 2*c.grace, 0
			}
			break count
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}

	if granted >= c.majority() && time.Now().Before(until) {
		c.until.Store(&until)
		return token, nil
	}
	if c.wake != nil && len(c.servers) > 1 && busy < len(c.servers) {
		c.ask(skip, c.request(giveBack, c.attempt, c.ticket, c.patience().Milliseconds()))
	}
	switch {
	case granted >= c.majority():
		return 0, engine.Unavailable(errors.New("the lock had expired when its grant arrived"))
	case granted+busy >= c.majority():
		return 0, lease.ErrBusy
	}
	return 0, r.failure(spare)
}

// queued notes the vote of a server that did not grant the lock.
func (c *contender) queued(v vote) {
	if v.expiresIn >= 0 {
		c.retryIn = min(c.retryIn, v.expiresIn+time.Millisecond)
	}
	c.ticket = v.ticket
}

func (c *contender) Wait(ctx context.Context) error {
	c.listen()
	select {
	case <-c.wake:
	case <-time.After(c.retryIn):
	case <-ctx.Done():
	}
	return nil
}

func (c *contender) ValidUntil() time.Time { return *c.until.Load() }

func (c *contender) Keep(ctx context.Context) error {
	for engine.Sleep(ctx, time.Until(c.engine.RenewAt(c.ValidUntil()))) {
		for failures := 0; ; failures++ {
			renewed, lost := c.renew(ctx)
			if lost {
				return errKeyGone
			}
			if renewed || !c.engine.Pause(ctx, failures) {
				break
			}
		}
	}
	return ctx.Err()
}

// renew makes one attempt to move the deadline.
func (c *contender) renew(ctx context.Context) (renewed, lost bool) {
	until := c.engine.Deadline(time.Now())
	r := c.ask(nil, c.request(renew, c.attempt, c.engine.TTL.Milliseconds(), len(c.servers) > 1))
	var votes [adopted + 1]int
	for r.pending > 0 {
		select {
		case a := <-r.answers:
			if outcome, ok := r.note(a).(int64); ok {
				votes[outcome]++
			}
		case <-ctx.Done():
			return false, false
		}
		if votes[notOurs]+votes[adopted] >= c.majority() {
			return false, true
		}
		// An adopted key continues the hold only if the old ones were still valid.
		if votes[extended]+votes[adopted] >= c.majority() && time.Now().Before(c.ValidUntil()) {
			c.until.Store(&until)
			return true, false
		}
	}
	return false, false
}
