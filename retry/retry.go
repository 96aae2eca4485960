// Package retry holds Curator's retry policies and a loop that applies them.
package retry

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// A Policy decides whether to try again after a failure, and how long to wait
// first. retries counts the retries made so far, and elapsed is the time since
// the first attempt began. A Policy keeps no state, so one value serves any
// number of loops.
type Policy func(retries int, elapsed time.Duration) (wait time.Duration, again bool)

// Exponential retries n times, or without end if n is negative. Retry k, counted
// from 0, waits a random time between base and base·2^(k+1). No wait exceeds
// limit, unless that is 0, and waits keep their jitter once they reach it.
func Exponential(base, limit time.Duration, n int) Policy {
	base = max(base, 1)
	if limit <= 0 {
		limit = math.MaxInt64
	}
	return func(retries int, _ time.Duration) (time.Duration, bool) {
		if n >= 0 && retries >= n {
			return 0, false
		}
		longest := limit
		if base <= limit>>(retries+1) {
			longest = base << (retries + 1)
		}
		shortest := min(base, longest/2)
		return shortest + rand.N(longest-shortest+1), true
	}
}

// NTimes retries n times, waiting the same time before each.
func NTimes(n int, wait time.Duration) Policy {
	return func(retries int, _ time.Duration) (time.Duration, bool) { return wait, retries < n }
}

// Once retries a single time.
func Once(wait time.Duration) Policy { return NTimes(1, wait) }

// UntilElapsed retries as long as less than limit has passed since the first attempt began.
func UntilElapsed(limit, wait time.Duration) Policy {
	return func(_ int, elapsed time.Duration) (time.Duration, bool) { return wait, elapsed < limit }
}

// Forever retries until the context ends.
func Forever(wait time.Duration) Policy {
	return func(int, time.Duration) (time.Duration, bool) { return wait, true }
}

// Permanent marks err as not worth retrying: [Do] returns err at once.
// Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &permanent{err}
}

type permanent struct{ error }

func (p *permanent) Unwrap() error { return p.error }

// Do calls fn until it returns nil or a [Permanent] error, the policy gives up,
// or ctx ends. It returns fn's last error; when ctx ended the loop, the result
// matches both that error and the context's. fn is not called once ctx has ended.
func Do(ctx context.Context, policy Policy, fn func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	start := time.Now()
	for retries := 0; ; retries++ {
		err := fn(ctx)
		if err == nil {
			return nil
		}
		if p, ok := errors.AsType[*permanent](err); ok {
			if err == error(p) { //nolint:errorlint // Only the outermost mark can be taken off.
				return p.error
			}
			return err
		}
		wait, again := policy(retries, time.Since(start))
		if again {
			select {
			case <-time.After(wait):
			case <-ctx.Done():
			}
		}
		if ended := ctx.Err(); ended != nil && !errors.Is(err, ended) {
			return fmt.Errorf("%w; last attempt: %w", ended, err)
		} else if ended != nil || !again {
			return err
		}
	}
}
