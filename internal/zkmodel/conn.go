package zkmodel

import (
	"encoding/binary"
	"time"
)

// A Conn is a server's end of a client's connection. The model has no network between
// clients and servers: the caller puts a [Link] in each direction, if it wants one.
type Conn struct {
	server  *server
	client  Client
	session *localSession // nil if the handshake was refused
	timeout time.Duration
	logins  logins

	greeted bool
	closed  bool
	noted   bool       // is in the follower's next report
	unread  []*Request // were sent before the greeting
}

// Connect hands a handshake to a server. The server hangs up without a greeting if it is not
// serving, or if the client has seen a later zxid than it has.
func (e *Ensemble) Connect(server int, h Handshake, client Client) *Conn {
	s := e.servers[server]
	c := &Conn{server: s, client: client}
	c.timeout = min(max(h.Timeout, e.config.MinSessionTimeout), e.config.MaxSessionTimeout)
	switch {
	case !s.serving() || h.LastZxid > s.applied.Zxid:
		c.hangUp()
	case h.SessionID == 0:
		e.sessionsOpened++
		s.attach(c, int64(server+1)<<56|e.sessionsOpened)
		s.submit(c, &Request{Op: opCreateSession}, true)
	default:
		// The session's earlier connection to this server goes even if the password is wrong.
		s.attach(c, h.SessionID)
		if h.Password == passwordOf(h.SessionID) {
			s.revalidate(c)
		} else {
			c.greet(false)
		}
	}
	return c
}

// passwordOf derives a session's password, which no server stores.
func passwordOf(session int64) Password {
	var p Password
	binary.BigEndian.PutUint64(p[:], uint64(session))
	binary.BigEndian.PutUint64(p[8:], ^uint64(session))
	return p
}

// Send hands a request to the server. It does nothing once the connection is closed.
func (c *Conn) Send(r *Request) {
	if c.closed {
		return
	}
	if !c.greeted {
		c.unread = append(c.unread, r)
		return
	}
	switch r.Op {
	case OpAuth:
		c.authenticate(r)
	case OpCreate, OpCreate2, OpCreateContainer, OpCreateTTL, OpDelete, OpSetData, OpSetACL, OpMulti, OpClose:
		c.server.submit(c, r, true)
	case OpExists, OpGetData, OpGetACL, OpGetChildren, OpGetChildren2, OpGetAllChildrenNumber, OpGetEphemerals,
		OpMultiRead, OpSync, OpPing, OpSetWatches, OpSetWatches2, OpAddWatch, OpRemoveWatches:
		c.server.submit(c, r, false)
	default:
		c.replyAtOnce(r, Unimplemented)
		c.hangUp()
	}
}

// Close tells the server that the connection has ended. Its watches go. Its session stays,
// and so do the writes that are on their way to the leader.
func (c *Conn) Close() {
	if c.closed {
		return
	}
	c.closed = true
	if c.session != nil {
		c.server.detach(c)
	}
}

func (c *Conn) hangUp() {
	if !c.closed {
		c.Close()
		c.client.HungUp()
	}
}

func (c *Conn) greet(valid bool) {
	if c.closed {
		return
	}
	if !valid {
		c.client.Greeted(Greeting{})
		c.hangUp()
		return
	}
	c.client.Greeted(Greeting{SessionID: c.session.id, Password: passwordOf(c.session.id), Timeout: c.timeout})
	if len(c.unread) == 0 {
		c.greeted = true
		return
	}
	// The server may be in the middle of a commit, so it reads on in an event of its own.
	c.server.clock.After(0, func() {
		c.greeted = true
		for _, r := range c.unread {
			c.Send(r)
		}
		c.unread = nil
	})
}

// authenticate is no sign of life from the session.
func (c *Conn) authenticate(r *Request) {
	if r.Malformed {
		c.hangUp()
		return
	}
	logins, known := c.logins.with(r.Scheme, r.Data)
	if !known {
		c.replyAtOnce(r, AuthFailed)
		c.hangUp()
		return
	}
	c.logins = logins
	c.replyAtOnce(r, OK)
}

// replyAtOnce sends a reply without a zxid, ahead of any that the session still waits for.
func (c *Conn) replyAtOnce(r *Request, code Code) {
	c.client.Replied(&Reply{Request: r, Result: Result{Op: r.Op, Code: code}})
}
