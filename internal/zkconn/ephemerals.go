package zkconn

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"strings"
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

// pruneSlack is how many nodes are remembered before it is worth looking for ones that are gone.
const pruneSlack = 1024

// ephemerals are the ephemeral nodes that a zk.Conn has created in one session. Its users expect
// them to go when they close it, and the session lives on, so they have to be deleted.
type ephemerals struct {
	session *session.Session
	log     *slog.Logger
	// searches look for the nodes of creates that went unanswered.
	searches sync.WaitGroup

	mu sync.Mutex
	// czxids tell each node from a later one at its path.
	czxids map[string]int64
	// kept is how many were left by the last pruning.
	kept int
}

func newEphemerals(s *session.Session, log *slog.Logger) *ephemerals {
	return &ephemerals{session: s, log: log, czxids: map[string]int64{}}
}

// note records what a write has created and deleted. If it went unanswered, note starts to find out.
func (e *ephemerals) note(ctx context.Context, ops []proto.Op, r *session.Reply) {
	for i, op := range ops {
		ephemeral := session.EphemeralSize(op) > 0
		switch {
		case ephemeral && r.Unanswered:
			e.searches.Go(func() {
				e.persist(ctx, func() error { return e.search(ctx, op, r.Before) })
			})
		case r.Err != nil:
		case ephemeral:
			e.add(r.Outcomes()[i].String, r.Zxid)
		case op.Kind == proto.Delete:
			e.forget(op.Path, r.Zxid)
		}
	}
}

func (e *ephemerals) add(path string, czxid int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.czxids) > 2*e.kept+pruneSlack {
		// Others may have deleted many. The session's budget bounds those that it does not know to be gone.
		maps.DeleteFunc(e.czxids, func(path string, _ int64) bool { return !e.session.MayOwn(path) })
		e.kept = len(e.czxids)
	}
	e.czxids[path] = max(e.czxids[path], czxid)
}

// forget drops the node that the transaction zxid has deleted. Writes are noted in any order, so
// a later node may be at its path already.
func (e *ephemerals) forget(path string, zxid int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.czxids[path] <= zxid {
		delete(e.czxids, path)
	}
}

// search records the node of an unanswered create, if there is one. That is the first of the
// session's nodes that fits the create, is newer than before and is not known already.
func (e *ephemerals) search(ctx context.Context, create proto.Op, before int64) error {
	paths, err := e.candidates(ctx, create)
	if err != nil {
		return err
	}
	replies, err := e.askAll(ctx, paths)
	if err != nil {
		return err
	}
	owner := e.session.ID()
	e.mu.Lock()
	defer e.mu.Unlock()
	first := -1
	for i, r := range replies {
		fits := r.Err == nil && r.Stat.EphemeralOwner == owner && r.Stat.Czxid > max(before, e.czxids[paths[i]])
		if fits && (first < 0 || r.Stat.Czxid < replies[first].Stat.Czxid) {
			first = i
		}
	}
	if first >= 0 {
		e.czxids[paths[first]] = replies[first].Stat.Czxid
	}
	return nil
}

// candidates returns the paths that a create may have given its node.
func (e *ephemerals) candidates(ctx context.Context, create proto.Op) (paths []string, err error) {
	if !create.Sequential() {
		return []string{create.Path}, nil
	}
	dir, prefix := proto.Split(create.Path)
	listing := e.session.Ask(ctx, proto.Children, dir)
	for _, name := range listing.Children {
		if strings.HasPrefix(name, prefix) && len(name) == len(prefix)+proto.SequenceDigits {
			paths = append(paths, proto.Join(dir, name))
		}
	}
	return paths, session.IgnoreMissing(listing.Err)
}

// askAll reads the Stat of each path. It fails only if the connection does.
func (e *ephemerals) askAll(ctx context.Context, paths []string) ([]*session.Reply, error) {
	calls := make([]*session.Call, len(paths))
	for i, path := range paths {
		calls[i] = &session.Call{Op: proto.Op{Kind: proto.Exists, Path: path}}
	}
	replies := e.session.Do(ctx, calls...)
	for _, r := range replies {
		if session.Transient(r.Err) {
			return nil, r.Err
		}
	}
	return replies, nil
}

// removeAll deletes the nodes. It returns once it has, or the session or ctx has ended. No write may be under way.
func (e *ephemerals) removeAll(ctx context.Context) {
	e.searches.Wait()
	e.mu.Lock()
	czxids := e.czxids
	e.czxids = map[string]int64{}
	e.mu.Unlock()
	if len(czxids) > 0 {
		e.persist(ctx, func() error { return e.remove(ctx, czxids) })
	}
}

// remove deletes those nodes that are still the ones with these czxids.
func (e *ephemerals) remove(ctx context.Context, czxids map[string]int64) error {
	paths := make([]string, 0, len(czxids))
	for path := range czxids {
		paths = append(paths, path)
	}
	replies, err := e.askAll(ctx, paths)
	if err != nil {
		return err
	}
	var deletes []*session.Call
	for i, r := range replies {
		same := r.Err == nil && r.Stat.Czxid == czxids[paths[i]]
		// A node that the client may not read is taken to be the same, since it may be blocking others.
		if same || errors.Is(r.Err, zk.ErrNoAuth) {
			deletes = append(deletes, session.Atomic(proto.Op{Kind: proto.Delete, Path: paths[i], Version: proto.AnyVersion}))
		}
	}
	var failures []error
	for i, r := range e.session.Do(ctx, deletes...) {
		e.session.Vacate(proto.Parent(deletes[i].Path))
		failures = append(failures, session.IgnoreMissing(r.Err))
	}
	return errors.Join(failures...)
}

// persist repeats attempt on each connection until it gets through, or the session or ctx ends.
func (e *ephemerals) persist(ctx context.Context, attempt func() error) {
	for {
		err := e.session.Await(ctx)
		if err == nil {
			err = attempt()
		}
		switch {
		case err == nil, ctx.Err() != nil, e.session.Err() != nil:
			return
		case !session.Transient(err):
			e.log.Error("ZKConn: an ephemeral node may stay until the session ends", "error", err)
			return
		}
	}
}
