package lease_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/lease"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	errStore = errors.New("the store's reason")
	key      = lease.Key{Store: "store", Name: "lock"}
)

// A fake is a hold with its lease, and a locker that grants that lease.
type fake struct {
	lease     *lease.Lease
	end       func(error)
	until     atomic.Pointer[time.Time]
	releases  atomic.Int64
	onRelease func(context.Context) error
}

func newFake(ctx context.Context, validFor time.Duration) *fake {
	f := &fake{onRelease: func(context.Context) error { return nil }}
	f.renew(validFor)
	f.lease, f.end = lease.New(ctx, key, f)
	return f
}

func (f *fake) renew(validFor time.Duration) { f.until.Store(new(time.Now().Add(validFor))) }
func (f *fake) Token() int64                 { return 7 }
func (f *fake) ValidUntil() time.Time        { return *f.until.Load() }
func (f *fake) Release(ctx context.Context) error {
	f.releases.Add(1)
	return f.onRelease(ctx)
}

func (f *fake) Name() string                                  { return key.Name }
func (f *fake) Lock(context.Context) (*lease.Lease, error)    { return f.lease, nil }
func (f *fake) TryLock(context.Context) (*lease.Lease, error) { return f.lease, nil }

func cause(l *lease.Lease) error { return context.Cause(l.Context()) }

func TestLeaseKeepsTheValuesOfItsContextButNotItsEnd(t *testing.T) {
	type name struct{}
	ctx, cancel := context.WithTimeout(context.WithValue(t.Context(), name{}, "value"), time.Hour)
	f := newFake(ctx, time.Hour)
	cancel()
	require.NoError(t, cause(f.lease))
	_, timed := f.lease.Context().Deadline()
	assert.False(t, timed)
	assert.Equal(t, "value", f.lease.Context().Value(name{}))
	assert.Equal(t, f.ValidUntil(), f.lease.ValidUntil())
	assert.Empty(t, f.lease.Node())
	assert.Nil(t, f.lease.Revoked())
	assert.Nil(t, f.lease.Parts())
}

func TestReleaseEndsTheContextFirstAndFreesTheHoldOnce(t *testing.T) {
	f := newFake(t.Context(), time.Hour)
	f.onRelease = func(context.Context) error {
		assert.Equal(t, lease.ErrReleased, cause(f.lease))
		return errStore
	}
	var failures atomic.Int64
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			if errors.Is(f.lease.Release(t.Context()), errStore) {
				failures.Add(1)
			}
		})
	}
	wg.Wait()
	assert.EqualValues(t, 1, f.releases.Load())
	assert.EqualValues(t, 1, failures.Load())
	assert.Zero(t, f.lease.ValidUntil())

	f.end(errStore)
	assert.Equal(t, lease.ErrReleased, cause(f.lease), "a late loss changes nothing")
}

func TestLostLeaseSaysWhyAndIsStillFreed(t *testing.T) {
	f := newFake(t.Context(), time.Hour)
	f.end(errStore)
	f.end(errors.New("a later reason"))
	for _, err := range []error{cause(f.lease), f.lease.Release(t.Context())} {
		require.ErrorIs(t, err, lease.ErrLost)
		require.ErrorIs(t, err, errStore)
		require.NotErrorIs(t, err, lease.ErrReleased)
	}
	assert.EqualValues(t, 1, f.releases.Load())
	require.NoError(t, f.lease.Release(t.Context()))
}

func TestLossInAnOutageDoesNotLookLikeAFailedAcquire(t *testing.T) {
	f := newFake(t.Context(), time.Hour)
	f.end(fmt.Errorf("%w: %w", lease.ErrUnavailable, &net.OpError{Op: "read", Err: errStore}))
	err := f.lease.Release(t.Context())
	require.ErrorIs(t, err, lease.ErrLost)
	require.ErrorIs(t, err, errStore)
	require.ErrorAs(t, err, new(*net.OpError))
	require.NotErrorIs(t, err, lease.ErrUnavailable)
}

func TestReleaseAfterTheDeadlineIsALossThoughTheStoreHasNotSaidSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake(t.Context(), time.Second)
		time.Sleep(2 * time.Second)
		require.ErrorIs(t, f.lease.Release(t.Context()), lease.ErrLost)
		assert.EqualValues(t, 1, f.releases.Load())
	})
}

