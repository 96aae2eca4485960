package lease_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/lease/leasetest"
)

func abc() (a, b, c *leasetest.Locker) {
	return &leasetest.Locker{Path: "a"}, &leasetest.Locker{Path: "b"}, &leasetest.Locker{Path: "c"}
}

func held(lockers ...*leasetest.Locker) (names string) {
	for _, l := range lockers {
		if l.Held() {
			names += l.Path
		}
	}
	return names
}

func tokens(l *lease.Lease) (tokens []int64) {
	for _, part := range l.Parts() {
		tokens = append(tokens, part.Token())
	}
	return tokens
}

func lock(t *testing.T, locker lease.Locker) *lease.Lease {
	t.Helper()
	l, err := locker.Lock(t.Context())
	require.NoError(t, err)
	return l
}

func TestAllHasATokenForEachLockInTheOrderGiven(t *testing.T) {
	a, b, c := abc()
	require.NoError(t, lock(t, c).Release(t.Context()))
	l := lock(t, lease.All(c, a, b))
	assert.Equal(t, "abc", held(a, b, c))
	assert.Equal(t, []int64{2, 1, 1}, tokens(l))
	assert.Zero(t, l.Token())

	_, err := b.Lock(l.Context())
	require.ErrorIs(t, err, lease.ErrAlreadyHeld)

	require.NoError(t, l.Release(t.Context()))
	assert.Equal(t, lease.ErrReleased, cause(l))
	assert.Empty(t, held(a, b, c))
}

func TestAllTakesLocksByNameAndGivesThemBackIfItFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b, c := abc()
		all := lease.All(c, b, a)
		b.SetBusy(true)
		_, err := all.TryLock(t.Context())
		require.ErrorIs(t, err, lease.ErrBusy)
		assert.Empty(t, held(a, b, c))

		ctx, cancel := context.WithCancel(t.Context())
		go func() { _, err = all.Lock(ctx) }()
		synctest.Wait()
		assert.Equal(t, "a", held(a, b, c))
		cancel()
		synctest.Wait()
		require.ErrorIs(t, err, context.Canceled)
		assert.Empty(t, held(a, b, c))
	})
}

func TestAllCannotDeadlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b, c := abc()
		gate := lock(t, lease.All(a, b, c))
		var wg sync.WaitGroup
		for _, all := range []lease.Locker{lease.All(a, b), lease.All(b, c), lease.All(c, a), lease.All(c, b, a)} {
			wg.Go(func() {
				assert.NoError(t, lease.Do(t.Context(), all, func(context.Context) error { return nil }))
			})
			synctest.Wait()
		}
		require.NoError(t, gate.Release(t.Context()))
		wg.Wait()
	})
}

func TestAllStartsOverIfAPartIsLostDuringTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b, _ := abc()
		b.SetBusy(true)
		go func() {
			synctest.Wait()
			a.Lose()
			b.SetBusy(false)
		}()
		l := lock(t, lease.All(a, b))
		require.NoError(t, cause(l))
		assert.Equal(t, "ab", held(a, b))
		assert.Equal(t, []int64{2, 2}, tokens(l))
	})
}

func TestAllIsLostWithAnyPartAndKeepsTheRestUntilRelease(t *testing.T) {
	for _, lose := range []func(*leasetest.Locker, *lease.Lease){
		func(b *leasetest.Locker, _ *lease.Lease) { b.Lose() },
		func(_ *leasetest.Locker, part *lease.Lease) { _ = part.Release(t.Context()) },
	} {
		a, b, c := abc()
		l := lock(t, lease.All(a, b, c))
		lose(b, l.Parts()[1])
		require.ErrorIs(t, cause(l), lease.ErrLost)
		require.NotErrorIs(t, cause(l), lease.ErrReleased)
		assert.Equal(t, "ac", held(a, b, c))
		require.ErrorIs(t, l.Release(t.Context()), lease.ErrLost)
		assert.Empty(t, held(a, b, c))
	}
}

func TestAllHasTheEarliestDeadlineAndEveryErrorOfItsParts(t *testing.T) {
	a, _, _ := abc()
	f := newFake(t.Context(), 10*time.Minute)
	f.onRelease = func(context.Context) error { return errStore }
	l := lock(t, lease.All(a, f))
	assert.Equal(t, f.ValidUntil(), l.ValidUntil())
	require.ErrorIs(t, l.Release(t.Context()), errStore)
	assert.False(t, a.Held())
}

func TestAllRefusesWhatItCannotOrder(t *testing.T) {
	a, b, _ := abc()
	_, err := lease.All(a, b, &leasetest.Locker{Path: "a"}).Lock(t.Context())
	require.ErrorContains(t, err, `"a" twice`)
	assert.Empty(t, held(a, b))
	_, err = lease.All().TryLock(t.Context())
	require.ErrorContains(t, err, "at least one")
}
