package session

import (
	"context"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
)

// Submit queues calls, to be written in order and without waiting for each other's
// replies. They must all be Urgent, or none. If it returns an error, none is sent and no Done is
// called; a [Transient] one means that there is no connection now. A call is never carried
// over to another connection.
func (s *Session) Submit(calls ...*Call) error {
	for _, c := range calls {
		if err := s.CheckSize(c); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.usable(); err != nil {
		return err
	}
	if err := s.count(calls); err != nil {
		return err
	}
	s.enqueue(calls...)
	return nil
}

// enqueue puts a burst of calls in their lane. The session must be connected.
func (s *Session) enqueue(calls ...*Call) {
	burst := s.calls
	for _, c := range calls {
		c.burst = burst
		c.serial = s.calls
		s.calls++
		if c.Watcher != nil {
			c.unwatches = c.Watcher.unwatches
		}
		lane := s.flow.laneOf(c)
		lane.waiting = append(lane.waiting, c)
	}
	s.link.wakeWriter()
}

// sendOwn sends a request of the session's own, ahead of all others. The session must be connected.
// done, if not nil, is called under the session's mutex.
func (s *Session) sendOwn(c *Call, done func(*Reply)) {
	c.own = true
	c.Done = func(r *Reply) {
		if done != nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			done(r)
		}
	}
	s.enqueue(c)
}

// Do submits calls, whose Done it sets, and waits for their replies or for ctx.
// It does not wait for a connection.
func (s *Session) Do(ctx context.Context, calls ...*Call) []*Reply {
	replies := make([]*Reply, len(calls))
	done := make(chan struct{}, len(calls))
	for i, c := range calls {
		c.Done = func(r *Reply) {
			replies[i] = r
			done <- struct{}{}
		}
	}
	err := ctx.Err()
	if err == nil {
		err = s.submitWithRoom(ctx, calls)
	}
	if err != nil {
		for i := range replies {
			replies[i] = &Reply{Err: err}
		}
		return replies
	}
	cancelled := ctx.Done()
	for left := len(calls); left > 0; {
		select {
		case <-done:
			left--
		case <-cancelled:
			cancelled = nil
			s.mu.Lock()
			fail := s.failAll(calls, ctx.Err(), ctx.Err())
			s.mu.Unlock()
			fail()
		}
	}
	return replies
}

// Ask makes one call that needs nothing but a path.
func (s *Session) Ask(ctx context.Context, kind proto.Kind, path string) *Reply {
	return s.Do(ctx, &Call{Op: proto.Op{Kind: kind, Path: path}})[0]
}

// Seen returns the latest zxid in any reply.
func (s *Session) Seen() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen
}

// abandonCalls fails every call and drops every watch. Their owners are told by the
// function it returns, which must be called without the mutex.
func (s *Session) abandonCalls(ifSent, ifNot error) func() {
	calls := slices.Concat(s.flow.inFlight, s.flow.takeUnsent())
	for _, c := range calls {
		if c.written {
			s.budget.unanswered(c)
			s.unsynced = s.unsynced || c.Kind.Write()
		}
	}
	fail := s.failAll(calls, ifSent, ifNot)
	watchers := s.watches.clear()
	return func() {
		fail()
		for _, w := range watchers {
			w.Notify(proto.Event{Type: zk.EventNotWatching})
		}
	}
}

// failAll marks calls as finished, so that those still waiting are never written.
// The function it returns calls their Done.
func (s *Session) failAll(calls []*Call, ifSent, ifNot error) func() {
	var failed []*Call
	var replies []*Reply
	for _, c := range calls {
		if c.finished {
			continue
		}
		c.finished = true
		r := &Reply{Err: ifNot}
		if c.written {
			r = &Reply{Err: ifSent, Unanswered: true, Before: s.seen}
		} else {
			s.budget.uncount(c)
		}
		failed = append(failed, c)
		replies = append(replies, r)
	}
	return func() {
		for i, c := range failed {
			c.Done(replies[i])
		}
	}
}
