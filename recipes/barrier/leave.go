package barrier

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/docent-go/docent/internal/wire"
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
	err := m.barrier.dir.Follow(ctx, func(s *wire.Session, w *wire.Watcher) error {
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
func (m *Member) leave(ctx context.Context, s *wire.Session, w *wire.Watcher, v view) (err error) {
	d, fellows := m.barrier, v.members
	if v.ready == m.round {
		m.horizon = max(m.horizon, v.zxid)
	} else if fellows, err = d.olderThan(ctx, s, fellows, m.horizon); err != nil {
		return err // Those who are back for the next round must not be waited for.
	}
	present := slices.Contains(fellows, m.name)
	if len(fellows) == 0 || present && len(fellows) == 1 {
		return m.finish(ctx, s, v)
	}
	awaited := fellows[0]
	if awaited == m.name {
		awaited = fellows[len(fellows)-1]
	} else if present {
		if err := wire.IgnoreMissing(znode.Send(ctx, s, znode.Delete(m.path())).Err); err != nil {
			return err
		}
	}
	r := s.Do(ctx, znode.Read(wire.Get, wire.Join(d.dir.Path, awaited), w))[0]
	if r.Err != nil || v.ready == m.round && r.Stat.Czxid > m.horizon {
		return again(r.Err)
	}
	return znode.ErrWait
}

// finish deletes the member's node, and the ready node with it if nobody else is there.
func (m *Member) finish(ctx context.Context, s *wire.Session, v view) error {
	var ops []wire.Op
	if slices.Contains(v.members, m.name) {
		ops = append(ops, znode.Delete(m.path()))
	}
	if v.ready != 0 && v.ready <= max(v.zxid, m.round) && len(v.members) == len(ops) {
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
		dir.Abandon(m.session, m.path(), dir.Run(ctx, func(s *wire.Session) error {
			if err := wire.IgnoreMissing(znode.Send(ctx, s, znode.Delete(m.path())).Err); err != nil {
				return err
			}
			v, err := m.barrier.look(ctx, s, nil)
			if err != nil {
				return err
			}
			return m.finish(ctx, s, v)
		}))
	})
}
