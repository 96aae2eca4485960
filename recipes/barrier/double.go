package barrier

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/wire"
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
}

// NewDouble returns the double barrier at path for size members, on which all of them must
// agree. It does no I/O; a bad path or size fails the first call.
func NewDouble(c *framework.Client, path string, size int, opts ...Option) *Double {
	d := &Double{dir: newRef(c, path, opts), size: size}
	if d.ready = wire.Join(d.dir.Path, readyName); size < 1 {
		d.dir.Refuse("the number of members is %d", size)
	}
	return d
}

// A Member is one participant in one round.
type Member struct {
	barrier *Double
	name    string
	session *wire.Session // the last in which its node may have been made
	joined  int64         // the zxid that created its first node

	round   int64 // the zxid that created its round's ready node
	horizon int64 // nodes created up to this zxid are known to be of its round
	left    atomic.Bool
}

// Enter waits until size members have arrived. Any who come while the round is under way
// join it at once. If Enter fails, the caller no longer counts.
func (d *Double) Enter(ctx context.Context) (*Member, error) {
	m := &Member{barrier: d, name: newName()}
	if err := d.dir.Follow(ctx, func(s *wire.Session, w *wire.Watcher) error { return m.enter(ctx, s, w) }); err != nil {
		m.withdraw()
		return nil, d.dir.Error("enter barrier", err)
	}
	return m, nil
}

func (m *Member) path() string { return wire.Join(m.barrier.dir.Path, m.name) }

func (m *Member) enter(ctx context.Context, s *wire.Session, w *wire.Watcher) error {
	if err := m.join(ctx, s, w); err != nil {
		return err
	}
	v, err := m.barrier.look(ctx, s, w)
	if err != nil {
		return err
	}
	begun, err := m.begun(ctx, s, v)
	switch {
	case err != nil:
		return err
	case begun:
		m.round, m.horizon = v.ready, max(v.ready, v.zxid)
		return nil
	case len(v.members) >= m.barrier.size:
		return m.begin(ctx, s, v)
	case v.ready != 0:
		// Curator's members would walk past the leftover without making a new one.
		if r := s.Do(ctx, znode.Read(wire.Children, m.barrier.dir.Path, w))[0]; r.Err != nil || r.Stat.Pzxid != v.zxid {
			return again(r.Err)
		}
	}
	return znode.ErrWait
}

// join sees to it that the member's node exists in this session, and watches it.
func (m *Member) join(ctx context.Context, s *wire.Session, w *wire.Watcher) error {
	m.session = s
	create := m.barrier.dir.Create(m.path(), nil, zk.FlagEphemeral)
	replies := s.Do(ctx, wire.Atomic(create), znode.Read(wire.Get, m.path(), w))
	switch made, own := replies[0], replies[1]; {
	case errors.Is(made.Err, zk.ErrNoNode):
		return m.barrier.dir.MakeDir(ctx, s, m.barrier.dir.Path, zk.FlagContainer)
	case made.Err != nil && !errors.Is(made.Err, zk.ErrNodeExists):
		return made.Err
	case own.Err != nil:
		return again(own.Err)
	default:
		if m.joined == 0 {
			m.joined = own.Stat.Czxid
		}
		// The name is the same in every session, or a member could be counted twice.
		if own.Stat.EphemeralOwner != s.ID() {
			return again(znode.Send(ctx, s, znode.Delete(m.path()), create).Err)
		}
		return nil
	}
}

// again turns success, or a refusal that only shows that others got there first, into ErrAgain.
func again(err error) error {
	if wire.IgnoreMissing(err) == nil || errors.Is(err, zk.ErrNodeExists) {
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
func (d *Double) look(ctx context.Context, s *wire.Session, w *wire.Watcher) (v view, err error) {
	replies := s.Do(ctx, znode.Read(wire.Children, d.dir.Path, nil), znode.Read(wire.Exists, d.ready, w))
	if listing := replies[0]; listing.Err == nil {
		v.members = slices.DeleteFunc(listing.Children, func(name string) bool { return name == readyName })
		v.zxid = listing.Stat.Pzxid
		slices.Sort(v.members)
	}
	if ready := replies[1]; ready.Err == nil {
		v.ready = ready.Stat.Czxid
	}
	return v, znode.Failure(replies...)
}

// olderThan returns those of members whose nodes exist and were created up to zxid.
func (d *Double) olderThan(ctx context.Context, s *wire.Session, members []string, zxid int64) (older []string, err error) {
	calls := make([]*wire.Call, len(members))
	for i, name := range members {
		calls[i] = znode.Read(wire.Exists, wire.Join(d.dir.Path, name), nil)
	}
	replies := s.Do(ctx, calls...)
	for i, r := range replies {
		if r.Err == nil && r.Stat.Czxid <= zxid {
			older = append(older, members[i])
		}
	}
	return older, znode.Failure(replies...)
}

// begun reports whether a round is under way. The ready node is persistent, so it may be
// left over from a round whose members crashed: it counts only while one of them remains.
func (m *Member) begun(ctx context.Context, s *wire.Session, v view) (bool, error) {
	if v.ready == 0 || v.ready > m.joined {
		return v.ready != 0, nil
	}
	founders, err := m.barrier.olderThan(ctx, s, v.members, v.ready)
	return len(founders) > 0, err
}

// begin makes the ready node, provided that enough members are still there at that moment.
// It replaces a leftover in the same transaction, so that no waiter can find it missing.
func (m *Member) begin(ctx context.Context, s *wire.Session, v view) error {
	var ops []wire.Op
	if v.ready != 0 {
		ops = append(ops, znode.Delete(m.barrier.ready))
	}
	ops = append(ops, m.barrier.dir.Create(m.barrier.ready, nil, zk.FlagPersistent))
	for _, name := range v.members[:m.barrier.size] {
		ops = append(ops, znode.Check(wire.Join(m.barrier.dir.Path, name)))
	}
	return again(znode.Send(ctx, s, ops...).Err)
}

// newName returns a bare UUID, as Curator's members have.
func newName() string { return wire.NewProtection()[len("_c_") : wire.ProtectionSize-1] }
