package session

import (
	"context"
	"errors"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
)

// ErrStop is what a Follow's function returns when it has seen enough.
var ErrStop = errors.New("stop following")

// Follow calls read, and calls it again whenever a watch that it set with w fires or
// is dropped, across connections and sessions. It returns nil for ErrStop, and
// otherwise runs until ctx ends, the pool is closed, or read fails for a reason
// that is not the connection's.
func (p *Pool) Follow(ctx context.Context, read func(s *Session, w *Watcher) error) error {
	for {
		s, err := p.Session()
		if err != nil {
			return err
		}
		switch err := s.follow(ctx, read); {
		case errors.Is(err, ErrStop):
			return nil
		case !errors.Is(err, ErrSessionLost):
			return err
		}
	}
}

func (s *Session) follow(ctx context.Context, read func(*Session, *Watcher) error) error {
	fired := make(chan struct{}, 1)
	w := &Watcher{Notify: func(proto.Event) { signal(fired) }}
	defer s.Unwatch(w)
	for {
		if err := s.Await(ctx); err != nil {
			return err
		}
		if err := read(s, w); Transient(err) {
			continue
		} else if err != nil {
			return err
		}
		select {
		case <-fired:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// ReadWatched makes a Get or Children call that leaves a watch for w even if the
// node is missing, in which case the reply's Err is zk.ErrNoNode.
func (s *Session) ReadWatched(ctx context.Context, kind proto.Kind, path string, w *Watcher) *Reply {
	for {
		r := s.Do(ctx, &Call{Op: proto.Op{Kind: kind, Path: path}, Watch: true, Watcher: w})[0]
		if !errors.Is(r.Err, zk.ErrNoNode) {
			return r
		}
		if r = s.Do(ctx, &Call{Op: proto.Op{Kind: proto.Exists, Path: path}, Watch: true, Watcher: w})[0]; r.Err != nil {
			return r
		}
	}
}
