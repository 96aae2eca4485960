package line

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/wire"
)

// maxPermits spares us building a request that is sure to be too large.
const maxPermits = 1 << 16

// plan works out the ticket's creates, and refuses them if they would not fit in a request.
func (t *ticket) plan() error {
	if t.claim.Permits > maxPermits {
		return fmt.Errorf("%w: each of %d permits is a node", wire.ErrTooLarge, t.claim.Permits)
	}
	stem := t.id
	if t.claim.Limit != 0 {
		stem += limitPrefix + strconv.Itoa(t.claim.Limit) + "-"
	}
	first := t.createOp(stem+markers[t.kind], zk.FlagEphemeralSequential)
	t.ops = slices.Repeat([]wire.Op{first}, max(t.claim.Permits, 1))
	if t.line.options.Kazoo {
		t.ops = append(t.ops, t.createOp(stem+markers[t.kind.twin()], zk.FlagEphemeralSequential))
	}
	return t.engine().session.CheckSize(wire.Atomic(t.ops...))
}

func (t *ticket) createOp(name string, flags int32) wire.Op {
	l, path := t.line, t.path(name)
	return wire.Op{Kind: wire.Create, Path: path, Data: l.options.Data, ACL: l.scope.ACL(path, l.options.ACL), Flags: flags}
}

// create sends the ticket's creates, behind those of the directory if it is known or
// likely to be missing.
func (t *ticket) create() {
	e, v := t.engine(), t.view
	dirErr := t.createDirectory()
	t.writing = true
	e.send(wire.Atomic(t.ops...), func(r *wire.Reply) {
		t.writing = false
		t.created(r, dirErr())
		t.progress()
	})
	// With few tickets each gets a listing of its own, which saves it waiting for the next shared one.
	// In a burst, a listing after every few keeps the line moving until the rest are in.
	v.creates++
	if len(v.tickets) <= listAhead || v.creates >= 2*listAhead && v.counts.listed < listAhead && v.listings < 4 {
		v.list(false)
	}
}

func (t *ticket) created(r *wire.Reply, dirErr error) {
	switch {
	case t.engine().broken(r):
		t.doubt = r.Unanswered
	case r.Err == nil:
		outcomes := r.Outcomes()
		names := make([]string, len(outcomes))
		for i, o := range outcomes {
			_, names[i] = wire.Split(o.String)
		}
		t.czxid = r.Zxid
		t.adopt(names)
	case errors.Is(r.Err, zk.ErrNodeExists): // Only a repeated number can do that to our names.
		t.exhaust()
	case !errors.Is(r.Err, zk.ErrNoNode):
		t.fail(r.Err)
	case dirErr != nil:
		t.fail(dirErr)
	default:
		t.noDir = true
	}
}

// adopt takes ownership of the nodes that the ticket's creates made.
func (t *ticket) adopt(names []string) {
	complete := len(names) == len(t.ops)
	t.nodes, t.ops = names, nil
	t.first = numberOf(names[0])
	t.occupyDirectory()
	if t.state != waiting {
		return
	}
	switch {
	case slices.ContainsFunc(names, func(name string) bool {
		c, ok := parseName(name)
		return !ok || c.exhausted()
	}):
		t.exhaust()
	case !complete:
		t.fail(errNodeDeleted)
	default:
		// Without the create's reply, the czxid has to come from reading the node.
		if t.wantWatch = t.wantWatch || t.czxid == 0; !t.wantWatch {
			t.after(youth, func() { t.wantWatch = true })
		}
		select {
		case t.joined <- struct{}{}:
		default:
		}
	}
}

func (t *ticket) exhaust() {
	t.line.exhausted.Store(true)
	t.fail(errExhausted)
}
