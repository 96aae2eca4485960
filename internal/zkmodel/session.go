package zkmodel

import (
	"slices"
	"time"
)

// A trackedSession is what the leader knows of a session [SessionTrackerImpl]. The leader
// forgets a session when it decides to close it, which is before that commits.
type trackedSession struct {
	// heard is when the leader last heard of it.
	heard   time.Duration
	expires time.Duration
	// owner is the follower through which the session may write, or nil for the leader itself.
	// A new leader knows no owners, and takes the first server that it hears from.
	owner    *follower
	hasOwner bool
}

func (s *trackedSession) moveTo(owner *follower) {
	s.owner = owner
	s.hasOwner = true
}

// trackOpenSessions gives every session a whole timeout, however long it has been silent.
func (l *leader) trackOpenSessions() {
	if len(l.server.timeouts) == 0 {
		return
	}
	first := time.Duration(1<<63 - 1)
	for id, timeout := range l.server.timeouts {
		expires := l.bucket(timeout)
		l.sessions[id] = &trackedSession{heard: l.clock.elapsed, expires: expires}
		first = min(first, expires)
	}
	l.checkExpiryAt(first)
}

func (l *leader) track(id int64, timeout time.Duration) *trackedSession {
	s := &trackedSession{heard: l.clock.elapsed, expires: l.bucket(timeout)}
	l.sessions[id] = s
	l.checkExpiryAt(s.expires)
	return s
}

// touch puts off the expiry of a connection's session, and reports whether that is alive.
func (l *leader) touch(c *Conn) bool {
	s := l.sessions[c.session.id]
	if s == nil {
		return false
	}
	s.heard = l.clock.elapsed
	s.expires = l.bucket(c.timeout)
	l.checkExpiryAt(s.expires)
	return true
}

// bucket returns the first tick boundary that is more than timeout from now [ExpiryQueue].
func (l *leader) bucket(timeout time.Duration) time.Duration {
	return (l.clock.elapsed + timeout).Truncate(l.config.Tick) + l.config.Tick
}

// revalidate handles a handshake that resumes a session, and reports whether that is alive.
func (l *leader) revalidate(c *Conn, from *follower) bool {
	if !l.touch(c) {
		return false
	}
	l.sessions[c.session.id].moveTo(from)
	return true
}

func (l *leader) checkSession(id int64, from *follower) Code {
	s := l.sessions[id]
	switch {
	case s == nil:
		return SessionExpired
	case s.hasOwner && s.owner != from:
		return SessionMoved
	}
	s.moveTo(from)
	return OK
}

// checkExpiryAt makes sure that the sessions are looked at no later than due.
func (l *leader) checkExpiryAt(due time.Duration) {
	if l.nextExpiry == 0 || due < l.nextExpiry {
		l.nextExpiry = due
		l.clock.at(due, l.expireOverdue)
	}
}

func (l *leader) expireOverdue() {
	now := l.clock.elapsed
	if !l.inOffice() || now != l.nextExpiry {
		return
	}
	var overdue []int64
	var next time.Duration
	for id, s := range l.sessions {
		if s.expires <= now {
			overdue = append(overdue, id)
		} else if next == 0 || s.expires < next {
			next = s.expires
		}
	}
	l.nextExpiry = 0
	if next != 0 {
		l.checkExpiryAt(next)
	}
	slices.Sort(overdue)
	for _, id := range overdue {
		l.expire(id)
	}
}

func (l *leader) expire(id int64) {
	delete(l.sessions, id)
	l.requests.Send(func() {
		if l.inOffice() {
			d := l.newDraft(SessionExpiry, id)
			d.removeEphemerals()
			l.propose(d.txn)
		}
	})
}
