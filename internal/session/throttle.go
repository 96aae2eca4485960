package session

import (
	"errors"
	"time"

	"github.com/docent-go/docent/internal/proto"
)

// A busy server may answer a request with "throttled", which means that it has not executed
// it. The connection is sound, so the call is sent again there, after a pause.
//
// By then the server may have executed the calls behind it, and the calls of one burst rely on
// their order. A read behind it is therefore sent again too. A write cannot be undone. If one
// has overtaken it, the connection is dropped, and the callers find out what happened as after any break.

const firstThrottlePause = 5 * time.Millisecond

var errOvertaken = errors.New("the server throttled a request, and executed a write that had to follow it")

// throttling is what a call has to do with throttled calls.
type throttling struct {
	// pause is the last that it has had for being throttled itself.
	pause time.Duration
	// repeat marks a read in flight behind a throttled call.
	repeat bool
	// overtakes marks a write in flight behind one.
	overtakes bool
}

// repeatIfThrottled is called with each answered call. It reports whether that has been queued to be sent again.
func (s *Session) repeatIfThrottled(c *Call, code proto.Code, now time.Time) bool {
	f := &s.flow
	repeat := c.throttling.repeat
	if repeat {
		f.awaitedRepeats--
	}
	c.throttling.repeat = false
	c.throttling.overtakes = false
	// By the time of a repeat, the watches that it removes could be new ones.
	if code == proto.Throttled && c.Kind != proto.RemoveWatches {
		repeat = true
		c.throttling.pause = min(max(2*c.throttling.pause, firstThrottlePause), s.life.Timeout()/48)
		f.pausedUntil = now.Add(c.throttling.pause)
		s.wakeKeeperBy(f.pausedUntil)
		s.markCallsBehind(c)
	}
	if repeat {
		c.early = nil
		lane := f.laneOf(c)
		lane.repeats = append(lane.repeats, c)
		s.link.heldBack.Store(true)
	}
	return repeat
}

// markCallsBehind marks the calls in flight that have to follow a throttled one.
func (s *Session) markCallsBehind(throttled *Call) {
	// After a reconnect, every read has to follow the first renewal, in order to see unanswered writes.
	barrier := throttled.renewal && s.unsynced
	for _, c := range s.flow.inFlight {
		sameBurst := c.burst == throttled.burst
		switch {
		case c.own || c.throttling.repeat:
		case c.Kind.Write():
			c.throttling.overtakes = c.throttling.overtakes || sameBurst && !c.Urgent
		case sameBurst || barrier:
			c.throttling.repeat = true
			s.flow.awaitedRepeats++
		}
	}
}