func TestLeaseThatTheStoreEndedAsReleasedIsNotFreedAgain(t *testing.T) {
	f := newFake(t.Context(), time.Hour)
	f.end(lease.ErrReleased)
	assert.Equal(t, lease.ErrReleased, cause(f.lease))
	require.NoError(t, f.lease.Release(t.Context()))
	assert.Zero(t, f.releases.Load())
}

func TestMarginFollowsTheMovingDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		f := newFake(t.Context(), 10*time.Second)
		ctx, cancel := f.lease.WithMargin(3 * time.Second)
		defer cancel()
		time.Sleep(6 * time.Second)
		f.renew(10 * time.Second)

		<-ctx.Done()
		assert.Equal(t, 13*time.Second, time.Since(start))
		require.ErrorIs(t, context.Cause(ctx), lease.ErrLost)
		require.NoError(t, cause(f.lease))

		late, cancel := f.lease.WithMargin(4 * time.Second)
		defer cancel()
		require.ErrorIs(t, context.Cause(late), lease.ErrLost, "ended before it is returned")
	})
}

func TestMarginEndsWithItsLeaseOrItsCancel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake(t.Context(), time.Hour)
		ctx, cancel := f.lease.WithMargin(time.Second)
		cancel()
		assert.Equal(t, context.Canceled, context.Cause(ctx))

		ctx, _ = f.lease.WithMargin(time.Second) // the bubble fails if a goroutine outlives the lease
		require.NoError(t, f.lease.Release(t.Context()))
		assert.Equal(t, lease.ErrReleased, context.Cause(ctx))
	})
}

func reenter(t *testing.T, ctx context.Context) *lease.Lease {
	t.Helper()
	l, held, err := lease.Reenter(ctx, key, true)
	require.NoError(t, err)
	require.True(t, held)
	return l
}

func TestOnlyALiveLeaseOnTheSameLockCountsAsHeld(t *testing.T) {
	f := newFake(t.Context(), time.Hour)
	other, _ := lease.New(f.lease.Context(), lease.Key{Store: key.Store, Name: "other"}, f)
	ctx := other.Context()

	_, held, err := lease.Reenter(ctx, key, false)
	assert.True(t, held)
	require.ErrorIs(t, err, lease.ErrAlreadyHeld)
	hold, _ := lease.Held(ctx, key)
	assert.Same(t, f, hold)
	innermost, _ := lease.FromContext(ctx)
	assert.Same(t, other, innermost)

	_, held, _ = lease.Reenter(ctx, lease.Key{Store: "elsewhere", Name: key.Name}, true)
	assert.False(t, held)

	f.end(errStore)
	_, held, _ = lease.Reenter(ctx, key, true)
	assert.False(t, held)
	_, held = lease.Held(ctx, key)
	assert.False(t, held)
}

func TestHoldIsFreedWithTheLastOfItsLeases(t *testing.T) {
	for _, order := range [][]int{{0, 1, 2}, {2, 1, 0}, {1, 2, 0}} {
		f := newFake(t.Context(), time.Hour)
		inner := reenter(t, f.lease.Context())
		leases := []*lease.Lease{f.lease, inner, reenter(t, inner.Context())}
		for _, i := range order {
			assert.Zero(t, f.releases.Load())
			require.NoError(t, cause(leases[i]))
			assert.EqualValues(t, 7, leases[i].Token())
			require.NoError(t, leases[i].Release(t.Context()))
			require.NoError(t, leases[i].Release(t.Context()), "and does not count twice")
		}
		assert.EqualValues(t, 1, f.releases.Load())
	}
}

func TestReentryRacingWithTheEndNeverOutlivesTheHold(t *testing.T) {
	for i := range 500 {
		f := newFake(t.Context(), time.Hour)
		var wg sync.WaitGroup
		wg.Go(func() {
			if i%2 == 0 {
				f.end(errStore)
			}
			_ = f.lease.Release(t.Context())
		})
		inner, held, _ := lease.Reenter(context.WithoutCancel(f.lease.Context()), key, true)
		wg.Wait()
		if held {
			require.Equal(t, i%2 == 0, errors.Is(cause(inner), lease.ErrLost))
			require.Zero(t, f.releases.Load())
			_ = inner.Release(t.Context())
		}
		require.EqualValues(t, 1, f.releases.Load())
	}
}

func TestReentryHonoursACancelledContext(t *testing.T) {
	ctx, cancel := context.WithCancel(newFake(t.Context(), time.Hour).lease.Context())
	cancel()
	_, held, err := lease.Reenter(ctx, key, true)
	assert.True(t, held)
	require.ErrorIs(t, err, context.Canceled)
}
