package testkit

import (
	"context"
	"time"
)

// These waits do not fail a test, so any goroutine may use them.

// Rest waits for d, or until ctx ends, and reports whether ctx is still live.
func Rest(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// Eventually polls until condition holds, and reports false if ctx ends first.
func Eventually(ctx context.Context, condition func() bool) bool {
	for !condition() {
		if !Rest(ctx, 10*time.Millisecond) {
			return false
		}
	}
	return true
}
