package session

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docent-go/docent/internal/proto"
)

// A server hangs up, without a word, on a request above its jute.maxbuffer, and some do so on
// one that they do not know. That looks like any broken connection, and its sender would try for ever.
//
// So each large or newer request that is in flight when a connection breaks counts against its
// class. Until one of that class is answered, its requests go alone, which tells the guilty from
// those that were merely beside them. When the count reaches its limit they are refused for a
// while, with the likely cause. A break with no such request in flight shows that the network
// is at fault, and clears the counts.

const (
	// largeRequest is a size that every server accepts.
	largeRequest = 8 << 10
	// mostBreaks lets an operation with the default retry policy end with the cause.
	mostBreaks = 5
	// mostBreaksIfProven is for a class that a server has answered before.
	mostBreaksIfProven = 20
	refusalPeriod      = time.Minute
)

// suspects are a pool's counts, since they must outlast a session.
type suspects struct {
	// active is set while any class has a count, so that other calls need not take the mutex.
	active atomic.Bool

	mu       sync.Mutex
	features [proto.Features]class
	large    class
	// suspectSize is the smallest that has counted against large, and provenSize the largest that has been answered.
	suspectSize, provenSize int
}

// A class is the requests that need one feature, or the large ones.
type class struct {
	breaks       int
	proven       bool
	refusedUntil time.Time
	// denied means that a server has said that it lacks the feature.
	denied bool
}

func (c *class) countBreak(now time.Time) {
	c.breaks++
	if c.breaks >= mostBreaksIfProven || c.breaks >= mostBreaks && !c.proven {
		c.refusedUntil = now.Add(refusalPeriod)
	}
}

func (u *suspects) exist() bool { return u.active.Load() }

// update must follow every change to the counts.
func (u *suspects) update() {
	u.active.Store(u.large.breaks > 0 || slices.ContainsFunc(u.features[:], func(c class) bool { return c.breaks > 0 }))
}

// connectionBroke counts a break against the calls that were in flight.
func (u *suspects) connectionBroke(inFlight []*Call, now time.Time) {
	var needed [proto.Features]bool
	largest := 0
	for _, c := range inFlight {
		needed[c.needs()] = true
		largest = max(largest, c.size)
	}
	needed[proto.Basic] = false

	u.mu.Lock()
	defer u.mu.Unlock()
	defer u.update()
	if largest <= largeRequest && !slices.Contains(needed[:], true) {
		u.clearCounts(now)
		return
	}
	for feature := range proto.Features {
		if needed[feature] {
			u.features[feature].countBreak(now)
		}
	}
	if largest > largeRequest {
		if u.large.breaks == 0 || largest < u.suspectSize {
			u.suspectSize = largest
		}
		u.large.proven = u.suspectSize <= u.provenSize
		u.large.countBreak(now)
	}
}

// clearCounts spares the classes that are being refused, since no request of theirs could be in flight.
func (u *suspects) clearCounts(now time.Time) {
	forgive := func(c *class) {
		if !now.Before(c.refusedUntil) {
			c.breaks = 0
		}
	}
	forgive(&u.large)
	for i := range u.features {
		forgive(&u.features[i])
	}
}

// answered clears the classes of a call that a server has answered.
func (u *suspects) answered(c *Call, code proto.Code, now time.Time) {
	feature := c.needs()
	if feature == proto.Basic && c.size <= largeRequest {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.features[feature] = class{proven: true}
	if code == proto.Unimplemented && feature != proto.Basic {
		// ZooKeeper 3.4 hangs up after saying so, and so is not asked again for a while.
		u.features[feature] = class{breaks: mostBreaks, refusedUntil: now.Add(refusalPeriod), denied: true}
	}
	u.provenSize = max(u.provenSize, c.size)
	if c.size >= u.suspectSize {
		u.large = class{}
	}
	u.update()
}

// include reports whether the call belongs to a class with a count.
func (u *suspects) include(c *Call) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.features[c.needs()].breaks > 0 || u.large.breaks > 0 && c.size >= u.suspectSize
}

// refusal returns the likely cause if the call is not to be sent, and otherwise nil.
func (u *suspects) refusal(c *Call, now time.Time) error {
	if !u.exist() {
		return nil
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	switch feature := c.needs(); {
	case c.size >= u.suspectSize && now.Before(u.large.refusedUntil):
		return fmt.Errorf("%w: the connection broke every time that %d bytes were sent; the server's jute.maxbuffer is probably "+
			"lower than the client's limit (see WithMaxRequestSize), or else the link is too slow for so much", ErrTooLarge, u.suspectSize)
	case now.Before(u.features[feature].refusedUntil) && u.features[feature].denied:
		return unsupported(feature, notImplemented)
	case now.Before(u.features[feature].refusedUntil):
		return unsupported(feature, "the server hung up every time, and probably lacks")
	}
	return nil
}

const notImplemented = "the server does not implement"

// unsupported returns the error for a feature that a server lacks.
func unsupported(feature proto.Feature, finding string) error {
	text := fmt.Sprintf("%s %v", finding, feature)
	if feature == proto.Containers {
		text += "; give recipes the WithPersistentDirectory option"
	}
	return proto.Alias(text, errors.ErrUnsupported)
}

// mayWriteBesideSuspects keeps a suspect call alone on the connection. While one waits for that,
// nothing else is sent but the session's own calls.
func (s *Session) mayWriteBesideSuspects(c *Call) bool {
	suspects := &s.pool.suspects
	if suspects.include(c) {
		return len(s.flow.inFlight) == 0
	}
	for _, l := range [...]*lane{&s.flow.urgent, &s.flow.ordinary} {
		if first := s.firstIn(l); first != nil && suspects.include(first) {
			return false
		}
	}
	return len(s.flow.inFlight) == 0 || !suspects.include(s.flow.inFlight[0])
}
