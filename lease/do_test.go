package lease_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/lease/leasetest"
)

var errWork = errors.New("the work failed")

func TestDoHoldsTheLockAroundTheFunction(t *testing.T) {
	_, found := lease.FromContext(t.Context())
	assert.False(t, found)
	var locker leasetest.Locker
	for i, want := range []error{nil, errWork} {
		assert.Equal(t, want, lease.Do(t.Context(), &locker, func(ctx context.Context) error {
			assert.True(t, locker.Held())
			l, _ := lease.FromContext(ctx)
			assert.EqualValues(t, i+1, l.Token())
			return want
		}))
		assert.False(t, locker.Held())
	}
}

func TestDoReleasesWhenTheFunctionNeverReturns(t *testing.T) {
	var locker leasetest.Locker
	assert.PanicsWithValue(t, "boom", func() {
		_ = lease.Do(t.Context(), &locker, func(context.Context) error { panic("boom") })
	})
	require.False(t, locker.Held())

	var wg sync.WaitGroup
	wg.Go(func() {
		_ = lease.Do(t.Context(), &locker, func(context.Context) error { runtime.Goexit(); return nil })
	})
	wg.Wait()
	assert.False(t, locker.Held())
}

func TestDoReportsALossWhateverTheFunctionReturns(t *testing.T) {
	const lost = "lease: lost: the store's reason"
	for _, c := range []struct {
		after   func(context.Context) error
		message string
	}{
		{func(context.Context) error { return nil }, lost},
		{context.Cause, lost},
		{func(context.Context) error { return errWork }, lost + ": the work failed"},
		{func(ctx context.Context) error {
			l, _ := lease.FromContext(ctx)
			_ = l.Release(ctx)
			return nil
		}, lost},
	} {
		f := newFake(t.Context(), time.Hour)
		var returned error
		err := lease.Do(t.Context(), f, func(ctx context.Context) error {
			f.end(errStore)
			require.ErrorIs(t, context.Cause(ctx), lease.ErrLost, "told before end returns")
			returned = c.after(ctx)
			return returned
		})
		require.ErrorIs(t, err, lease.ErrLost)
		require.EqualError(t, err, c.message)
		assert.True(t, returned == nil || errors.Is(err, returned))
	}
}

func TestDoKeepsTheLockWhileACancelledFunctionWindsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		f := newFake(ctx, time.Hour)
		f.onRelease = context.Cause // Do waits for the store, so this must be nil
		err := lease.Do(ctx, f, func(ctx context.Context) error {
			cancel(errWork)
			<-ctx.Done()
			assert.Equal(t, errWork, context.Cause(ctx))
			time.Sleep(time.Minute)
			l, _ := lease.FromContext(ctx)
			assert.Zero(t, f.releases.Load())
			return cause(l)
		})
		require.NoError(t, err)
		assert.EqualValues(t, 1, f.releases.Load())
	})
}

// undated hides the deadline of a context, as some that merge two others do.
type undated struct{ context.Context }

func (undated) Deadline() (time.Time, bool) { return time.Time{}, false }

func TestDoPassesOnTheCallersDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err := lease.Do(ctx, new(leasetest.Locker), func(work context.Context) error {
			deadline, _ := work.Deadline()
			assert.Equal(t, time.Second, time.Until(deadline))
			<-work.Done()
			return work.Err()
		})
		assert.Equal(t, context.DeadlineExceeded, err)

		ctx, cancel = context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err = lease.Do(undated{ctx}, new(leasetest.Locker), func(work context.Context) error {
			<-work.Done()
			return context.Cause(work)
		})
		assert.Equal(t, context.DeadlineExceeded, err)
	})
}

func TestDoStartsNoWorkThatIsAlreadyOver(t *testing.T) {
	never := func(context.Context) error { panic("called") }
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, lease.Do(ended, new(leasetest.Locker), never), context.Canceled)

	granted := newFake(t.Context(), time.Hour)
	require.ErrorIs(t, lease.Do(ended, granted, never), context.Canceled)
	assert.EqualValues(t, 1, granted.releases.Load())

	lost := newFake(t.Context(), time.Hour)
	lost.end(errStore)
	require.ErrorIs(t, lease.Do(t.Context(), lost, never), lease.ErrLost)
}

func TestNestedDoSeesTheOuterLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var outer, inner leasetest.Locker
		err := lease.Do(t.Context(), &outer, func(ctx context.Context) error {
			return lease.Do(ctx, &inner, func(ctx context.Context) error {
				_, err := outer.Lock(ctx)
				require.ErrorIs(t, err, lease.ErrAlreadyHeld)
				outer.Lose()
				<-ctx.Done()
				require.ErrorIs(t, context.Cause(ctx), lease.ErrLost)
				return nil
			})
		})
		require.ErrorIs(t, err, lease.ErrLost)
		assert.False(t, inner.Held())
	})
}
