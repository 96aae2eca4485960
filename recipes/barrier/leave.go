package barrier

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/recipes/internal/znode"
)

// ErrLost means that a member's node went before it left, so that the others took it for
// crashed and may have left without it.
var ErrLost = errors.New("the member was dropped from the barrier")

// Lost returns a channel that is closed when the member's session has ended. The others do
// not wait for it from then on.
func (m *Member) Lost() <-chan struct{} { return m.session.Done() }

// Leave waits until every member of the round has called Leave or lost its session. If this
// one had been dropped, it still waits, and then fails with [ErrLost].
//
// Whatever the error, the member is out and holds nobody up. Later calls return nil.
func (m *Member) Leave(ctx context.Context) error {
	if m.left.Swap(true) {
		return nil
	}
	dropped, looked := m.session.Err() != nil, false
	err := m.barrier.dir.Follow(ctx, func(s *session.Session, w *session.Watcher) error {
		v, err := m.barrier.look(ctx, s, nil)
		if err != nil {
			return err
		}
		if !looked {
			dropped, looked = dropped || s != m.session || !slices.Contains(v.members, m.name), true
		}
		return m.leave(ctx, s, w, v)
	})
	if err != nil {
		m.withdraw()
	} else if dropped {
		if err = ErrLost; m.session.Err() != nil {
			err = fmt.Errorf("%w: %w", ErrLost, m.session.Err())
		}
	}
	return m.barrier.dir.Error("leave barrier", err)
}

// leave follows Curator's order, on which its members rely: the lowest name stays until it
// is alone, and the others go at once and watch it.
func (m *Member) leave(ctx context.Context, s *session.Session, w *session.Watcher, v view) error {
	fellows, err := m.inside(ctx, s, v)
	if err != nil {
		return err
	}
	present := slices.Contains(fellows, m.name)
	if len(fellows) == 0 || present && len(fellows) == 1 {
		return m.finish(ctx, s, v, v.ready == m.round)
	}
	awaited := fellows[0]
	if awaited == m.name {
		awaited = fellows[len(fellows)-1]
	} else if present {
		if err := session.IgnoreMissing(znode.Send(ctx, s, znode.Delete(m.path())).Err); err != nil {
			return err
		}
	}
	r := s.Do(ctx, znode.Read(proto.Get, proto.Join(m.barrier.dir.Path, awaited), w))[0]
	if r.Err != nil || r.Stat.Czxid > m.horizon { // Curator's members keep their names from round to round.
		delete(m.fellows, awaited)
		return again(r.Err)
	}
	return znode.ErrWait
}

// inside returns the members of the round who remain. Those who came too late for it, or are
// back for the next, must not be waited for. Curator's latecomers always get in.
func (m *Member) inside(ctx context.Context, s *session.Session, v view) ([]string, error) {
	if v.ready == m.round {
		m.horizon = max(m.horizon, v.zxid)
	} else {
		clear(m.fellows)
	}
	strangers := slices.DeleteFunc(slices.Clone(v.members), func(name string) bool { return m.fellows[name] })
	found, err := m.barrier.filter(ctx, s, strangers, func(name string, stat *zk.Stat) bool {
		return stat.Czxid < m.round || stat.Czxid <= m.horizon && (stat.Version > 0 || !isDocent(name))
	})
	m.remember(found)
	return slices.DeleteFunc(slices.Clone(v.members), func(name string) bool { return !m.fellows[name] }), err
}

func (m *Member) remember(fellows []string) {
	for _, name := range fellows {
		m.fellows[name] = true
	}
}

// finish deletes the member's node, and the ready node with it if its round is over or
// nobody else is there.
func (m *Member) finish(ctx context.Context, s *session.Session, v view, over bool) error {
	var ops []proto.Op
	if slices.Contains(v.members, m.name) {
		ops = append(ops, znode.Delete(m.path()))
	}
	if over || v.ready != 0 && v.ready <= v.zxid && len(v.members) == len(ops) {
		ops = append(ops, znode.Delete(m.barrier.ready))
	}
	if len(ops) == 0 {
		return nil
	}
	if err := znode.Send(ctx, s, ops...).Err; err != nil {
		return again(err)
	}
	return nil
}

// withdraw takes the member out in the background.
func (m *Member) withdraw() {
	if m.session == nil {
		return
	}
	dir := &m.barrier.dir
	dir.Go(func(ctx context.Context) {
		dir.Abandon(m.session, m.path(), dir.Run(ctx, func(s *session.Session) error {
			if err := session.IgnoreMissing(znode.Send(ctx, s, znode.Delete(m.path())).Err); err != nil {
				return err
			}
			v, err := m.barrier.look(ctx, s, nil)
			if err != nil {
				return err
			}
			return m.finish(ctx, s, v, false)
		}))
	})
}
