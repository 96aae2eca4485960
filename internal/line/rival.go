package line

import (
	"context"
	"errors"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/wire"
	"github.com/docent-go/docent/lease"
)

// A semaphore keeps its permits one level below its path. So a lock and a semaphore on one
// path stand in two lines, and neither would notice the other. Each therefore looks at the
// other's line once, after it has joined its own. Of any two, at least the later sees the earlier.
//
// That costs no round trip unless there is something to see. A lock's listing shows whether
// the semaphore's directory exists. A permit lists the path along with its own directory, and
// leaves a watch there, which answers for the session's later permits until it fires.

// PermitsDir is the directory of a semaphore's permits, below its path.
const PermitsDir = "leases"

// lockFreePaths has the paths of semaphores in which a listing found no lock, and whose
// children have not changed since.
type lockFreePaths map[string]struct{}

func (p *lockFreePaths) add(path string) {
	if *p == nil {
		*p = lockFreePaths{}
	}
	(*p)[path] = struct{}{}
}

func (p *lockFreePaths) remove(path string) {
	delete(*p, path)
	if len(*p) == 0 {
		*p = nil // A map never shrinks.
	}
}

// mayHaveLocks reports whether there may be a lock at the path above a semaphore's view.
func (v *view) mayHaveLocks() bool {
	path, _ := wire.Split(v.dir)
	_, free := v.engine.lockFree[path]
	return !free && !v.pathUnreadable
}

// lookForLocks lists the path above a semaphore's view.
func (v *view) lookForLocks() {
	path, _ := wire.Split(v.dir)
	v.engine.send(&wire.Call{Op: wire.Op{Kind: wire.Children, Path: path}, Watch: true}, func(r *wire.Reply) {
		// A semaphore needs no rights at its path, only below it.
		v.pathUnreadable = errors.Is(r.Err, zk.ErrNoAuth)
		if !v.engine.broken(r) && r.Err == nil && len(rivalsOf(Permit, r.Children)) == 0 {
			v.engine.lockFree.add(path)
		}
	})
}

// rivalsOf returns the contenders of the other line, in order, from a listing of its directory.
func rivalsOf(ours Kind, children []string) []contender {
	return slices.DeleteFunc(contenders(children), func(c contender) bool {
		return c.kind == Unknown || (c.kind == Permit) == (ours == Permit)
	})
}

// checkCompatibility fails a waiting ticket that shares its path with contenders that cannot see it.
// present is its directory's census, and hasPermits whether that has a semaphore's below it.
func (t *ticket) checkCompatibility(present *census, hasPermits bool) {
	newcomer := !t.checked
	t.checked = true
	switch err := present.conflict(t.kind, t.line.options.Kazoo, newcomer); {
	case err != nil:
		t.fail(err)
	case !newcomer:
	case t.kind == Permit && t.view.mayHaveLocks(), t.kind != Permit && hasPermits:
		t.checkForRivals()
	}
}

// A rivalCheck holds back one ticket until no rival in the other line is older than it.
type rivalCheck struct {
	session       *wire.Session
	kind          Kind
	try           bool
	node          string // the path of the ticket's first
	dir, rivalDir string
	// rightful is set once our line is known to have had the path first. Rivals are then
	// about to be refused, and are waited for.
	rightful bool
}

func (t *ticket) checkForRivals() {
	c := &rivalCheck{session: t.engine().session, kind: t.kind, try: t.claim.Try, node: t.path(t.nodes[0]), dir: t.view.dir}
	c.rivalDir = wire.Join(c.dir, PermitsDir)
	if t.kind == Permit {
		c.rivalDir, _ = wire.Split(c.dir)
	}
	t.holdBack(func(ctx context.Context) error {
		return t.line.scope.Pool().Follow(ctx, func(_ *wire.Session, w *wire.Watcher) error {
			err := c.look(ctx, w)
			for errors.Is(err, errLookAgain) {
				err = c.look(ctx, w)
			}
			return err
		})
	})
}

var errLookAgain = errors.New("the lines have to be read again")

// look returns wire.ErrStop if the ticket may go on, and nil if w will hear when to look again.
func (c *rivalCheck) look(ctx context.Context, w *wire.Watcher) error {
	listings := c.session.Do(ctx,
		&wire.Call{Op: wire.Op{Kind: wire.Children, Path: c.rivalDir}},
		&wire.Call{Op: wire.Op{Kind: wire.Children, Path: c.dir}})
	theirs, ours := listings[0], listings[1]
	if errors.Is(theirs.Err, zk.ErrNoNode) || errors.Is(theirs.Err, zk.ErrNoAuth) {
		return wire.ErrStop
	}
	if err := errors.Join(theirs.Err, wire.IgnoreMissing(ours.Err)); err != nil {
		return err
	}
	rivals := rivalsOf(c.kind, theirs.Children)
	if len(rivals) == 0 {
		return wire.ErrStop
	}
	// Another library's rival holds whether or not it came later. A downgraded one holds
	// already, and its zxid does not show when it came.
	if i := slices.IndexFunc(rivals, func(r contender) bool { return !r.refusesItself() || r.downgraded() }); i >= 0 {
		return c.refusal(&rivals[i])
	}
	line := slices.DeleteFunc(contenders(ours.Children), func(c contender) bool { return c.kind == Unknown })
	if len(line) == 0 {
		return errNodeDeleted
	}
	return c.compare(ctx, w, &rivals[0], &line[0])
}

// compare finds out who came first, by the zxids that created the oldest rival, the first
// in our line, and the ticket's own node.
func (c *rivalCheck) compare(ctx context.Context, w *wire.Watcher, oldest, first *contender) error {
	readRival := &wire.Call{Op: wire.Op{Kind: wire.Exists, Path: wire.Join(c.rivalDir, oldest.name)}}
	if c.rightful {
		readRival.Watch, readRival.Watcher = true, w
	}
	replies := c.session.Do(ctx, readRival,
		&wire.Call{Op: wire.Op{Kind: wire.Exists, Path: wire.Join(c.dir, first.name)}},
		&wire.Call{Op: wire.Op{Kind: wire.Exists, Path: c.node}})
	rival, head, own := replies[0], replies[1], replies[2]
	switch err := errors.Join(rival.Err, head.Err, own.Err); {
	case errors.Is(own.Err, zk.ErrNoNode):
		return errNodeDeleted
	case errors.Is(err, zk.ErrNoNode):
		return errLookAgain
	case errors.Is(rival.Err, zk.ErrNoAuth):
		return c.refusal(oldest)
	case err != nil:
		return err
	case own.Stat.Czxid < rival.Stat.Czxid:
		return wire.ErrStop
	case c.rightful:
		return nil
	case rival.Stat.Czxid < head.Stat.Czxid:
		return c.refusal(oldest)
	case c.try:
		return lease.ErrBusy
	}
	c.rightful = true
	return errLookAgain
}

func (c *rivalCheck) refusal(rival *contender) error {
	return incompatible(wire.Join(c.rivalDir, rival.name), rival.kind, c.kind, useSameRecipe)
}
