package main

import (
	"time"

	"github.com/docent-go/docent/internal/liveness"
	realsession "github.com/docent-go/docent/internal/session"
)

// dialer is the part of a session that makes its connections.
//
// It picks a server at random, as a load balancer would. So it cannot avoid one that still
// holds an unanswered write, and the line has to cope with writes that land late.
type dialer struct {
	// conn is the connection in use or being made, or nil during a pause.
	conn *connection
	// connections are those that may still have messages on their way.
	connections []*connection
	// failures counts the attempts since the last connection.
	failures int
}

func (s *session) dial() {
	if s.stopped {
		return
	}
	conn := s.connect(s.world.random.IntN(s.world.servers))
	s.conn = conn
	patience := s.Timeout() / 3
	if s.stake() != liveness.Nothing {
		patience = s.Timeout() / 12
	}
	s.after(patience, func() {
		if !conn.greeted {
			conn.close("no answer to the handshake")
		}
	})
}

// redial follows the end of a connection or of an attempt.
func (s *session) redial(wasGreeted bool) {
	w := s.world
	s.failures++
	if wasGreeted {
		s.failures = 0
	}
	var pause time.Duration
	if s.failures > 0 && s.failures%w.servers == 0 {
		s.unreachable()
		pause = w.about(s.Timeout() / 24)
	}
	s.after(pause, s.dial)
}

// unreachable tells the machine that every server has been tried in vain.
func (s *session) unreachable() {
	if s.cause == nil {
		s.step(func() { s.machine.Unreachable(realsession.ErrOffline) })
		s.judgeUnreachable()
	}
}
