package line

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/wire"
	"github.com/docent-go/docent/lease"
)

var errNotWriter = errors.New("the lease is not a write lease on this lock")

// Downgrade ends a write lease and returns a read lease in its place in line. If it
// fails with the write lease still live, nothing has changed; otherwise nothing is held.
func (l *Line) Downgrade(ctx context.Context, write *lease.Lease, name string) (*lease.Lease, error) {
	t, err := l.beginDowngrade(ctx, write, name)
	for cancelled := ctx.Done(); err == nil; {
		select {
		case err = <-t.outcome:
			if err == nil {
				return t.hold.lease, nil
			}
			err = errors.Join(lease.ErrLost, err)
		case <-cancelled:
			// A context derived from the write lease has just ended with it, which is no reason to stop.
			if cancelled = nil; !errors.Is(context.Cause(ctx), lease.ErrReleased) {
				t.engine().update(t, t.abandon)
				err = ctx.Err()
			}
		}
	}
	return nil, l.Error("downgrade", err)
}

func (l *Line) beginDowngrade(ctx context.Context, write *lease.Lease, name string) (*ticket, error) {
	switch {
	case l.invalid != nil:
		return nil, l.invalid
	case write == nil:
		return nil, errNotWriter
	}
	held, _ := lease.Held(write.Context(), l.key())
	h, ok := held.(*hold)
	switch {
	case write.Context().Err() != nil:
		return nil, context.Cause(write.Context())
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case !ok || h.lease != write || h.token == 0 || h.ticket.claim.Kind != Writer:
		return nil, errNotWriter
	}
	t, begun := h.ticket, false
	var tooLarge error
	t.engine().update(t, func() {
		if t.state != holding || write.Context().Err() != nil {
			return
		}
		tooLarge = t.engine().session.CheckSize(t.downgradeCall())
		if begun = tooLarge == nil; begun {
			// Readers elsewhere enter the moment the write commits, so the writer is told first.
			h.finish(lease.ErrReleased)
			t.ctx, t.claim.Name, t.state, t.view.soleHolder = ctx, name, downgrading, nil
		}
	})
	if !begun {
		return nil, cmp.Or(tooLarge, context.Cause(write.Context()))
	}
	return t, nil
}

// readNodes returns the names that replace the ticket's write nodes, with the same numbers.
func (t *ticket) readNodes() []string {
	names := make([]string, len(t.nodes))
	for i, node := range t.nodes {
		marker := downgradedPrefix + markers[Reader]
		if i > 0 {
			marker = markers[KazooReader]
		}
		names[i] = t.id + marker + node[len(node)-digits:]
	}
	return names
}

// downgradeCall swaps the nodes in one transaction. It first writes to the old one, so
// that a watcher hears of a change rather than a deletion, and looks again.
func (t *ticket) downgradeCall() *wire.Call {
	ops := []wire.Op{{Kind: wire.Set, Path: t.path(t.nodes[0]), Version: wire.AnyVersion}}
	for _, name := range t.readNodes() {
		ops = append(ops, t.createOp(name, zk.FlagEphemeral))
	}
	return wire.Atomic(append(ops, t.deleteOps(t.nodes)...)...)
}

func (t *ticket) sendDowngrade() {
	t.writing = true
	t.engine().send(t.downgradeCall(), func(r *wire.Reply) {
		switch t.writing = false; {
		case t.engine().broken(r):
			t.doubt = r.Unanswered
		case r.Err != nil:
			t.fail(r.Err)
		default:
			t.downgraded(t.readNodes())
		}
		t.progress()
	})
}

// downgradeFound settles an unanswered downgrade by the ticket's nodes in a listing.
func (t *ticket) downgradeFound(found []string) {
	switch {
	case slices.Equal(found, t.readNodes()):
		t.downgraded(found)
	case slices.Equal(found, t.nodes):
		t.haunted = true
	default:
		t.nodes = found
		t.fail(errNodeDeleted)
	}
}

func (t *ticket) downgraded(names []string) {
	if i := t.view.find(t.nodes[0]); i >= 0 {
		t.view.entries[i].kind, t.view.entries[i].name = Reader, names[0]
	}
	t.nodes, t.kind, t.watched = names, Reader, false
	if t.state == downgrading {
		t.grant(false)
	}
}
