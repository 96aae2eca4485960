package zkmodel

// A call is a request that a server has taken and not yet answered.
type call struct {
	Reply
	conn    *Conn
	logins  logins // as they were when the request arrived
	write   bool
	waiting bool // for the leader
}

// A localSession is what one server has of a session that is connected to it, or was.
type localSession struct {
	id   int64
	conn *Conn // nil if it has closed
	// calls are answered in order, so a read waits behind a write or a sync. That holds even
	// if the write came on an earlier connection to this server [CommitProcessor].
	calls queue[*call]
}

// attach makes c the session's only connection to this server.
func (s *server) attach(c *Conn, id int64) {
	s.hangUpOn(id)
	session := s.sessions[id]
	if session == nil {
		session = &localSession{id: id}
		s.sessions[id] = session
	}
	session.conn = c
	c.session = session
}

func (s *server) detach(c *Conn) {
	s.dataWatches.removeAll(c)
	s.childWatches.removeAll(c)
	c.session.conn = nil
	s.forgetIfIdle(c.session)
}

func (s *server) hangUpOn(id int64) {
	session := s.sessions[id]
	if session != nil && session.conn != nil {
		session.conn.hangUp()
	}
}

func (s *server) forgetIfIdle(session *localSession) {
	if session.conn == nil && session.calls.len() == 0 && s.sessions[session.id] == session {
		delete(s.sessions, session.id)
	}
}

// revalidate asks the leader whether a session that a client wants to resume is alive.
func (s *server) revalidate(c *Conn) {
	if s.leader != nil {
		c.greet(s.leader.revalidate(c, nil))
		return
	}
	s.follower.revalidate(c)
}

// submit takes a request from a client [ZooKeeperServer].
func (s *server) submit(conn *Conn, r *Request, write bool) {
	// The leader ignores a session that it is closing, and hangs up when that commits.
	if s.leader != nil && r.Op != opCreateSession && !s.leader.touch(conn) {
		return
	}
	c := &call{conn: conn, logins: conn.logins, write: write, waiting: write}
	c.Request = r
	c.Op = r.Op
	conn.session.calls.push(c)
	switch {
	case s.follower != nil:
		s.follower.submit(c)
	case write:
		s.leader.prepare(c, nil)
	default:
		// This includes a sync, which the leader answers without asking anyone.
		c.Code = s.leader.checkSession(conn.session.id, nil)
	}
	s.answerCalls(conn.session)
}

// complete ends a call's wait for the leader.
func (s *server) complete(c *call) {
	c.waiting = false
	s.answerCalls(c.conn.session)
}

func (s *server) answerCalls(session *localSession) {
	for session.calls.len() > 0 && !session.calls.first().waiting {
		s.answer(session.calls.pop())
	}
	s.forgetIfIdle(session)
}

func (s *server) answer(c *call) {
	switch {
	case c.conn.closed:
	case c.Code == SessionMoved:
		c.conn.hangUp()
	case c.Op == opCreateSession:
		c.conn.greet(true)
	default:
		if !c.write && c.Code == OK {
			c.Code = s.read(c)
		}
		c.Zxid = s.applied.Zxid
		c.conn.client.Replied(&c.Reply)
	}
}
