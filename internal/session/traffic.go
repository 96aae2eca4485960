package session

import (
	"errors"
	"fmt"
	"time"

	"github.com/docent-go/docent/internal/liveness"
	"github.com/docent-go/docent/internal/proto"
)

// Flow control has to guess how large a reply will be, and cannot split one. This file has what
// keeps a session and its leases alive when the connection is busy for long all the same.

// slowestUpload is in bytes a second.
const slowestUpload = 100_000

var (
	errBacklog      = errors.New("its backlog would have cost a lease")
	errReplyTooSlow = fmt.Errorf("%w: its reply takes so long on this link that a lease would be lost; "+
		"read it with a client that holds none, or raise the session timeout", ErrTooLarge)
)

// progress has the tracker record that part of a long frame has crossed the link.
func (s *Session) progress(l *link, record func(*liveness.Tracker, time.Time)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l == s.link {
		record(&s.life, time.Now())
	}
}

// awaitReply is called when another call has become the oldest in flight.
//
// A server says nothing until it has a whole request, and the system's buffers hide how much
// of that has gone. So silence does not count for as long as the request may take on a slow link.
func (s *Session) awaitReply(now time.Time) {
	if size := s.flow.inFlight[0].size; size > largeRequest {
		s.life.Progress(now.Add(time.Duration(size) * time.Second / slowestUpload))
	}
}

// tendTraffic looks after a connection that owes replies. The function that it returns, if
// any, must be called without the mutex.
func (s *Session) tendTraffic(now time.Time) (tell func()) {
	if !s.life.Online() || len(s.flow.inFlight) == 0 {
		return nil
	}
	timeout := s.life.Timeout()
	oldest := s.flow.inFlight[0]
	// A new connection leaves the backlog behind, and its handshake and one write give a whole new deadline.
	if s.holds > 0 && !oldest.own && s.life.Deadline().Sub(now) <= timeout/8 && now.Sub(s.link.greeted) > timeout/8 {
		arriving := !oldest.Kind.Write() && s.life.Silence(now) < timeout/16
		if arriving && now.Sub(s.flow.awaitedSince) > timeout/3 {
			// It had the link to itself, so another try would end the same way.
			tell = s.failAll([]*Call{oldest}, errReplyTooSlow, nil)
		}
		s.hangUp(errBacklog)
		return tell
	}
	// No further Sync is sent while one is unanswered, but the server must keep hearing from us.
	if now.Sub(s.link.lastSent) >= timeout/8 && len(s.flow.own.waiting) == 0 {
		s.sendOwn(&Call{Op: proto.Op{Kind: proto.Ping}}, nil)
	}
	return nil
}
