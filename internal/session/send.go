package session

import (
	"math"
	"time"

	"github.com/docent-go/docent/internal/liveness"
	"github.com/docent-go/docent/internal/proto"
)

// writeSize is how much is written at once. The next batch begins with the session's own calls.
const writeSize = 32 << 10

// write sends the session's calls until the link fails.
func (l *link) write() {
	var calls []*Call
	var frames []byte
	for {
		calls = l.session.takeCalls(l, calls[:0])
		if len(calls) == 0 {
			select {
			case <-l.writerKick:
				continue
			case <-l.failed:
				return
			}
		}
		frames = frames[:0]
		for _, c := range calls {
			request := c.protoRequest()
			frames = request.Append(frames, c.xid)
		}
		clear(calls)
		if err := l.writeFrames(frames); err != nil {
			_ = l.fail(err)
			return
		}
		if cap(frames) > 4*writeSize {
			frames = nil
		}
	}
}

// writeFrames writes a long batch in pieces. That the connection takes one after another shows that it is alive.
func (l *link) writeFrames(frames []byte) error {
	for len(frames) > 0 {
		n := min(len(frames), 2*writeSize)
		if _, err := l.conn.Write(frames[:n]); err != nil {
			return err
		}
		frames = frames[n:]
		if len(frames) > 0 {
			l.session.progress(l, (*liveness.Tracker).Progress)
		}
	}
	return nil
}

// takeCalls appends to calls those that may be written to l now, and counts them as in flight.
func (s *Session) takeCalls(l *link, calls []*Call) []*Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l != s.link {
		return calls
	}
	now := time.Now()
	size := 0
	heldBack := false
	for _, lane := range s.flow.lanes() {
		for c := s.firstIn(lane); c != nil && size < writeSize; c = s.firstIn(lane) {
			if err := s.pool.suspects.refusal(c, now); err != nil {
				c.refuse(err)
			}
			if !s.mayWrite(lane, c, now) {
				heldBack = true
				break
			}
			s.beginFlight(shift(lane.queue()), now)
			calls = append(calls, c)
			size += c.size
		}
	}
	l.heldBack.Store(heldBack)
	return calls
}

// firstIn returns a lane's first call, or nil. It drops those that their callers have given up.
func (s *Session) firstIn(l *lane) *Call {
	for len(*l.queue()) > 0 {
		c := (*l.queue())[0]
		if !c.finished {
			return c
		}
		s.budget.uncount(shift(l.queue()))
		l.heldSince = time.Time{}
	}
	return nil
}

// mayWrite reports whether the first call of a lane may go now.
func (s *Session) mayWrite(l *lane, c *Call, now time.Time) bool {
	f := &s.flow
	switch {
	case now.Before(f.pausedUntil):
		return false
	case c.own:
		return true
	case f.draining, s.watches.mustWait(c):
		return false
	case s.pool.suspects.exist() && !s.mayWriteBesideSuspects(c):
		return false
	}
	c.cost = l.costOf(c)
	if c.cost <= f.window {
		return l.calls < mostInFlight && l.cost+c.cost <= f.window
	}
	return l.calls == 0 && s.hasTimeForLongCall(l, now)
}

// hasTimeForLongCall reports whether a call that is larger than the window may go. No renewal
// gets through until it is over, so it waits for the deadline to be as far away as it gets.
// On a link whose round trip is too long for that, it goes after half a timeout all the same.
func (s *Session) hasTimeForLongCall(l *lane, now time.Time) bool {
	if s.holds == 0 || s.life.Deadline().Sub(now) >= s.life.Comfortable() {
		return true
	}
	if l.heldSince.IsZero() {
		l.heldSince = now
	}
	return now.Sub(l.heldSince) >= s.life.Timeout()/2
}

// These xids mark the session's own requests, so that a relay in a test can tell them from a caller's.
const (
	preludeXid   = -101
	keepAliveXid = -102
)

// beginFlight counts a call as written.
func (s *Session) beginFlight(c *Call, now time.Time) {
	switch {
	case c.Kind == proto.Ping, c.refusal != nil:
		c.xid = proto.PingXid
	case c.Kind == proto.Sync && c.own:
		c.xid = keepAliveXid
	default:
		s.xid = s.xid%math.MaxInt32 + 1
		c.xid = s.xid
	}
	c.written = true
	c.sent = now
	c.request = s.life.Send(now)
	c.setsWatch = s.watches.sent(c)
	s.link.lastSent = now
	s.flow.sent(c)
	if len(s.flow.inFlight) == 1 {
		s.awaitReply(now)
	}
}
