package session

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/docent-go/docent/internal/proto"
)

// A busy server may answer a request with "throttled", which means that it has not executed
// it. The connection is sound, so the call is sent again there, after a pause, and once the
// calls in flight have been answered.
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
	c.throttling.repeat = false
	c.throttling.overtakes = false
	// By the time of a repeat, the watches that it removes could be new ones.
	if code == proto.Throttled && c.Kind != proto.RemoveWatches {
		repeat = true
		c.throttling.pause = min(max(2*c.throttling.pause, firstThrottlePause), s.life.Timeout()/48)
		f.pausedUntil = now.Add(c.throttling.pause)
		f.draining = true
		s.wakeKeeperBy(f.pausedUntil)
		s.markCallsBehind(c)
	}
	if f.urgent.calls+f.ordinary.calls == 0 {
		f.draining = false
	}
	if repeat {
		c.early = nil
		f.laneOf(c).repeat(c)
		s.link.heldBack.Store(true)
	}
	return repeat
}

// repeat queues a call in its old place among those that are to be sent again.
func (l *lane) repeat(c *Call) {
	i, _ := slices.BinarySearchFunc(l.repeats, c, func(a, b *Call) int { return cmp.Compare(a.serial, b.serial) })
	l.repeats = slices.Insert(l.repeats, i, c)
}

// markCallsBehind marks the calls in flight that have to follow a throttled one.
func (s *Session) markCallsBehind(throttled *Call) {
	// After a reconnect, every read has to follow the first renewal, in order to see unanswered writes.
	barrier := throttled.renewal && s.unsynced
	// repeated has the bursts of which an earlier call will be sent again.
	repeated := map[uint64]bool{throttled.burst: true}
	for _, c := range s.flow.inFlight {
		switch {
		case c.own:
		case c.Kind.Write():
			c.throttling.overtakes = c.throttling.overtakes || repeated[c.burst] && !c.Urgent
		case repeated[c.burst] || barrier:
			c.throttling.repeat = true
			repeated[c.burst] = true
		}
	}
}
