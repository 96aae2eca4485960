package barrier

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/recipes/internal/znode"
)

// readyName is the child that says that a round has begun. Every other child is a member.
const readyName = "ready"

// A Double lets a group begin together and end together. It can be used for one round after
// another, and by many goroutines, each of which is a member of its own.
type Double struct {
	dir   znode.Ref
	ready string // the server's path
	size  int

	persistent bool // the directory is made to stay
}

// NewDouble returns the double barrier at path for size members, on which all of them must
// agree. It does no I/O; a bad path or size fails the first call.
func NewDouble(c *framework.Client, path string, size int, opts ...Option) *Double {
	o := configure(opts)
	d := &Double{dir: newRef(c, path, o), size: size, persistent: o.persistent}
	if d.ready = proto.Join(d.dir.Path, readyName); size < 1 {
		d.dir.Refuse("the number of members is %d", size)
	}
	return d
}

// A Member is one participant in one round.
type Member struct {
	barrier *Double
	name    string
	session *session.Session // the last in which its node may have been made
	joined  int64            // the zxid that created its first node

	round   int64           // the zxid that created its round's ready node
	horizon int64           // up to this zxid, the round is known to have been under way
	fellows map[string]bool // names known to be inside the round
	left    atomic.Bool
}

// Enter waits until size members have arrived. Any who come while the round is under way
// join it at once. If Enter fails, the caller no longer counts.
//
// A waiter whose session is lost rejoins. If the others went through a whole round
// meanwhile, it waits for the next.
func (d *Double) Enter(ctx context.Context) (*Member, error) {
	m := &Member{barrier: d, name: proto.NewUUID()}
	if err := d.dir.Follow(ctx, func(s *session.Session, w *session.Watcher) error { return m.enter(ctx, s, w) }); err != nil {
		m.withdraw()
		return nil, d.dir.Error("enter barrier", err)
	}
	return m, nil
}

func (m *Member) path() string { return proto.Join(m.barrier.dir.Path, m.name) }

func (m *Member) enter(ctx context.Context, s *session.Session, w *session.Watcher) error {
	created, err := m.join(ctx, s, w)
	if err != nil {
		return err
	}
	v, err := m.barrier.look(ctx, s, w)
	if err != nil {
		return err
	}
	admitted, err := m.admit(ctx, s, v, created)
	switch {
	case err != nil:
		return err
	case admitted:
		m.round, m.horizon, m.fellows = v.ready, max(v.ready, v.zxid), map[string]bool{m.name: true}
		if v.zxid <= v.ready {
			m.remember(v.members)
		}
		return nil
	case len(v.members) >= m.barrier.size:
		return m.begin(ctx, s, v)
	case v.ready != 0:
		// Curator's members would walk past the leftover without making a new one.
		if r := s.Do(ctx, znode.Read(proto.Children, m.barrier.dir.Path, w))[0]; r.Err != nil || r.Stat.Pzxid != v.zxid {
			return again(r.Err)
		}
	}
	return znode.ErrWait
}

// join sees to it that the member's node exists in this session, watches it, and returns
// the zxid that created it.
func (m *Member) join(ctx context.Context, s *session.Session, w *session.Watcher) (int64, error) {
	m.session = s
	create := m.barrier.dir.Create(m.path(), nil, zk.FlagEphemeral)
	replies := s.Do(ctx, session.Atomic(create), znode.Read(proto.Get, m.path(), w))
	switch made, own := replies[0], replies[1]; {
	case errors.Is(made.Err, zk.ErrNoNode):
		return 0, m.barrier.dir.MakeDir(ctx, s, m.barrier.dir.Path, m.barrier.persistent)
	case made.Err != nil && !errors.Is(made.Err, zk.ErrNodeExists):
		return 0, made.Err
	case own.Err != nil:
		return 0, again(own.Err)
	default:
		if m.joined == 0 {
			m.joined = own.Stat.Czxid
		}
		// The name is the same in every session, or a member could be counted twice.
		if own.Stat.EphemeralOwner != s.ID() {
			return 0, again(znode.Send(ctx, s, znode.Delete(m.path()), create).Err)
		}
		return own.Stat.Czxid, nil
	}
}

