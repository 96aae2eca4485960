package engine

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/suspend"
	"github.com/docent-go/docent/lease"
)

// A simulated suspend affects the whole process, so none of these tests is parallel.

// A willing contender is granted at every attempt, for an hour, with the attempt's
// number as the token.
type willing struct {
	attempts *int64
	during   func() // runs during each attempt
	until    time.Time
}

func (w willing) Try(context.Context) (int64, error) {
	*w.attempts++
	w.during()
	return *w.attempts, nil
}

func (willing) Wait(context.Context) error { return nil }
func (w willing) ValidUntil() time.Time    { return w.until }

func (willing) Keep(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func (willing) Leave() <-chan error {
	left := make(chan error, 1)
	left <- nil
	return left
}

func willingMutex(t *testing.T, during func()) *Mutex {
	e := New("test", time.Hour, nil)
	t.Cleanup(func() { e.Close(nil) })
	attempts := new(int64)
	contend := func(string, bool) Contender { return willing{attempts, during, time.Now().Add(time.Hour)} }
	return NewMutex[func(*Mutex)](e, "lock", contend, nil)
}

func mustLock(ctx context.Context, t *testing.T, m *Mutex) *lease.Lease {
	t.Helper()
	l, err := m.TryLock(ctx)
	require.NoError(t, err)
	return l
}

func TestASuspendEndsEarlierLeasesOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := willingMutex(t, func() {})
		// Each round ends with no claims, so the next needs a new watcher.
		for _, age := range []time.Duration{0, time.Minute, time.Minute} {
			before := mustLock(t.Context(), t, m)
			time.Sleep(age)
			suspend.Simulate(time.Minute)
			after := mustLock(t.Context(), t, m)
			time.Sleep(suspend.PollInterval)
			synctest.Wait()
			require.ErrorIs(t, context.Cause(before.Context()), errSuspended)
			require.ErrorIs(t, before.Release(t.Context()), lease.ErrLost)

			time.Sleep(time.Second)
			require.NoError(t, after.Release(t.Context()))
			time.Sleep(time.Second)
		}
	})
}

func TestAGrantFromBeforeASuspendIsAskedForAgain(t *testing.T) {
	suspends := 1
	m := willingMutex(t, func() {
		if suspends > 0 {
			suspends--
			suspend.Simulate(time.Minute)
		}
	})
	l := mustLock(t.Context(), t, m)
	assert.EqualValues(t, 2, l.Token())
	assert.NoError(t, l.Release(t.Context()))
}

func TestASuspendIsSeenAtOnceByReleaseAndByReentry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := willingMutex(t, func() {})
		m.Reentrant = true
		released := mustLock(t.Context(), t, m)
		outer := mustLock(t.Context(), t, m)
		suspend.Simulate(time.Minute)
		require.ErrorIs(t, released.Release(t.Context()), lease.ErrLost)
		_, err := m.TryLock(outer.Context())
		require.ErrorIs(t, err, context.Canceled)
	})
}
