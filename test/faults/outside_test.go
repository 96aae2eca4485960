package faults

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

// outsideFaults are an operator's doing. The history hears of them first, since the
// victim can only be told after the fact.
var outsideFaults = []fault{
	{"node deleted from outside", func(ctx context.Context, r *round, _ *site, d dice) error {
		l := pick(d, r.locks.lanes)
		node, id, found := l.sample(ctx, r.observer, func(names []string) string { return pick(d, names) })
		if !found {
			return errMissed
		}
		if l.Removing(id); r.observer.Delete(ctx, node) != nil {
			return errMissed
		}
		return nil
	}},
	{"session closed from outside", func(_ context.Context, r *round, s *site, d dice) error {
		session := s.client.SessionID()
		if session == 0 {
			return errMissed
		}
		if r.history.Closing(session); pick(d, r.ensemble.Members()).Expire(session) != nil {
			return errMissed
		}
		return nil
	}},
	// The holder has had its last look at its lease, so only the server can refuse the write.
	{"node deleted while a guarded write is on its way", func(ctx context.Context, r *round, s *site, _ dice) error {
		match := func(q zktest.Request) bool { return guarded(q) && !strings.Contains(q.Path, workloadsDir) }
		return s.delay(ctx, match, func(node string) error { return r.usurp(ctx, node) })
	}},
}

// usurp deletes an exclusive holder's node and, in the same transaction, makes the update
// that the holder was about to. No successor can have read the counter before that.
func (r *round) usurp(ctx context.Context, node string) error {
	i := slices.IndexFunc(r.locks.lanes, func(l *lane) bool { return l.dir == path.Dir(node) })
	if i < 0 {
		return fmt.Errorf("a write was guarded by %s, which is no lock's node", node)
	}
	l, from := r.locks.lanes[i], r.history.Now()
	id, missing := readNumber(ctx, r.observer, node)
	data, stat, err := r.observer.Get(ctx, l.counter)
	if missing != nil || err != nil {
		return errMissed
	}
	read, err := strconv.ParseInt(string(data), 10, 64)
	if err != nil {
		return err
	}
	l.Removing(int(id))
	_, err = r.observer.Commit(ctx, framework.DeleteOp(node),
		framework.SetOp(l.counter, strconv.AppendInt(nil, read+1, 10), framework.IfVersion(stat.Version)))
	if l.Update(guardedStore, from, read, outcome(err)); err != nil {
		return errMissed
	}
	return nil
}