// again turns success, or a refusal that only shows that others got there first, into ErrAgain.
func again(err error) error {
	if session.IgnoreMissing(err) == nil || errors.Is(err, zk.ErrNodeExists) {
		return znode.ErrAgain
	}
	return err
}

// A view is the barrier's directory at one moment.
type view struct {
	members []string // sorted
	zxid    int64    // of the last change to them
	ready   int64    // the zxid that created the ready node, read after them; 0 if there is none
}

// look leaves a watch on the ready node if w is not nil.
func (d *Double) look(ctx context.Context, s *session.Session, w *session.Watcher) (v view, err error) {
	replies := s.Do(ctx, znode.Read(proto.Children, d.dir.Path, nil), znode.Read(proto.Exists, d.ready, w))
	if listing := replies[0]; listing.Err == nil {
		v.members = slices.DeleteFunc(session.WithoutPin(listing.Children), func(name string) bool { return name == readyName })
		v.zxid = listing.Stat.Pzxid
		slices.Sort(v.members)
	}
	if ready := replies[1]; ready.Err == nil {
		v.ready = ready.Stat.Czxid
	}
	return v, znode.Failure(replies...)
}

// filter returns those of members whose nodes exist and satisfy keep.
func (d *Double) filter(ctx context.Context, s *session.Session, members []string, keep func(name string, stat *zk.Stat) bool) (kept []string, err error) {
	calls := make([]*session.Call, len(members))
	for i, name := range members {
		calls[i] = znode.Read(proto.Exists, proto.Join(d.dir.Path, name), nil)
	}
	replies := s.Do(ctx, calls...)
	for i, r := range replies {
		if r.Err == nil && keep(members[i], r.Stat) {
			kept = append(kept, members[i])
		}
	}
	return kept, znode.Failure(replies...)
}

// admit reports whether a round is under way, and makes the member part of it.
//
// The ready node is persistent, so it may be left over from a round whose members crashed.
// It counts only while someone is inside: a member older than it, or a latecomer, who shows
// that it was admitted by writing to its node.
func (m *Member) admit(ctx context.Context, s *session.Session, v view, created int64) (bool, error) {
	if v.ready == 0 || v.ready > created {
		return v.ready != 0, nil
	}
	ops := []proto.Op{{Kind: proto.Set, Path: m.path(), Version: proto.AnyVersion}}
	if v.ready < m.joined { // Otherwise the round began while it waited in an earlier session.
		inside, err := m.barrier.filter(ctx, s, v.members, func(_ string, stat *zk.Stat) bool {
			return stat.Czxid < v.ready || stat.Version > 0
		})
		if len(inside) == 0 || err != nil {
			return false, err
		}
		ops = append(ops, znode.Check(proto.Join(m.barrier.dir.Path, inside[0])))
	}
	if err := znode.Send(ctx, s, ops...).Err; err != nil {
		return false, again(err)
	}
	return true, nil
}

// begin makes the ready node, provided that enough members are still there at that moment.
// It replaces a leftover in the same transaction, so that no waiter can find it missing.
func (m *Member) begin(ctx context.Context, s *session.Session, v view) error {
	var ops []proto.Op
	if v.ready != 0 {
		ops = append(ops, znode.Delete(m.barrier.ready))
	}
	ops = append(ops, m.barrier.dir.Create(m.barrier.ready, nil, zk.FlagPersistent))
	for _, name := range v.members[:m.barrier.size] {
		ops = append(ops, znode.Check(proto.Join(m.barrier.dir.Path, name)))
	}
	return again(znode.Send(ctx, s, ops...).Err)
}

// isDocent reports whether a member's name is from proto.NewUUID.
func isDocent(name string) bool {
	_, docent := proto.Protection("_c_" + name + "-")
	return docent
}
