package wire

import (
	"net"
	"slices"
	"time"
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
	if slices.ContainsFunc(s.inFlight, func(c *Call) bool { return c.Kind >= Create && !c.renewal }) {
		s.undrained = append(s.undrained, l.peer())
	}
}

// peer tells apart the servers behind one name.
func (l *link) peer() string {
	if addr, ok := l.RemoteAddr().(*net.TCPAddr); ok {
		return addr.String()
	}
	return l.server
}

func (s *Session) needsDrain(l *link) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.undrained, l.peer())
}

// drain uses up the link on a throwaway session. Its Sync joins the leader's queue behind
// all that this server was sent before.
func (d *dialer) drain(l *link) error {
	defer l.Close()
	s := d.session
	var hello []byte
	// Version 0, no zxid seen, the timeout, and no session yet.
	for _, field := range []int32{0, 0, 0, int32(s.config.SessionTimeout.Milliseconds()), 0, 0} {
		hello = appendInt32(hello, field)
	}
	_, err := l.exchange(appendBytes(nil, appendBytes(hello, make([]byte, passwordSize))))
	if err == nil {
		err = l.authenticate()
	}
	if err == nil {
		// A link that is just quick enough for a handshake must be quick enough for this.
		patience, _ := d.limits()
		_ = l.SetDeadline(time.Now().Add(patience))
		_, err = l.request(xidPrelude, opSync, rootPath)
	}
	if err != nil {
		return err
	}
	l.closeSession()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.undrained = slices.DeleteFunc(s.undrained, func(peer string) bool { return peer == l.peer() })
	return nil
}
