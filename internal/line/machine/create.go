package machine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

// MaxPermits is the most that a claim may ask for. It spares us building a request that is sure to be too large.
const MaxPermits = 1 << 16

// planCreates gives the ticket a new id and works out its creates. It refuses them if they would not fit in a request.
func (t *Ticket) planCreates() error {
	if t.claim.Permits > MaxPermits {
		return fmt.Errorf("%w: each of %d permits is a node", session.ErrTooLarge, t.claim.Permits)
	}
	m := t.machine()
	t.id = m.config.NewID()
	first := t.createOp(contender.Stem(t.id, t.kind, t.claim.Limit), zk.FlagEphemeralSequential)
	t.creates = slices.Repeat([]proto.Op{first}, max(t.claim.Permits, 1))
	if t.claim.Kazoo {
		twin := t.createOp(contender.Stem(t.id, t.kind.Twin(), t.claim.Limit), zk.FlagEphemeralSequential)
		t.creates = append(t.creates, twin)
	}
	return session.Atomic(t.creates...).CheckSize(m.config.MaxRequest)
}

func (t *Ticket) createOp(name string, flags int32) proto.Op {
	path := t.path(name)
	return proto.Op{Kind: proto.Create, Path: path, Data: t.claim.Data, ACL: t.owner.ACL(path), Flags: flags}
}

// create sends the ticket's creates as one transaction. No other ticket shares it, since its
// zxid is the ticket's token.
func (t *Ticket) create() {
	directory := t.createDirectory()
	t.machine().send(CreateNodes, session.Atomic(t.creates...), func(r *session.Reply) {
		t.created(r, directory)
		t.changed()
	})
	t.nodeState = creating
	t.changed()
	t.view.listBehindCreate()
}

// created records the reply to the ticket's creates. directory is nil unless the directory's went before them.
func (t *Ticket) created(r *session.Reply, directory *directoryAttempt) {
	t.nodeState = absent
	switch {
	case r.Unanswered:
		t.nodeState = createUnanswered
	case interrupted(r):
	case r.Err == nil:
		t.czxid = r.Zxid
		t.adopt(createdNames(r))
	case errors.Is(r.Err, zk.ErrNodeExists): // Only a repeated number can do that to a name with a new id.
		t.fail(ErrExhausted)
	case !errors.Is(r.Err, zk.ErrNoNode):
		t.fail(r.Err)
	case directory != nil && directory.err != nil:
		t.fail(directory.err)
	default:
		// The directory is missing. If it has just been created, it was removed again, as an empty one may be.
		t.needsDirectory = true
	}
}

func createdNames(r *session.Reply) []string {
	outcomes := r.Outcomes()
	names := make([]string, len(outcomes))
	for i, outcome := range outcomes {
		_, names[i] = proto.Split(outcome.String)
	}
	return names
}

// resolveCreate finds out what became of an unanswered create, from the ticket's nodes in a listing.
func (t *Ticket) resolveCreate(found []string) {
	if len(found) > 0 {
		t.adopt(found)
		return
	}
	// The create may land yet. A new id keeps its nodes from being taken for those of the next.
	t.view.scanForOrphans(t.id)
	delete(t.view.ticketsByID, t.id)
	_ = t.planCreates() // It passed with an id of the same length.
	t.view.ticketsByID[t.id] = t
	t.nodeState = absent
}

// adopt records the nodes that the ticket's creates made. A ticket that has left meanwhile
// adopts them too, in order to delete them.
func (t *Ticket) adopt(names []string) {
	complete := len(names) == len(t.creates)
	t.creates = nil
	t.nodes = names
	t.number = numberOf(names[0])
	t.nodeState = present
	t.forgetSelfWatches()
	t.notify(Notice{Kind: Joined})
	switch {
	case slices.ContainsFunc(names, exhausted):
		t.fail(ErrExhausted)
	case !complete:
		t.fail(ErrNodeDeleted)
	}
}

func numberOf(name string) int64 {
	c, _ := contender.Parse(name)
	return c.Number
}

func exhausted(name string) bool {
	c, ok := contender.Parse(name)
	return !ok || c.Exhausted()
}
