package queue

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// A batch is sized to take about batchTime to handle, within these bounds.
	batchTime  = 10 * time.Millisecond
	batchItems = 256
	batchBytes = 4 << 20
	// overdue is when a batch that is still being handled gives up the items it has not begun.
	overdue = 100 * time.Millisecond
)

// A Handler processes one message. Its context also ends if the session is lost.
type Handler func(ctx context.Context, m Message) error

// Consume calls handle for one item after another, through any outage, until ctx ends. For
// parallel work, call it from several goroutines.
//
// An item is acknowledged if handle returns nil, and requeued for [ErrRequeue]. Any other
// error, or a panic, ends Consume and, unless delivery is at most once, gives the item back.
//
// While handle is quick, items are claimed and acknowledged in batches of about 10 ms of
// work, so a crash repeats up to one batch. Items that have waited 100 ms behind a slow one
// are given back for others to take.
func (q *Consumer) Consume(ctx context.Context, handle Handler) error {
	patient, stop := linger(ctx)
	defer stop()
	if q.atMostOnce {
		return q.consumeRemoved(ctx, patient, handle)
	}
	for size := 1; ; {
		c, err := q.obtain(ctx, size, true)
		if err != nil {
			return q.dir.Error("consume", err)
		}
		b := &batch{claim: c, waiting: c.nodes}
		if err := b.run(ctx, patient, handle); err != nil {
			return q.dir.Error("consume", err)
		}
		size = max(1, min(4*size, batchItems, b.handled*batchBytes/max(b.bytes, 1),
			int(time.Duration(b.handled)*batchTime/max(b.elapsed, 1))))
	}
}

// consumeRemoved takes one item at a time, since a crash would lose all of a batch.
func (q *Consumer) consumeRemoved(ctx, patient context.Context, handle Handler) error {
	for {
		item, err := q.Take(ctx)
		if err != nil {
			return err
		}
		if err = handle(ctx, item.Message); errors.Is(err, ErrRequeue) {
			err = item.Requeue(patient)
		}
		if err != nil {
			return q.dir.Error("consume", err)
		}
	}
}

// A batch is a claim that Consume is working through.
type batch struct {
	*claim

	mu       sync.Mutex
	finished []*node
	waiting  []*node

	handled, bytes int
	elapsed        time.Duration
}

func (b *batch) run(ctx, patient context.Context, handle Handler) (err error) {
	work, cancel := context.WithCancelCause(ctx)
	shed := make(chan error, 1)
	go func() { shed <- b.supervise(work, patient, cancel) }()
	var current *node
	start := time.Now()
	defer func() {
		b.elapsed = time.Since(start)
		cancel(nil)
		if current != nil {
			b.next(current, false)
		}
		for _, failed := range [...]error{<-shed, b.shed(patient)} {
			if err == nil && !errors.Is(failed, ErrLost) {
				err = failed
			}
		}
	}()

	for current = b.next(nil, true); current != nil; current = b.next(current, true) {
		for len(current.payloads) > 0 && !current.requeue {
			if work.Err() != nil || b.s.Err() != nil {
				return nil
			}
			b.bytes += len(current.payloads[0])
			switch err := handle(work, b.message(current)); {
			case err == nil:
				current.advance()
			case errors.Is(err, ErrRequeue):
				current.requeue = true
			case b.s.Err() != nil && work.Err() != nil: // The handler was interrupted, and the item will come again.
				return nil
			default:
				return err
			}
		}
		b.handled++
	}
	return nil
}

// supervise sheds the batch once it is overdue, and cancels its work if the session ends.
func (b *batch) supervise(work, patient context.Context, cancel context.CancelCauseFunc) (err error) {
	for late := time.After(overdue); ; {
		select {
		case <-late:
			err = b.shed(patient)
		case <-b.s.Done():
			cancel(ErrLost)
			return err
		case <-work.Done():
			return err
		}
	}
}

// next files the node that was being handled, if any, and with more returns the one after it.
func (b *batch) next(done *node, more bool) (n *node) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if done != nil {
		b.finished = append(b.finished, done)
	}
	if more && len(b.waiting) > 0 {
		n, b.waiting = b.waiting[0], b.waiting[1:]
	}
	return n
}

// shed settles every node but the one being handled.
func (b *batch) shed(ctx context.Context) error {
	b.mu.Lock()
	nodes := append(b.finished, b.waiting...) //nolint:gocritic // Both are given up.
	b.finished, b.waiting = nil, nil
	b.mu.Unlock()
	if len(nodes) == 0 {
		return nil
	}
	return b.settleNow(ctx, nodes)
}
