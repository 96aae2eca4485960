package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/recipes/internal/presence"
)

// retryAfter is the pause after a refusal, which no watch would report the end of.
const retryAfter = time.Second

// run is the keeper.
func (n *Node) run(ctx context.Context) {
	defer close(n.done)
	err := n.scope.Pool().Follow(ctx, func(s *session.Session, _ *session.Watcher) error { return n.keep(ctx, s) })
	if ctx.Err() != nil {
		err = ErrClosed
	}
	n.publish(func(st *status) { st.err, st.refused, st.ended = err, false, true })
}

// keep tends the node for as long as one connection lasts.
func (n *Node) keep(ctx context.Context, s *session.Session) error {
	w := &session.Watcher{Notify: func(proto.Event) { presence.Signal(n.wake) }}
	defer s.Unwatch(w)
	for {
		data, edition := n.wanted()
		err := n.tend(ctx, s, w, data, edition)
		n.claim.settle()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		outage := session.Transient(err) || errors.Is(err, session.ErrSessionLost) || errors.Is(err, session.ErrClosed)
		refused := err != nil && !outage && !errors.Is(err, errOtherSession)
		n.report(s, err, refused, data, edition)

		var again <-chan time.Time
		switch {
		case outage:
			return err
		case refused && n.claim.expiring:
			again = time.After(min(retryAfter, n.claim.ttl/3))
		case refused:
			again = time.After(retryAfter)
		case n.claim.expiring:
			again = time.After(n.claim.ttl / 3) // One touch may be late or lost.
		}
		select {
		case <-n.wake:
		case <-again:
		case <-s.Done():
		case <-ctx.Done():
		}
	}
}

// tend puts the node in place with this edition of the data, and leaves a watch on it.
// It goes by what it reads, so it can be interrupted anywhere and begun again.
func (n *Node) tend(ctx context.Context, s *session.Session, w *session.Watcher, data []byte, edition uint64) error {
	c := n.claim
	for {
		if err := c.reserve(ctx, n.absent); err != nil {
			return err
		}
		r := c.look(ctx, s, w)
		if errors.Is(r.Err, zk.ErrNoNode) {
			n.absent(ErrMissing)
			if err := c.create(ctx, data); err != nil {
				return err
			}
			continue
		} else if r.Err != nil {
			return r.Err
		}

		if c.mustKeep(r.Stat) {
			if err := c.keep(ctx, s, r.Stat); session.IgnoreMissing(err) != nil {
				return err
			}
			continue
		}

		err := n.reconcile(ctx, s, r, data, edition)
		if err == nil && c.expiring {
			err = c.refresh(ctx, s)
		}
		if !errors.Is(err, zk.ErrNoNode) && !errors.Is(err, zk.ErrBadVersion) {
			return err
		}
	}
}

// reconcile writes data to the node just read, if the node or the data is new. Undoing
// others' writes at any other time could start a fight without end.
func (n *Node) reconcile(ctx context.Context, s *session.Session, r *session.Reply, data []byte, edition uint64) error {
	found, err := n.scope.Decode(r.Data)
	if err == nil && bytes.Equal(found, data) {
		return nil
	}
	if st, _ := n.current(); st.czxid == r.Stat.Czxid && st.written == edition {
		if err == nil && n.claim.adoptEdits {
			n.amend(edition, found)
		}
		return nil
	}
	set := proto.Op{Kind: proto.Set, Path: n.claim.full, Version: r.Stat.Version}
	if set.Data, err = n.scope.Encode(data); err != nil {
		return err
	}
	if err := s.Do(ctx, session.Atomic(set))[0].Err; err != nil {
		return fmt.Errorf("write: %w", err)
	}
	return nil
}

func (n *Node) absent(why error) {
	n.publish(func(st *status) { st.err, st.refused = why, false })
}

func (n *Node) report(s *session.Session, err error, refused bool, data []byte, edition uint64) {
	if last, _ := n.current(); err != nil && (refused || errors.Is(err, ErrTaken)) && fmt.Sprint(last.err) != err.Error() {
		n.scope.Pool().Log().Warn("cannot keep a node in place", "path", n.path, "error", err)
	}
	n.publish(func(st *status) {
		if st.err, st.refused, st.tried = err, refused, edition; err != nil {
			return
		}
		if n.edition == edition {
			data = n.data // which may be an outside edit
		}
		st.written, st.data = edition, data
		st.path, st.czxid, st.session = n.scope.Relative(n.claim.full), n.claim.czxid, s
	})
}

func (n *Node) publish(change func(*status)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change(&n.status)
	close(n.changed)
	n.changed = make(chan struct{})
}
