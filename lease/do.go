package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

// Do waits for the lock, runs fn while holding it, and releases it once fn has
// returned or panicked.
//
// fn's context ends when the lease is lost or ctx ends. Cancelling ctx does not
// release the lock: it stays held while fn winds down, and [FromContext] gives
// the lease to watch meanwhile. If the lease was lost, the error matches
// [ErrLost] as well as whatever fn returned, even if that was nil.
func Do(ctx context.Context, locker Locker, fn func(context.Context) error) (err error) {
	l, err := locker.Lock(ctx)
	if err != nil {
		return err
	}
	defer func() {
		// Release says nothing if fn has called it already.
		switch released := cmp.Or(l.Release(context.WithoutCancel(ctx)), l.loss()); {
		case err == nil:
			err = released
		case released != nil && !errors.Is(err, released):
			err = fmt.Errorf("%w: %w", released, err)
		}
	}()

	// The lease is the parent so that a loss reaches fn's context in the same
	// step; only the caller's cancellation takes the detour through a goroutine.
	work, cancel := context.WithCancelCause(l.ctx)
	defer cancel(nil)
	deadline, timed := ctx.Deadline()
	if timed {
		var stop context.CancelFunc
		work, stop = context.WithDeadline(work, deadline)
		defer stop()
	}
	defer context.AfterFunc(ctx, func() {
		// A deadline that has come ends work by itself, and with the right error.
		if !timed || time.Now().Before(deadline) {
			cancel(context.Cause(ctx))
		}
	})()

	if err := ctx.Err(); err != nil {
		return err
	}
	if l.ctx.Err() != nil {
		return context.Cause(l.ctx)
	}
	return fn(work)
}
