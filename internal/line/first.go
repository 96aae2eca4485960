package line

import (
	"context"

	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/lease"
)

// First returns the first in line, or nil.
func (l *Line) First(ctx context.Context, op string) (first *lease.Participant, err error) {
	err = l.retry(ctx, op, func(s *session.Session) (err error) {
		// If all those listed have gone by the time they are read, newer ones may have come.
		for again := true; again; {
			first, again, err = l.firstIn(ctx, s, l.listSynced(ctx, s), nil)
		}
		return err
	})
	return first, err
}

// FollowFirst calls changed with the first in line, or nil, and again whenever that is
// another, until changed returns false. Only while the line is empty does it watch
// the directory, so those who join behind the first wake nobody.
func (l *Line) FollowFirst(ctx context.Context, op string, changed func(*lease.Participant) bool) error {
	if l.invalid != nil {
		return l.Error(op, l.invalid)
	}
	last := "/" // No node has this name, and "" is for an empty line.
	return l.Error(op, l.scope.Pool().Follow(ctx, func(s *session.Session, w *session.Watcher) error {
		first, _, err := l.firstIn(ctx, s, s.Ask(ctx, proto.Children, l.dir), w)
		for again := err == nil && first == nil; again; {
			first, again, err = l.firstIn(ctx, s, s.ReadWatched(ctx, proto.Children, l.dir, w), w)
		}
		if err != nil {
			return err
		}
		name := ""
		if first != nil {
			name = first.Node
		}
		if name != last && !changed(first) {
			return session.ErrStop
		}
		last = name
		return nil
	}))
}

// firstIn reads the first contender of a listing that still exists, and watches it if w
// is not nil. If there is none, stale reports whether the listing had any.
func (l *Line) firstIn(ctx context.Context, s *session.Session, listing *session.Reply, w *session.Watcher) (first *lease.Participant, stale bool, err error) {
	if listing.Err != nil {
		return nil, false, session.IgnoreMissing(listing.Err)
	}
	for _, c := range contender.List(listing.Children) {
		r := s.Do(ctx, &session.Call{Op: proto.Op{Kind: proto.Get, Path: proto.Join(l.dir, c.Name)}, Watch: w != nil, Watcher: w})[0]
		if err := session.IgnoreMissing(r.Err); err != nil {
			return nil, false, err
		}
		if r.Err != nil {
			stale = true
		} else if r.Stat.EphemeralOwner != 0 {
			return new(participant(&c, r, true)), false, nil
		}
	}
	return nil, stale, nil
}
