package line

import (
	"context"
	"fmt"
)

// limitInDoubt reports whether the ticket's shared limit may be out of date. If so, the
// ticket is updated once the limit is known again.
func (t *ticket) limitInDoubt() bool {
	if t.claim.LimitStale != nil {
		if confirmed, err := t.claim.LimitStale(); confirmed != nil || err != nil {
			t.holdBack(func(ctx context.Context) error { return awaitLimit(ctx, confirmed, err) })
			return true
		}
	}
	// This comes second, since a limit that has just been confirmed may be a new one.
	select {
	case <-t.limitChanged:
		return true
	default:
		return false
	}
}

func awaitLimit(ctx context.Context, confirmed <-chan struct{}, err error) error {
	if err != nil {
		return fmt.Errorf("its limit is no longer kept up to date: %w", err)
	}
	select {
	case <-confirmed:
	case <-ctx.Done():
	}
	return nil
}
