package leasetest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/lease/leasetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func Example() {
	var locker leasetest.Locker
	ctx := context.Background()

	locker.SetBusy(true)
	_, err := locker.TryLock(ctx)
	fmt.Println("busy:", errors.Is(err, lease.ErrBusy))
	locker.SetBusy(false)

	err = lease.Do(ctx, &locker, func(ctx context.Context) error {
		locker.Lose()
		<-ctx.Done()
		return nil
	})
	fmt.Println("lost:", errors.Is(err, lease.ErrLost))
	// Output:
	// busy: true
	// lost: true
}

func TestWaitersAreServedInOrderUnlessTheyGiveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var locker leasetest.Locker
		locker.SetBusy(true)
		var served []string
		for i, patience := range []time.Duration{time.Hour, time.Second, time.Hour} {
			go func() {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				if l, err := locker.Lock(ctx); err == nil {
					served = append(served, fmt.Sprintf("waiter %d, token %d", i, l.Token()))
					assert.NoError(t, l.Release(ctx))
				} else {
					assert.Equal(t, context.DeadlineExceeded, err)
				}
			}()
			synctest.Wait()
		}
		time.Sleep(time.Minute)
		assert.False(t, locker.Held())
		locker.SetBusy(false)
		synctest.Wait()
		assert.Equal(t, []string{"waiter 0, token 1", "waiter 2, token 2"}, served)
	})
}

func TestLoserCannotFreeItsSuccessor(t *testing.T) {
	var locker leasetest.Locker
	assert.False(t, locker.Lose())
	loser, err := locker.TryLock(t.Context())
	require.NoError(t, err)
	require.True(t, locker.Lose())
	_, err = locker.TryLock(t.Context())
	require.NoError(t, err)

	require.ErrorIs(t, loser.Release(t.Context()), lease.ErrLost)
	_, err = locker.TryLock(t.Context())
	require.ErrorIs(t, err, lease.ErrBusy)
}

func TestBusyWaitsForThePresentHolder(t *testing.T) {
	var locker leasetest.Locker
	l, err := locker.Lock(t.Context())
	require.NoError(t, err)
	locker.SetBusy(true)
	require.NoError(t, l.Release(t.Context()))
	_, err = locker.TryLock(t.Context())
	require.ErrorIs(t, err, lease.ErrBusy)
}
