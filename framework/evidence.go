package framework

import (
	"bytes"
	"context"
	"errors"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

// A verdict is what the tree shows about a write whose reply was lost.
type verdict uint8

const (
	unknown verdict = iota
	applied
	repeatable // it was not applied
	tolerated  // unknown, but the caller does not mind a repeat
)

// investigate judges the unanswered write. Its steps stand or fall together, so the
// first that leaves no doubt decides. A node that merely looks as the write would have
// left it proves nothing: two clients that both add 1 to 5 write the same bytes.
func (t *transaction) investigate(ctx context.Context, s *session.Session) (verdict, error) {
	outcomes := make([]zk.MultiResponse, len(t.sent))
	result, hasTurn := repeatable, true
	for i := range t.sent {
		st := &t.sent[i]
		// Once the write is known to be applied, only protected nodes are left to find.
		if st.Kind == proto.Check || result == applied && !st.flags.has(protected) {
			continue
		}
		v, node, err := t.evidence(ctx, s, st, hasTurn)
		if err != nil {
			return unknown, err
		}
		outcomes[i].String, hasTurn = node, hasTurn && !st.knownByOwner()
		switch {
		case result == applied:
		case v == repeatable:
			return repeatable, nil
		default:
			result = v
		}
	}
	if result == applied {
		t.record(outcomes)
	}
	return result, nil
}

// evidence judges by one step, and returns the node of a protected one if it exists.
func (t *transaction) evidence(ctx context.Context, s *session.Session, st *step, hasTurn bool) (verdict, string, error) {
	stat := (*Stat)(nil)
	switch {
	case st.flags.has(protected):
		r := s.Ask(ctx, proto.Children, st.dir())
		if node, found := st.findProtected(r.Children); found || session.IgnoreMissing(r.Err) != nil {
			return applied, node, r.Err
		}
		if st.flags.has(ephemeral) { // Nobody else has reason to remove it.
			return repeatable, "", nil
		}
	case !st.flags.has(sequential):
		r := s.Ask(ctx, proto.Get, st.Path)
		if errors.Is(r.Err, zk.ErrNoAuth) && st.flags.has(idempotent) {
			return tolerated, "", nil
		} else if err := session.IgnoreMissing(r.Err); err != nil {
			return unknown, "", err
		}
		if stat = r.Stat; stat != nil {
			if v := t.judgeNode(st, r, s.ID(), hasTurn); v != unknown {
				return v, "", nil
			}
		}
	}
	if st.flags.has(idempotent) {
		return tolerated, "", nil
	}
	if stat != nil {
		return unknown, "", nil
	}
	v, err := t.judgeDirectory(ctx, s, st.dir())
	return v, "", err
}

// judgeNode judges by the step's node, which exists.
func (t *transaction) judgeNode(st *step, node *session.Reply, session int64, hasTurn bool) verdict {
	stat, same := node.Stat, bytes.Equal(node.Data, st.Data)
	if stat.Czxid > t.before { // The node is newer than the write, or made by it.
		switch mine := stat.EphemeralOwner == session; {
		case st.knownByOwner() && hasTurn && mine && (same || stat.Version > 0):
			return applied
		case st.Kind == proto.Delete && st.flags.has(idempotent) && stat.EphemeralOwner != 0 && !mine:
			return applied // Repeating the delete would take the path from its next owner.
		}
		return unknown
	}
	switch st.Kind { // The default is for a create or a delete.
	case proto.Set:
		// A write at a given version can only have made the next one.
		lone := st.Version != proto.AnyVersion && len(t.sent) == 1
		if stat.Mzxid <= t.before || lone && (stat.Version <= st.Version || stat.Version == st.Version+1 && !same) {
			return repeatable
		}
	case proto.SetACL:
		if stat.Aversion <= max(st.Version, 0) {
			return repeatable
		}
	default:
		return repeatable
	}
	return unknown
}

// judgeDirectory judges a step whose node is missing or has no known name: if no child
// has come or gone in the nearest existing ancestor, the step had no effect.
func (t *transaction) judgeDirectory(ctx context.Context, s *session.Session, dir string) (verdict, error) {
	for {
		r := s.Ask(ctx, proto.Exists, dir)
		if errors.Is(r.Err, zk.ErrNoNode) {
			dir, _ = proto.Split(dir)
			continue
		}
		if r.Err == nil && r.Stat.Pzxid <= t.before {
			return repeatable, nil
		}
		return unknown, r.Err
	}
}
