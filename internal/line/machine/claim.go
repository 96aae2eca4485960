package machine

import (
	"errors"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/lease"
)

// A Claim is what an acquisition asks for.
type Claim struct {
	// Dir is the server's path of the line's directory.
	Dir  string
	Kind contender.Kind
	// Try fails with lease.ErrBusy in place of waiting for another contender.
	Try bool
	// Data goes in each node.
	Data []byte
	// Kazoo gives the node a twin that kazoo can see.
	Kazoo bool

	// Permits is how many a Permit asks for.
	Permits int
	// Limit is a Permit's fixed limit. If it is 0, the owner has a shared one.
	Limit int
	// Gate, if not "", is the directory of the mutex on which Curator's waiters for permits queue.
	Gate string

	// Depth is how many leases the caller holds while it waits.
	Depth int
	// HeldSize is the Size of the caller's tickets in this session.
	HeldSize int
}

// An Owner stands for the caller behind a ticket. Its methods must not block or call the machine.
type Owner interface {
	// ACL returns the ACL for a new node.
	ACL(path string) []zk.ACL
	// Directories returns the creates of the line's directory and its ancestors, topmost first.
	Directories() []proto.Op
	// SharedLimit returns the limit of a Permit that has no fixed one. If the limit may be out of
	// date it reports false. [Machine.LimitChanged] must follow that, and every change.
	SharedLimit() (limit int, current bool)
}

var (
	// ErrNodeDeleted ends a wait or a lease.
	ErrNodeDeleted = errors.New("its node was deleted")
	// ErrExhausted ends a wait. The directory has to be replaced before the caller joins again.
	ErrExhausted = errors.New("the directory's sequence numbers have run out")
	// ErrGated ends a wait. The caller has to hold the claim's gate while it joins again.
	ErrGated = errors.New("other libraries' waiters are queuing at the gate")
)

// LostPlace reports whether err ends a wait only because its place in line has gone, so that
// the caller should join again.
func LostPlace(err error) bool {
	return errors.Is(err, session.ErrSessionLost) || errors.Is(err, ErrNodeDeleted) || errors.Is(err, ErrExhausted)
}

// Join starts an acquisition. Unless it fails at once, Granted or Refused follows.
func (m *Machine) Join(claim Claim, owner Owner) (*Ticket, error) {
	if m.ended != nil {
		return nil, m.ended
	}
	v := m.views[claim.Dir]
	if v == nil {
		v = newView(m, claim.Dir)
	}
	if claim.Try && v.soleHolder != nil && m.uses(RefuseLocally) {
		return nil, lease.ErrBusy
	}
	t := &Ticket{owner: owner, claim: claim, view: v, kind: claim.Kind, limit: claim.Limit}
	if err := t.planCreates(); err != nil {
		return nil, err
	}
	t.size = session.EphemeralSize(t.creates...)
	if err := t.reserveOrQueue(); err != nil {
		return nil, err
	}
	m.remember(v)
	v.semaphore = v.semaphore || t.kind == contender.Permit
	t.changed()
	return t, nil
}

// Leave releases the ticket's lease or gives up its wait, even if a grant has just overtaken
// the caller. Removed follows, unless it has come before.
func (m *Machine) Leave(t *Ticket) {
	if t.phase == holding {
		t.notify(Notice{Kind: LeaseEnded, Err: lease.ErrReleased})
	}
	t.leave()
}

// LimitChanged records that a waiting ticket's owner may give another answer to SharedLimit.
func (m *Machine) LimitChanged(t *Ticket) {
	if t.phase == waiting {
		t.changed()
	}
}

// Expose records that the paths of the ticket's nodes may be guarding writes. It reports false
// if it is too late for that, because a local waiter may hold while the nodes still exist.
func (m *Machine) Expose(t *Ticket) bool {
	if t.phase == leaving && !t.blocks() {
		return false
	}
	t.exposed = true
	return true
}
