package session

import (
	"context"
	"errors"
	"fmt"
)

// receiptShare is the part of the budget that receipts may take at once, and that no lock may touch.
const receiptShare = 16

// WaitersCeiling is how much of the budget may be in use for a caller who holds nothing yet to
// get room. The rest is for what holders need in order to finish.
func (b Budget) WaitersCeiling() int { return int(b - b/8) }

// HoldersCeiling is how much of the budget locks may take in all.
func (b Budget) HoldersCeiling() int { return int(b - b/receiptShare) }

// AwaitReceipt waits its turn to create an ephemeral node at path that will be deleted straight
// away. Otherwise a burst of writes would have all its receipts created before the first
// delete is sent. The caller must call done once the node is gone.
func (s *Session) AwaitReceipt(ctx context.Context, path string) (done func(), err error) {
	b := &s.budget
	size := int64(min(pathSize(path), b.limit/receiptShare))
	if err := b.receipts.Acquire(ctx, size); err != nil {
		return nil, err
	}
	return func() { b.receipts.Release(size) }, nil
}

// submitWithRoom is Submit for a caller who can wait. Before it refuses calls for want of room,
// it makes sure that the nodes in their way still exist.
func (s *Session) submitWithRoom(ctx context.Context, calls []*Call) error {
	if len(calls) > 0 && calls[0].Patient {
		return s.submitPatiently(ctx, calls)
	}
	err := s.Submit(calls...)
	if !lacksRoom(err) {
		return err
	}
	if err := s.awaitRecount(ctx); err != nil {
		return err
	}
	return s.Submit(calls...)
}

// submitPatiently waits for room, behind the patient calls that came before.
func (s *Session) submitPatiently(ctx context.Context, calls []*Call) error {
	select {
	case s.budget.turn <- struct{}{}:
		defer func() { <-s.budget.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for {
		err := s.Submit(calls...)
		if !lacksRoom(err) {
			return err
		}
		select {
		case <-s.budget.freed:
		case <-s.done:
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		}
	}
}

// lacksRoom reports whether err refuses nodes that could fit later.
func lacksRoom(err error) bool {
	return errors.Is(err, ErrEphemeralLimit) && !errors.Is(err, ErrTooLarge)
}
