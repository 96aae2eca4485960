package wait_test

import (
	"context"
	"errors"
	"iter"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/wait"
)

func TestAContextEndsASleepAndAWaitForTheMutex(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		assert.NoError(t, wait.Sleep(ctx, time.Second))
		assert.ErrorIs(t, wait.Sleep(ctx, time.Hour), context.DeadlineExceeded)

		var m wait.Mutex
		require.NoError(t, m.Lock(ctx), "a free mutex is granted")
		assert.ErrorIs(t, m.Lock(ctx), context.DeadlineExceeded)
		time.AfterFunc(time.Second, m.Unlock)
		assert.NoError(t, m.Lock(t.Context()))
	})
}

func TestASlowFollowerSkipsToTheLatestValue(t *testing.T) {
	var latest wait.Latest[int]
	next, stop := iter.Pull2(latest.All(t.Context()))
	defer stop()
	expect := func(want int, wantErr error) {
		value, err, _ := next()
		assert.Equal(t, want, value)
		assert.Equal(t, wantErr, err)
	}
	expect(0, nil)
	latest.Store(1)
	latest.Store(2)
	expect(2, nil)
	over := errors.New("over")
	latest.End(over)
	expect(0, over)
}

func TestAwaitSeesAValueStoredJustBeforeTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var latest wait.Latest[int]
		over := errors.New("over")
		time.AfterFunc(time.Second, func() {
			latest.Store(1)
			latest.End(over)
		})
		_, err := latest.Await(t.Context(), func(n int) bool { return n == 1 })
		assert.NoError(t, err)
		last, err := latest.Await(t.Context(), func(n int) bool { return n == 2 })
		assert.Equal(t, 1, last)
		assert.Equal(t, over, err)
	})
}
