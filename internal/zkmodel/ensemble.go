package zkmodel

import (
	"slices"
	"time"

	"github.com/go-zookeeper/zk"
)

// An Ensemble is a set of servers, which are numbered from 0.
type Ensemble struct {
	clock   *Clock
	config  Config
	servers []*server
	routes  []route // for each pair of servers

	// latest is the leader of the highest epoch. It may have stepped down since.
	latest *leader
	// newest is the server that has applied the most. All servers apply the same history, so
	// its tree is the committed one.
	newest        *server
	lastCommitted *Txn

	sessionsOpened int64
}

// New returns an ensemble whose servers all serve, with the last one as the leader.
func New(clock *Clock, config Config) *Ensemble {
	config = config.withDefaults()
	e := &Ensemble{
		clock: clock, config: config, lastCommitted: &Txn{Kind: newEpoch},
		routes: make([]route, config.Servers*config.Servers),
	}
	membership := config.membership()
	for i := range config.Servers {
		e.servers = append(e.servers, &server{
			ensemble: e, clock: clock, index: i,
			tree: newTree(membership), applied: e.lastCommitted,
			timeouts: map[int64]time.Duration{}, sessions: map[int64]*localSession{},
		})
	}
	last := config.Servers - 1
	e.newest = e.servers[last]
	e.inaugurate(e.servers[last], e.servers[:last])
	return e
}

// record adds a transaction to the history, if s is the first server to apply it. The history
// is a list from old to new, so the garbage collector frees what every server has applied.
func (e *Ensemble) record(txn *Txn, s *server) {
	if txn.Zxid <= e.lastCommitted.Zxid {
		return
	}
	e.lastCommitted.next = txn
	e.lastCommitted = txn
	e.newest = s
	if e.config.Committed != nil && txn.Kind != newEpoch {
		e.config.Committed(txn)
	}
}

// Servers returns the number of servers.
func (e *Ensemble) Servers() int { return len(e.servers) }

// Serving reports whether a server takes clients. One that is cut off does so until its
// syncLimit runs out.
func (e *Ensemble) Serving(server int) bool { return e.servers[server].serving() }

// Leader returns the leader of the latest epoch, unless that has stepped down. It may have
// lost its quorum without knowing it. A standalone server leads while it serves.
func (e *Ensemble) Leader() (server int, ok bool) {
	return e.latest.server.index, e.latest.inOffice()
}

// InQuorum reports whether a server is that leader or follows it, with nothing held back
// between the two.
func (e *Ensemble) InQuorum(server int) bool {
	s := e.servers[server]
	if s.follower == nil {
		return s.leader == e.latest
	}
	return s.follower.leader == e.latest && !s.follower.leaderClosed && e.connected(s, e.latest.server)
}

// LastZxid returns the zxid of the committed state.
func (e *Ensemble) LastZxid() int64 { return e.lastCommitted.Zxid }

// Alive reports whether a session is open in the committed state.
func (e *Ensemble) Alive(session int64) bool {
	_, open := e.newest.timeouts[session]
	return open
}

// Silence returns for how long the latest leader has heard nothing of a session. It reports false
// if that leader has stepped down, or does not know the session, or is closing it.
func (e *Ensemble) Silence(session int64) (time.Duration, bool) {
	s := e.latest.sessions[session]
	if s == nil || !e.latest.inOffice() {
		return 0, false
	}
	return e.clock.elapsed - s.heard, true
}

// Node returns the committed data and Stat of a node, if it exists. The data must not be changed.
func (e *Ensemble) Node(path string) (data []byte, stat zk.Stat, ok bool) {
	n := e.newest.tree.find(path)
	if n == nil {
		return nil, zk.Stat{}, false
	}
	return n.data, n.stat(), true
}

// Children returns the sorted names of a node's committed children. A missing node has none.
func (e *Ensemble) Children(path string) []string {
	n := e.newest.tree.find(path)
	if n == nil {
		return nil
	}
	names := n.childNames()
	slices.Sort(names)
	return names
}
