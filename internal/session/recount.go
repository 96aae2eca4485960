package session

import (
	"context"
	"errors"
	"time"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/lease"
)

// A session does not hear when another client deletes one of its nodes, nor what became of a
// create that went unanswered. So when its budget runs short, it asks the server which
// ephemeral nodes it really has.
type recount struct {
	recountDue time.Time // zero if none is wanted
	recounting bool
	recounts   int // completed so far
	// cannotRecount is set by a server before 3.6, which lacks the request and hangs up on it.
	cannotRecount bool
}

// awaitRecount returns once the budget has been recounted, if that could free any of it.
func (s *Session) awaitRecount(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := &s.budget
	if len(b.nodes)+len(b.unnamed) == 0 || b.cannotRecount {
		return nil
	}
	if !b.recounting {
		b.recountDue = time.Now()
		s.wakeKeeper()
	}
	for before := b.recounts; b.recounts == before && s.usable() == nil; {
		changed := s.changed
		s.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		s.mu.Lock()
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// tendBudget sends a recount that is due. That waits until any unanswered write has been
// applied or never will be.
func (s *Session) tendBudget(now time.Time) {
	b := &s.budget
	if b.recountDue.IsZero() || now.Before(b.recountDue) || b.recounting || b.cannotRecount || !s.life.Online() || s.unsynced {
		return
	}
	b.recounting = true
	s.sendOwn(&Call{Op: proto.Op{Kind: proto.Ephemerals, Path: "/"}}, s.recounted)
}

// recounted handles the server's list. Replies come in order, so it reflects exactly the
// calls that have been answered. The others still have their own shares of the budget.
func (s *Session) recounted(r *Reply) {
	b := &s.budget
	b.recounting = false
	if errors.Is(r.Err, lease.ErrUnavailable) || s.cause != nil {
		return
	}
	b.recountDue = time.Time{}
	b.recounts++
	b.cannotRecount = r.Err != nil
	if r.Err == nil {
		b.keepOnly(r.Children)
	}
	if b.announceRoom() {
		s.running.Go(s.tenant.RoomFreed) // It must be called without the mutex.
	}
	s.broadcast()
}

// keepOnly drops the nodes that are not among paths. Those of locks are there too, and are
// not counted, since they have reservations.
func (b *ledger) keepOnly(paths []string) {
	nodes, unnamed := b.nodes, b.unnamed
	b.nodes, b.unnamed = nil, nil
	for path := range nodes {
		b.counted -= pathSize(path)
	}
	for _, size := range unnamed {
		b.counted -= size
	}
	for _, path := range paths {
		_, known := nodes[path]
		if known || unnamed[path[:max(len(path)-proto.SequenceDigits, 0)]] > 0 {
			b.add(path)
		}
	}
}
