package workload

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/test/internal/dice"
)

// ErrMissed means that a fault found nothing to act on. It is not counted.
var ErrMissed = errors.New("the fault found nothing to act on")

// DeleteNode deletes one contender's node, as an operator might. The history hears of it
// first, since the victim can only be told after the fact.
func (w *Locks) DeleteNode(ctx context.Context, d dice.Dice) error {
	l := dice.Pick(d, w.lanes)
	node, id, found := l.sample(ctx, w.observer, func(names []string) string { return dice.Pick(d, names) })
	if !found {
		return ErrMissed
	}
	l.Removing(id)
	if w.observer.Delete(ctx, node) != nil {
		return ErrMissed
	}
	return nil
}

// Usurp deletes an exclusive holder's node and, in the same transaction, makes the update
// that the holder was about to. No successor can have read the counter before that.
func (w *Locks) Usurp(ctx context.Context, node string) error {
	i := slices.IndexFunc(w.lanes, func(l *lane) bool { return l.dir == path.Dir(node) })
	if i < 0 {
		return fmt.Errorf("a write was guarded by %s, which is no lock's node", node)
	}
	l, from := w.lanes[i], w.history.Now()
	id, missing := ReadNumber(ctx, w.observer, node)
	data, stat, err := w.observer.Get(ctx, l.counter)
	if missing != nil || err != nil {
		return ErrMissed
	}
	read, err := strconv.ParseInt(string(data), 10, 64)
	if err != nil {
		return err
	}
	l.Removing(int(id))
	_, err = w.observer.Commit(ctx, framework.DeleteOp(node),
		framework.SetOp(l.counter, strconv.AppendInt(nil, read+1, 10), framework.IfVersion(stat.Version)))
	if l.Update(guardedStore, from, read, outcome(err)); err != nil {
		return ErrMissed
	}
	return nil
}
