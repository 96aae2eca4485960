package lease_test

import (
	"context"
	"slices"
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

// named lets a Locker from All be a part of another.
type named struct {
	lease.Locker
	name string
}

func (n named) Name() string { return n.name }

// A revocable is a locker whose holder can be asked to let go.
type revocable struct {
	*fake
	request   chan struct{}
	listeners int
}

func newRevocable(t *testing.T) *revocable {
	r := &revocable{fake: newFake(t.Context(), time.Hour), request: make(chan struct{})}
	r.lease, r.end = lease.New(t.Context(), key, r)
	return r
}

func (r *revocable) Revoked() <-chan struct{} {
	r.listeners++
	return r.request
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestAllIsRevokedWithAnyPartAtAnyDepth(t *testing.T) {
	for _, asked := range [][]int{{0}, {1}, {2}, {0, 1, 2}} {
		synctest.Test(t, func(t *testing.T) {
			a, _, _ := abc()
			parts := []*revocable{newRevocable(t), newRevocable(t), newRevocable(t)}
			inner := lease.All(named{parts[1], "x"}, named{parts[2], "y"})
			l := lock(t, lease.All(a, parts[0], named{inner, "inner"}))
			assert.Zero(t, parts[0].listeners, "a part was asked although nobody listens")

			revoked := l.Revoked()
			synctest.Wait()
			require.False(t, closed(revoked))
			for _, i := range asked {
				close(parts[i].request)
			}
			synctest.Wait()
			assert.True(t, closed(revoked))
			assert.Equal(t, revoked, l.Revoked())
			require.NoError(t, cause(l))
			require.NoError(t, l.Release(t.Context()))
		})
	}
}

func TestAllShowsAnEarlierRevocationAtOnce(t *testing.T) {
	r := newRevocable(t)
	l := lock(t, lease.All(r))
	close(r.request)
	assert.True(t, closed(l.Revoked()))
}

func TestAllCannotBeRevokedIfNoPartCan(t *testing.T) {
	a, b, c := abc()
	assert.Nil(t, lock(t, lease.All(a, named{lease.All(b, c), "inner"})).Revoked())
}

// synctest fails a test that leaves a goroutine blocked.
func TestAllStopsListeningWhenItEnds(t *testing.T) {
	for _, end := range []func(*revocable, *lease.Lease){
		func(r *revocable, _ *lease.Lease) { r.end(errStore) },
		func(_ *revocable, l *lease.Lease) { _ = l.Release(context.Background()) },
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRevocable(t)
			l := lock(t, lease.All(named{lease.All(r), "inner"}))
			revoked := l.Revoked()
			end(r, l)
			synctest.Wait()
			assert.False(t, closed(revoked))
		})
	}
}

// A spy is a locker that shows each context with which it is locked.
type spy struct {
	*leasetest.Locker
	see func(context.Context)
}

func (s spy) Lock(ctx context.Context) (*lease.Lease, error) {
	s.see(ctx)
	return s.Locker.Lock(ctx)
}

func depth(ctx context.Context) int { return len(slices.Collect(lease.Holds(ctx))) }

func TestHoldsAreThoseOfLiveLeasesAndThePartsThatAllHasTaken(t *testing.T) {
	assert.Zero(t, depth(t.Context()))
	outer := lock(t, new(leasetest.Locker))
	ctx, cancel := context.WithTimeout(outer.Context(), time.Hour)
	defer cancel()
	assert.Equal(t, 1, depth(ctx))

	var depths []int
	part := func(name string) spy {
		return spy{&leasetest.Locker{Path: name}, func(got context.Context) {
			depths = append(depths, depth(got))
			assert.Equal(t, ctx.Done(), got.Done())
			want, _ := ctx.Deadline()
			deadline, _ := got.Deadline()
			assert.Equal(t, want, deadline)
		}}
	}
	l, err := lease.All(part("d"), named{lease.All(part("b"), part("c")), "b and c"}, part("a")).Lock(ctx)
	require.NoError(t, err)
	assert.Equal(t, []int{1, 2, 3, 4}, depths)
	assert.Equal(t, 5, depth(l.Context()))

	require.NoError(t, lease.Do(l.Context(), new(leasetest.Locker), func(ctx context.Context) error {
		assert.Equal(t, 6, depth(ctx))
		return nil
	}))
	require.NoError(t, outer.Release(ctx))
	assert.Equal(t, 4, depth(l.Context()))
}

func TestAllDoesNotWaitForAPartThatItHolds(t *testing.T) {
	a, b, _ := abc()
	_, err := lease.All(a, named{lease.All(a, b), "inner"}).Lock(t.Context())
	require.ErrorIs(t, err, lease.ErrAlreadyHeld)
	assert.Empty(t, held(a, b))
}
