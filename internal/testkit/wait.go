package testkit

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
)

// Patience is how long a test waits for something that must happen. It only bounds a
// failure, so it is generous enough for a busy machine.
const Patience = 90 * time.Second

// Context ends with the test, or after [Patience].
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Receive returns the next value from ch, or its zero value once it is closed.
func Receive[T any](t testing.TB, ch <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-ch:
	case <-time.After(Patience):
		require.FailNow(t, "nothing arrived")
	}
	return value
}

// Until polls until condition holds. what describes it for a failure.
func Until(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for limit := time.Now().Add(Patience); !condition(); time.Sleep(2 * time.Millisecond) {
		require.False(t, time.Now().After(limit), "gave up waiting until %s", what)
	}
}

// Children waits until path has n children, and returns their sorted names. A missing path has none.
func Children(t testing.TB, c *framework.Client, path string, n int) (names []string) {
	t.Helper()
	for next, err := range c.WatchChildren(Context(t), path) {
		require.NoError(t, err, "waiting for %d children; the last seen were %v", n, names)
		if names = next; len(names) == n {
			break
		}
	}
	return names
}

// A Future is a call running on a goroutine of its own.
type Future[T any] struct {
	done  chan struct{}
	value T
	err   error
}

// Go calls fn in the background, with a context that ends with the test. The test waits for it.
func Go[T any](t testing.TB, fn func(context.Context) (T, error)) *Future[T] {
	f := &Future[T]{done: make(chan struct{})}
	t.Cleanup(func() { <-f.done })
	ctx := Context(t)
	go func() {
		defer close(f.done)
		f.value, f.err = fn(ctx)
	}()
	return f
}

// Done reports whether the call has returned.
func (f *Future[T]) Done() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

// Result waits for the call.
func (f *Future[T]) Result() (T, error) {
	<-f.done
	return f.value, f.err
}

// Must waits for the call, and fails the test if that fails.
func (f *Future[T]) Must(t testing.TB) T {
	t.Helper()
	value, err := f.Result()
	require.NoError(t, err)
	return value
}
