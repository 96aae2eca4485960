package wire

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"
)

// window bounds the requests awaiting replies, and so the goroutines that they
// occupy and the backlog that a renewal can find ahead of it.
const window = 512

// A queue orders a session's calls. The library does not order concurrent calls,
// so it is handed the next only when it has written the last; that also tells
// which frame is whose.
type queue struct {
	waiting  []*Call
	handed   *Call   // with the library, not yet written
	inFlight []*Call // written to the current link, oldest first
	seen     int64   // the latest zxid in any reply
}

// Submit queues calls, to be written in order and without waiting for each other's
// replies. If it returns an error, none is sent and no Done is called; a
// [Transient] one means that there is no connection now. A call is never carried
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
	s.waiting = append(s.waiting, calls...)
	s.pump()
	return nil
}

// Do submits calls, whose Done it sets, and waits for their replies or for ctx.
// It does not wait for a connection.
func (s *Session) Do(ctx context.Context, calls ...*Call) []*Reply {
	replies := make([]*Reply, len(calls))
	left, done := len(calls), make(chan struct{}, len(calls))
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
	for cancelled := ctx.Done(); left > 0; {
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

// Seen returns the latest zxid in any reply.
func (s *Session) Seen() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen
}

// pump hands the library the next call, if it may have one.
func (s *Session) pump() {
	for s.handed == nil && len(s.waiting) > 0 && len(s.inFlight) < window {
		if c := shift(&s.waiting); !c.finished {
			s.handed = c
			c.returned.Add(1)
			s.calls.Add(1)
			go s.run(c)
		}
	}
}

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

func (s *Session) run(c *Call) {
	defer s.calls.Done()
	c.run(s.conn)
	err := c.reply.Err
	c.returned.Done()
	if err == nil {
		return
	}

	s.mu.Lock()
	if s.handed != c {
		s.mu.Unlock()
		return
	}
	// The library turned the call down without writing it.
	s.handed = nil
	s.budget.uncount(c)
	s.pump()
	l, fail := s.link, s.failAll([]*Call{c}, err, err)
	s.mu.Unlock()
	fail()
	if l != nil {
		l.send(nil) // Earlier frames may have been kept back for this one.
	}
}

// writing is called by a link with each request that the library writes. It returns
// the call, or nil if the frame must be dropped, and whether another will follow at once.
func (s *Session) writing(l *link, xid int32) (c *Call, more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, s.handed = s.handed, nil
	if c.void || l != s.link {
		s.budget.uncount(c)
		c = nil
	} else {
		c.xid, c.written = xid, true
		c.request = s.life.Send(time.Now())
		s.inFlight = append(s.inFlight, c)
	}
	s.pump()
	return c, s.handed != nil
}

// awaited returns the call that must be answered next, if it has this xid.
func (s *Session) awaited(xid int32) *Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.inFlight) == 0 || s.inFlight[0].xid != xid {
		return nil
	}
	return s.inFlight[0]
}

// deliver finishes the oldest call in flight, whose reply the library has decoded.
// An error means that the link must be dropped.
func (s *Session) deliver(c *Call, zxid int64) error {
	r := &c.reply
	// A Multi carries these inside its body, where the link does not look.
	if errors.Is(r.Err, zk.ErrSessionExpired) {
		s.expired(errExpired)
		return r.Err
	}
	if code, _ := errors.AsType[serverError](r.Err); spoilsLink(int32(code)) || errors.Is(r.Err, zk.ErrSessionMoved) {
		return r.Err
	}

	s.mu.Lock()
	shift(&s.inFlight)
	s.seen = max(s.seen, zxid)
	renewed := s.answered(c)
	roomFreed := s.budget.answered(c) && s.budget.announceRoom()
	wanted, tenant := !c.finished, s.tenant
	if wanted {
		c.finished = true
		s.watches.add(c)
	}
	s.pump()
	s.mu.Unlock()

	if wanted {
		r.Zxid = zxid
		c.Done(r)
	}
	if renewed {
		tenant.Renewed()
	}
	if roomFreed {
		tenant.RoomFreed()
	}
	return nil
}

// abandonCalls fails every call and drops every watch. Their owners are told by the
// function it returns, which must be called without the mutex.
func (s *Session) abandonCalls(ifSent, ifNot error) func() {
	calls := slices.Clone(s.inFlight)
	if s.handed != nil {
		calls, s.handed.void = append(calls, s.handed), true
	}
	calls, s.waiting = append(calls, s.waiting...), nil
	s.unsynced = s.unsynced || slices.ContainsFunc(s.inFlight, func(c *Call) bool { return c.Kind >= Create })
	fail, watchers := s.failAll(calls, ifSent, ifNot), s.watches.clear()
	return func() {
		fail()
		for _, w := range watchers {
			w.Notify(Event{Type: zk.EventNotWatching})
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
		// A call that the library has taken is written after all, or it would await a reply for good.
		if c.written || c == s.handed && !c.void {
			r = &Reply{Err: ifSent, Unanswered: true, Before: s.seen}
		} else {
			s.budget.uncount(c)
		}
		failed, replies = append(failed, c), append(replies, r)
	}
	return func() {
		for i, c := range failed {
			c.Done(replies[i])
		}
	}
}
