package zkmodel

// A route is the way from one server to another.
type route struct {
	stalled bool // until Unstall or Heal
	broken  bool // until Heal
	// link is that of the latest connection between the two. An earlier one is closed at one
	// end at least, and the other finds that out by its timeout.
	link *Link
}

func (r *route) open() bool { return !r.stalled && !r.broken }

func (r *route) update() {
	switch {
	case r.link == nil:
	case r.open():
		r.link.Resume()
	default:
		r.link.Stall()
	}
}

func (e *Ensemble) route(from, to *server) *route {
	return &e.routes[from.index*len(e.servers)+to.index]
}

func (e *Ensemble) connected(a, b *server) bool {
	return e.route(a, b).open() && e.route(b, a).open()
}

// openLink is called only for servers that are connected.
func (e *Ensemble) openLink(from, to *server) *Link {
	link := NewLink(e.clock, e.config.Latency)
	e.route(from, to).link = link
	return link
}

// Stall holds back all that one server sends to another, until [Ensemble.Unstall] or
// [Ensemble.Heal]. Neither is told, and they give up on each other when syncLimit runs out.
func (e *Ensemble) Stall(from, to int) {
	r := e.route(e.servers[from], e.servers[to])
	r.stalled = true
	r.update()
}

// Unstall ends a stall, and what was held back arrives in order. A broken link stays broken.
func (e *Ensemble) Unstall(from, to int) {
	r := e.route(e.servers[from], e.servers[to])
	r.stalled = false
	r.update()
	e.scheduleElection()
}

// Cut lets nothing pass between two servers until [Ensemble.Heal], and tells neither. A
// connection that outlasts it has lost nothing.
func (e *Ensemble) Cut(a, b int) {
	for _, r := range []*route{e.route(e.servers[a], e.servers[b]), e.route(e.servers[b], e.servers[a])} {
		r.broken = true
		r.update()
	}
}

// Break is like [Ensemble.Cut], but what is under way is lost, and the server told sees its
// connection close. The other sees only silence, until its syncLimit runs out or the link is
// healed. To tell both, call Break both ways.
func (e *Ensemble) Break(told, other int) {
	e.Cut(told, other)
	s := e.servers[told]
	peer := e.servers[other]
	if s.follower != nil && s.follower.leader.server == peer {
		s.follower.up.Drop()
		s.lookForLeader()
	}
	if s.leader != nil {
		f := s.leader.followerOn(peer)
		if f != nil {
			f.down.Drop()
			s.leader.drop(f)
		}
	}
}

// Heal ends every stall, cut and break. Stopped servers stay stopped.
func (e *Ensemble) Heal() {
	for i := range e.routes {
		r := &e.routes[i]
		r.stalled = false
		r.broken = false
		r.update()
	}
	e.scheduleElection()
}

// Stop ends a server's process. Its clients and the other servers see their connections
// close. It keeps its tree and its log.
func (e *Ensemble) Stop(server int) {
	s := e.servers[server]
	s.stopServing()
	s.stopped = true
}

// Restart starts a server again, and stops it first if it is running. It serves once an
// election has found it a quorum.
func (e *Ensemble) Restart(server int) {
	s := e.servers[server]
	s.stopped = false
	s.lookForLeader()
}

// Expire makes the leader act as if a session's time were up. The session ends when that
// commits, which it never does if the leader has lost its quorum. Expire reports false if
// there is no leader, or if the leader does not know the session or is closing it already.
func (e *Ensemble) Expire(session int64) bool {
	l := e.latest
	if !l.inOffice() || l.sessions[session] == nil {
		return false
	}
	l.expire(session)
	return true
}
