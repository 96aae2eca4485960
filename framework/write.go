package framework

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

// Create makes a node and returns its path, which differs from the one given for a
// [Sequential] or [Protected] node. It also takes [Ephemeral], [Container], [TTL],
// [Parents], [PersistentParents], [OrSetData], [NodeACL] and [Idempotent].
func (c *Client) Create(ctx context.Context, path string, data []byte, opts ...WriteOption) (string, error) {
	st, err := c.newStep(proto.Create, path, data, opts, ^(versioned | guaranteed | recursive))
	if err != nil {
		return "", opError("create", path, err)
	}
	t := c.transaction("create", path, st)
	if err := t.run(ctx); err != nil {
		return "", opError("create", path, err)
	}
	return t.results[0].Path, nil
}

// Set replaces a node's data. It takes [IfVersion] and [Idempotent].
func (c *Client) Set(ctx context.Context, path string, data []byte, opts ...WriteOption) (*Stat, error) {
	st, err := c.newStep(proto.Set, path, data, opts, versioned|idempotent)
	return c.update(ctx, "set", path, st, err)
}

// SetACL replaces a node's ACL. It takes [IfVersion] and [Idempotent].
func (c *Client) SetACL(ctx context.Context, path string, acl []ACL, opts ...WriteOption) (*Stat, error) {
	st, err := c.newStep(proto.SetACL, path, nil, opts, versioned|idempotent)
	st.ACL = slices.Clone(acl)
	return c.update(ctx, "set ACL", path, st, err)
}

func (c *Client) update(ctx context.Context, name, path string, st step, err error) (*Stat, error) {
	t := c.transaction(name, path, st)
	if err == nil {
		err = t.run(ctx)
	}
	if err != nil {
		return nil, opError(name, path, err)
	}
	return t.results[0].Stat, nil
}

// Delete removes a node. It takes [IfVersion], [Idempotent], [Guaranteed] and [Recursive].
func (c *Client) Delete(ctx context.Context, path string, opts ...WriteOption) error {
	st, err := c.newStep(proto.Delete, path, nil, opts, versioned|idempotent|guaranteed|recursive)
	if err == nil {
		err = c.transaction("delete", path, st).run(ctx)
	}
	return opError("delete", path, err)
}

// errAgain asks for a write to be sent once more, now that its obstacle is gone.
var errAgain = errors.New("the tree kept changing under the write")

// overcome applies a single write's options to the server's refusal. It returns nil
// if the write counts as done, errAgain, or the error that stands.
func (t *transaction) overcome(ctx context.Context, s *session.Session, refusal error) error {
	st := &t.steps[0]
	switch exists := errors.Is(refusal, zk.ErrNodeExists); {
	case exists && st.flags.has(orSetData):
		return t.overwrite(ctx, s)
	case !st.flags.has(idempotent):
	case exists:
		return t.sameResult(ctx, s, 0, refusal)
	case st.Kind == proto.Delete && errors.Is(refusal, zk.ErrNoNode):
		return nil
	case st.Kind != proto.Delete && errors.Is(refusal, zk.ErrBadVersion):
		return t.sameResult(ctx, s, st.Version+1, refusal)
	case st.flags.has(recursive) && errors.Is(refusal, zk.ErrNotEmpty):
		if err := deleteChildren(ctx, s, st.Path); err != nil {
			return err
		}
		return errAgain
	}
	return refusal
}

// overwrite writes a create's data to the node that is in its way.
func (t *transaction) overwrite(ctx context.Context, s *session.Session) error {
	st := &t.steps[0]
	set := proto.Op{Kind: proto.Set, Path: st.Path, Data: st.Data, Version: proto.AnyVersion}
	t.sent = []step{{Op: set, flags: st.flags & idempotent}}
	t.adopted = true
	// The read goes right ahead of the write, so it costs no round trip.
	before, err := t.sendBehind(ctx, s, &session.Call{Op: proto.Op{Kind: proto.Exists, Path: st.Path}})
	if len(before) > 0 && before[0].Err == nil && emptied(before[0].Stat) {
		t.emptied = true
	}
	if errors.Is(err, zk.ErrNoNode) {
		return errAgain
	}
	return err
}

// sameResult accepts a refusal if the node is as the write would have left it.
func (t *transaction) sameResult(ctx context.Context, s *session.Session, version int32, refusal error) error {
	st, kind := &t.steps[0], proto.Get
	if st.Kind == proto.SetACL {
		kind = proto.GetACL
	}
	r := s.Ask(ctx, kind, st.Path)
	if errors.Is(r.Err, zk.ErrNoNode) {
		return errAgain
	} else if r.Err != nil {
		return r.Err
	}
	same := r.Stat.Version == version && bytes.Equal(r.Data, st.Data)
	if kind == proto.GetACL {
		same = r.Stat.Aversion == version && slices.Equal(r.ACL, st.ACL)
	}
	// Another session's ephemeral would vanish under a caller who took it for its own.
	if !same || st.flags.has(ephemeral) && r.Stat.EphemeralOwner != s.ID() {
		return refusal
	}
	t.results = []Result{{t.scope.Relative(st.Path), r.Stat}}
	if st.createsOrdinary() {
		t.adopt(st.Path)
	}
	return nil
}

// deleteChildren removes everything below dir, with each level's deletes pipelined.
// It may leave nodes that others add meanwhile.
func deleteChildren(ctx context.Context, s *session.Session, dir string) error {
	listing := s.Ask(ctx, proto.Children, dir)
	if listing.Err != nil {
		return session.IgnoreMissing(listing.Err)
	}
	remove := func(name string) *session.Call {
		return session.Atomic(proto.Op{Kind: proto.Delete, Path: proto.Join(dir, name), Version: proto.AnyVersion})
	}
	calls := make([]*session.Call, len(listing.Children))
	for i, name := range listing.Children {
		calls[i] = remove(name)
	}
	for i, r := range s.Do(ctx, calls...) {
		for errors.Is(r.Err, zk.ErrNotEmpty) {
			if err := deleteChildren(ctx, s, calls[i].Path); err != nil {
				return err
			}
			r = s.Do(ctx, remove(listing.Children[i]))[0]
		}
		if err := session.IgnoreMissing(r.Err); err != nil {
			return err
		}
	}
	return nil
}
