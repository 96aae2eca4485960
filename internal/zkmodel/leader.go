package zkmodel

import (
	"slices"
	"time"
)

// A leader is one server's term as the leader [Leader]. A standalone server is a leader whose
// quorum is itself. A leader does not know when it has been deposed.
type leader struct {
	server *server
	clock  *Clock
	config *Config

	followers []*follower
	proposed  *tree // as the proposals so far will leave it
	lastZxid  int64
	// requests are those from followers and from the leader's own timers that wait to be
	// prepared. A handshake does not wait here, so it can overtake a write.
	requests *Link

	sessions   map[int64]*trackedSession
	nextExpiry time.Duration // when the sessions are looked at next, or zero

	halfTicks int
}

// A pendingSync is a follower's sync that waits for the proposals ahead of it.
type pendingSync struct {
	call *call
	from *follower
}

// lead begins a term. The server has applied all of its log.
func (s *server) lead() *leader {
	l := &leader{
		server: s, clock: s.clock, config: &s.ensemble.config,
		proposed: s.tree.clone(), lastZxid: s.applied.Zxid,
		requests: NewLink(s.clock, s.ensemble.config.QueueTime),
		sessions: map[int64]*trackedSession{},
	}
	s.leader = l
	l.trackOpenSessions()
	l.every(l.config.ReapInterval, l.reap)
	if l.config.Servers > 1 {
		l.every(l.config.Tick/2, l.heartbeat)
	}
	return l
}

func (l *leader) inOffice() bool { return l.server.leader == l }

// every calls do at intervals for as long as the term lasts.
func (l *leader) every(interval time.Duration, do func()) {
	var fire func()
	fire = func() {
		if l.inOffice() {
			do()
			l.clock.After(interval, fire)
		}
	}
	l.clock.After(interval, fire)
}

// heartbeat gives up on silent followers and pings the others. Only every second one counts
// them, so a leader outlasts its quorum by up to a tick.
func (l *leader) heartbeat() {
	for _, f := range slices.Backward(l.followers) {
		if l.clock.elapsed-f.leaderHeard >= l.config.syncTimeout() {
			l.drop(f)
		}
	}
	l.halfTicks++
	if l.halfTicks%2 == 0 && 1+len(l.followers) < l.config.quorum() {
		l.server.lookForLeader()
		return
	}
	for _, f := range l.followers {
		f.down.Send(f.onPing)
	}
}

func (l *leader) drop(f *follower) {
	l.followers = slices.DeleteFunc(l.followers, func(other *follower) bool { return other == f })
	f.closeLeaderEnd()
}

func (l *leader) closeFollowers() {
	for _, f := range l.followers {
		f.closeLeaderEnd()
	}
	l.followers = nil
}

// enqueue takes a forwarded write or sync. It is no sign of life from the session.
func (l *leader) enqueue(c *call, from *follower) {
	l.requests.Send(func() {
		switch {
		case !l.inOffice():
		case c.write:
			l.prepare(c, from)
		default:
			l.sync(c, from)
		}
	})
}

// sync answers a follower behind the commits of all that has been proposed. That takes no
// quorum if nothing is outstanding, and the answer says nothing about the session.
func (l *leader) sync(c *call, from *follower) {
	if l.server.log.len() == 0 {
		from.sendSynced(c)
		return
	}
	last := l.server.log.last()
	last.syncs = append(last.syncs, pendingSync{c, from})
}

// prepare turns a client's write into a proposal. from is nil for the leader's own clients.
func (l *leader) prepare(c *call, from *follower) {
	id := c.conn.session.id
	d := l.newDraft(Write, id)
	d.txn.call = c
	d.txn.Request = c.Request
	switch c.Op {
	case opCreateSession:
		d.txn.Kind = SessionOpened
		d.txn.Request = nil
		d.txn.timeout = c.conn.timeout
		l.track(id, c.conn.timeout).moveTo(from)
	case OpClose:
		d.txn.Kind = SessionClosed
		delete(l.sessions, id)
		d.removeEphemerals()
	default:
		d.logins = c.logins
		d.session = l.checkSession(id, from)
		d.write(&c.Reply)
		if d.txn.Code == SessionMoved {
			c.Code = SessionMoved
		}
	}
	l.propose(d.txn)
}

func (l *leader) newDraft(kind TxnKind, session int64) draft {
	l.lastZxid++
	txn := &Txn{Zxid: l.lastZxid, Session: session, Kind: kind, millis: l.clock.Now().UnixMilli()}
	return draft{txn: txn, tree: l.proposed}
}

func (l *leader) propose(txn *Txn) {
	l.server.log.push(txn)
	for _, f := range l.followers {
		f.sendProposal(txn)
	}
	l.acknowledge(txn, l.server)
}

// acknowledge notes that a server has logged a proposal, and commits what has a quorum.
func (l *leader) acknowledge(txn *Txn, by *server) {
	txn.acks = txn.acks.with(by)
	log := &l.server.log
	for log.len() > 0 && log.first().acks.len() >= l.config.quorum() {
		committed := log.pop()
		for _, f := range l.followers {
			f.down.Send(f.onCommit)
		}
		for _, waiting := range committed.syncs {
			waiting.from.sendSynced(waiting.call)
		}
		l.server.apply(committed)
	}
}
