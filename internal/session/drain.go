package session

import (
	"errors"
	"net"
	"slices"

	"github.com/docent-go/docent/internal/proto"
)

// A write that went unanswered may be stuck between a follower and its leader, and
// arrive after we have moved to another server, found no trace of it and sent it again.
// The leader then refuses it, since the session has moved. But a handshake that we send
// to the first server meanwhile travels right behind the write, and the leader handles
// handshakes ahead of its queue: the session moves back, and the write is applied late.
//
// So a server that may hold such a write gets no handshake until it has been drained.

// noteUnanswered remembers the link's server if it may hold a write. A lone server
// handles everything in order, and a late renewal changes nothing.
func (s *Session) noteUnanswered(l *link) {
	if s.alone {
		return
	}
	if slices.ContainsFunc(s.flow.inFlight, func(c *Call) bool { return c.Kind.Write() && !c.renewal }) {
		s.undrained = append(s.undrained, l.peer())
	}
}

// peer tells apart the servers behind one name.
func (l *link) peer() string {
	if addr, ok := l.conn.RemoteAddr().(*net.TCPAddr); ok {
		return addr.String()
	}
	return l.server
}

func (s *Session) needsDrain(l *link) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.undrained, l.peer())
}

var errDrained = errors.New("the connection was used to drain its server")

// drain uses up the link on a throwaway session, and returns errDrained if that succeeds. Its
// Sync joins the leader's queue behind all that this server was sent before.
func (p prelude) drain() error {
	s := p.session
	err := p.shakeHands(&proto.Handshake{Timeout: s.config.SessionTimeout})
	if err == nil {
		err = p.authenticate()
	}
	if err == nil {
		_, err = p.request(proto.Op{Kind: proto.Sync, Path: "/"})
	}
	if err != nil {
		return err
	}
	p.closeSession()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.undrained = slices.DeleteFunc(s.undrained, func(peer string) bool { return peer == p.peer() })
	return errDrained
}
