package line

import (
	"context"
	"errors"

	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/lease"
)

var errNotWriter = errors.New("the lease is not a write lease on this lock")

// Downgrade ends a write lease and returns a read lease in its place in line. If it
// fails with the write lease still live, nothing has changed; otherwise nothing is held.
func (l *Line) Downgrade(ctx context.Context, write *lease.Lease, name string) (*lease.Lease, error) {
	h, err := l.writeHold(ctx, write)
	if err == nil {
		err = h.beginDowngrade(ctx, name)
	}
	if err != nil {
		return nil, l.Error("downgrade", err)
	}
	read, err := h.acquisition.awaitDowngrade(ctx)
	return read, l.Error("downgrade", err)
}

// writeHold returns the hold behind a live write lease on the line.
func (l *Line) writeHold(ctx context.Context, write *lease.Lease) (*hold, error) {
	switch {
	case l.invalid != nil:
		return nil, l.invalid
	case write == nil:
		return nil, errNotWriter
	}
	held, _ := lease.Held(write.Context(), l.key())
	h, ok := held.(*hold)
	switch {
	case write.Context().Err() != nil:
		return nil, context.Cause(write.Context())
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case !ok || h.lease != write || h.token == 0 || h.acquisition.kind != contender.Writer:
		return nil, errNotWriter
	}
	return h, nil
}

func (h *hold) beginDowngrade(ctx context.Context, name string) (err error) {
	a := h.acquisition
	a.engine.step(func() {
		err = context.Cause(h.lease.Context())
		if err == nil {
			err = a.engine.machine.Downgrade(a.ticket)
		}
		if err == nil {
			a.ctx = ctx
			a.name = name
		}
	})
	return err
}

func (a *acquisition) awaitDowngrade(ctx context.Context) (*lease.Lease, error) {
	cancelled := ctx.Done()
	for {
		select {
		case err := <-a.outcome:
			if err != nil {
				return nil, errors.Join(lease.ErrLost, err)
			}
			return a.hold.lease, nil
		case <-cancelled:
			// A context derived from the write lease has just ended with it, which is no reason to stop.
			if !errors.Is(context.Cause(ctx), lease.ErrReleased) {
				return nil, a.giveUp(ctx.Err())
			}
			cancelled = nil
		}
	}
}
