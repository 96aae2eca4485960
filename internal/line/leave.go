package line

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/wire"
	"github.com/docent-go/docent/lease"
)

// refusalPause is how long to wait before repeating a delete that the server refused.
// The node blocks the line, so we keep trying until someone mends the rights.
const refusalPause = time.Second

// remove deletes the ticket's nodes: together, or after that has failed, each by itself.
func (t *ticket) remove() {
	if t.writing = true; t.engine().gather(t) {
		return
	}
	batch := len(t.nodes)
	if t.oneByOne {
		batch = 1
	}
	pending := len(t.nodes) / batch
	for nodes := range slices.Chunk(slices.Clone(t.nodes), batch) {
		t.engine().sendDelete(wire.Atomic(t.deleteOps(nodes)...), func(r *wire.Reply) {
			pending--
			t.writing = pending > 0
			t.removed(nodes, r)
			t.progress()
		})
	}
}

func (t *ticket) deleteOps(nodes []string) []wire.Op {
	ops := make([]wire.Op, len(nodes))
	for i, node := range nodes {
		ops[i] = wire.Op{Kind: wire.Delete, Path: t.path(node), Version: wire.AnyVersion}
	}
	return ops
}

func (t *ticket) removed(nodes []string, r *wire.Reply) {
	missing := errors.Is(r.Err, zk.ErrNoNode)
	if missing && !t.resent {
		t.settle(fmt.Errorf("%w: %w", lease.ErrLost, errNodeDeleted))
	}
	switch {
	case t.engine().broken(r):
		t.resent = t.resent || r.Unanswered
	case r.Err == nil && !t.oneByOne:
		t.nodes = nil
	case r.Err == nil || missing && len(nodes) == 1:
		t.nodes = slices.DeleteFunc(t.nodes, func(node string) bool { return node == nodes[0] })
	case len(nodes) > 1:
		t.oneByOne = true
	case !t.paused:
		t.settle(fmt.Errorf("its node blocks the line until it can be deleted: %w", r.Err))
		t.pause(refusalPause)
	}
}

// settle lets awaitRemoval return. The first call counts.
func (t *ticket) settle(err error) {
	select {
	case t.removal <- err:
	default:
	}
}

// awaitRemoval waits until a leaving ticket's nodes are gone, or until it is clear
// that this will have to be finished in the background.
func (t *ticket) awaitRemoval(ctx context.Context) error {
	select {
	case err := <-t.removal:
		return err
	case <-ctx.Done():
		return nil
	}
}
