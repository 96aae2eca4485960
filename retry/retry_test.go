package retry_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/retry"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errFlaky = errors.New("flaky")

func TestPoliciesSetTheTimesOfAttempts(t *testing.T) {
	for name, c := range map[string]struct {
		policy  retry.Policy
		seconds []int // each attempt itself takes one
	}{
		"NTimes":          {retry.NTimes(3, time.Second), []int{0, 2, 4, 6}},
		"NTimes, none":    {retry.NTimes(0, time.Second), []int{0}},
		"Once":            {retry.Once(4 * time.Second), []int{0, 5}},
		"UntilElapsed":    {retry.UntilElapsed(5*time.Second, time.Second), []int{0, 2, 4}},
		"Forever, a time": {retry.Forever(19 * time.Second), []int{0, 20, 40}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), 50*time.Second)
				defer cancel()
				start := time.Now()
				var seconds []int
				err := retry.Do(ctx, c.policy, func(context.Context) error {
					seconds = append(seconds, int(time.Since(start).Seconds()))
					time.Sleep(time.Second)
					return errFlaky
				})
				require.ErrorIs(t, err, errFlaky)
				assert.Equal(t, c.seconds, seconds)
				if ctx.Err() == nil {
					assert.Equal(t, time.Duration(seconds[len(seconds)-1]+1)*time.Second, time.Since(start), "no wait after the last attempt")
				}
			})
		})
	}
}

func TestExponentialWaitsSpreadOverTheirRange(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		base, limit       time.Duration
		retries           int
		shortest, longest time.Duration
	}{
		{s, time.Minute, 0, s, 2 * s},
		{s, time.Minute, 3, s, 16 * s},
		{s, time.Minute, 5, s, time.Minute},
		{s, time.Minute, 1 << 20, s, time.Minute},
		{time.Minute, 2 * s, 0, s, 2 * s},
		{s, 0, 9, s, 1024 * s},
		{s, 0, 100, s, math.MaxInt64},
	} {
		least, most := time.Duration(math.MaxInt64), time.Duration(0)
		for range 1000 {
			wait, again := retry.Exponential(c.base, c.limit, -1)(c.retries, 0)
			require.True(t, again)
			least, most = min(least, wait), max(most, wait)
		}
		tenth := (c.longest - c.shortest) / 10
		assert.True(t, c.shortest <= least && least < c.shortest+tenth, "%+v: least %v", c, least)
		assert.True(t, c.longest-tenth < most && most <= c.longest, "%+v: most %v", c, most)
	}
}

func TestExponentialStopsAfterNRetries(t *testing.T) {
	for n := range 4 {
		attempts := 0
		err := retry.Do(t.Context(), retry.Exponential(0, time.Microsecond, n), func(context.Context) error {
			attempts++
			return fmt.Errorf("attempt %d", attempts)
		})
		require.EqualError(t, err, fmt.Sprint("attempt ", n+1))
	}
}

func TestPermanentErrorEndsTheLoop(t *testing.T) {
	once := func(err error) error {
		attempts := 0
		err = retry.Do(t.Context(), retry.NTimes(5, 0), func(context.Context) error { attempts++; return err })
		assert.Equal(t, 1, attempts)
		return err
	}
	assert.Same(t, errFlaky, once(retry.Permanent(errFlaky)))
	require.NoError(t, once(retry.Permanent(nil)))

	wrapped := once(fmt.Errorf("saving: %w", retry.Permanent(errFlaky)))
	require.ErrorIs(t, wrapped, errFlaky)
	require.EqualError(t, wrapped, "saving: flaky")
}

func TestContextEndsTheWaitAndKeepsTheLastError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		err := retry.Do(ctx, retry.Forever(time.Hour), func(context.Context) error { return errFlaky })
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorIs(t, err, errFlaky)
		assert.Equal(t, time.Second, time.Since(start))
	})
}

func TestNoAttemptFollowsTheEndOfTheContext(t *testing.T) {
	for range 100 { // a wait of 0 is over too, and select picks at random
		ctx, cancel := context.WithCancel(t.Context())
		attempts := 0
		for range 2 {
			err := retry.Do(ctx, retry.Forever(0), func(context.Context) error {
				attempts++
				cancel()
				return ctx.Err()
			})
			require.Equal(t, context.Canceled, err)
		}
		cancel()
		require.Equal(t, 1, attempts)
	}
}
