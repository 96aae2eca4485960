package machine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

// SelfWatchDelay is how long a ticket goes without a watch on its own nodes, so that short
// holds pay nothing for one.
const SelfWatchDelay = 100 * time.Millisecond

// A selfWatch tells a ticket that someone has deleted or revoked one of its nodes.
//
// It is set again only after an event or a broken connection, so that a long wait or hold costs no
// requests. A ticket therefore misses what happens to a node that an outsider has made unreadable.
type selfWatch struct {
	wanted bool
	delay  timer
	// unwatched are the nodes that have no watch, and no request for one in flight.
	unwatched []string
}

// WatchForRevocation has the ticket watch its own nodes without delay.
func (m *Machine) WatchForRevocation(t *Ticket) {
	if t.needsNodes() {
		t.wantSelfWatch()
	}
}

func (t *Ticket) wantSelfWatch() {
	if !t.selfWatch.wanted {
		t.selfWatch.wanted = true
		t.machine().timers.stop(&t.selfWatch.delay)
		t.changed()
	}
}

// forgetSelfWatches records that none of the ticket's nodes is watched.
func (t *Ticket) forgetSelfWatches() { t.selfWatch.unwatched = slices.Clip(t.nodes) }

// needsNodes reports whether the loss of a node would end the ticket's wait or lease.
// A downgrade finds that out from its own reply.
func (t *Ticket) needsNodes() bool { return t.phase == waiting || t.phase == holding }

// watchSelf watches the ticket's nodes, or starts the delay before that.
func (t *Ticket) watchSelf() {
	m := t.machine()
	w := &t.selfWatch
	// Without the create's reply, the czxid has to come from reading the node.
	if t.czxid == 0 || !m.uses(DelaySelfWatch) {
		w.wanted = true
	}
	if !w.wanted {
		if !w.delay.running() {
			m.timers.start(&w.delay, SelfWatchDelay, t.wantSelfWatch)
		}
		return
	}
	for _, node := range w.unwatched {
		send := m.sendPaced
		if t.czxid == 0 && node == t.nodes[0] { // A grant may be waiting for this one.
			send = m.send
		}
		send(WatchSelf, readAndWatch(proto.Get, t.path(node)), func(r *session.Reply) { t.readOwnNode(node, r) })
	}
	w.unwatched = nil
}

func (t *Ticket) readOwnNode(node string, r *session.Reply) {
	switch {
	case !t.needsNodes() || !slices.Contains(t.nodes, node):
	case interrupted(r):
		t.forgetSelfWatches()
	case errors.Is(r.Err, zk.ErrNoNode):
		t.fail(ErrNodeDeleted)
	case r.Err != nil: // A node that cannot be watched could be deleted without our knowing.
		t.fail(fmt.Errorf("watch its own node: %w", r.Err))
	default:
		if string(r.Data) == contender.Revocation {
			t.notify(Notice{Kind: Revoked})
		}
		if t.czxid == 0 {
			t.czxid = r.Stat.Czxid
			t.changed()
		}
	}
}

// ownNodeChanged records that a watch on a node with the ticket's id has fired.
func (t *Ticket) ownNodeChanged(node string, deleted bool) {
	switch {
	case !t.needsNodes() || !slices.Contains(t.nodes, node):
	case deleted:
		t.fail(ErrNodeDeleted)
	case !slices.Contains(t.selfWatch.unwatched, node):
		// The read that sets the watch again also shows whether the write was a revocation.
		t.selfWatch.unwatched = append(t.selfWatch.unwatched, node)
		t.changed()
	}
}
