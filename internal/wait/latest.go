package wait

import (
	"context"
	"iter"
	"sync"
)

// Latest holds a value that some goroutines change and others follow. A follower that is slow
// skips values, and delays nobody. The zero Latest holds T's zero value.
type Latest[T any] struct {
	mu      sync.Mutex
	value   T
	changed chan struct{} // is made for the first follower of each value
	ended   context.Context
	end     context.CancelCauseFunc
}

// Load returns the value, and a channel that is closed when it next changes.
func (l *Latest[T]) Load() (T, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changed == nil {
		l.changed = make(chan struct{})
	}
	return l.value, l.changed
}

// Update calls change under a mutex, and wakes the followers if it reports true.
func (l *Latest[T]) Update(change func(*T) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if change(&l.value) && l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}

// Store replaces the value.
func (l *Latest[T]) Store(value T) {
	l.Update(func(held *T) bool {
		*held = value
		return true
	})
}

// End makes every wait, present and future, fail with err. Only the first call counts.
func (l *Latest[T]) End(err error) {
	l.life()
	l.end(err)
}

// Err returns what was passed to End, or nil.
func (l *Latest[T]) Err() error { return context.Cause(l.life()) }

func (l *Latest[T]) life() context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended == nil {
		l.ended, l.end = context.WithCancelCause(context.Background())
	}
	return l.ended
}

// Await returns the first value that satisfies reached, starting with the present one. If ctx
// or the Latest ends first, it returns the last value that it saw, with the error.
func (l *Latest[T]) Await(ctx context.Context, reached func(T) bool) (T, error) {
	for {
		// The error is read first, so that a value stored before End is not missed.
		err := l.failure(ctx)
		value, changed := l.Load()
		if reached(value) {
			return value, nil
		}
		if err != nil {
			return value, err
		}
		l.awaitChange(ctx, changed)
	}
}

// All yields the value as it is now and after each change. It ends with the error of ctx or of End.
func (l *Latest[T]) All(ctx context.Context) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for l.failure(ctx) == nil {
			value, changed := l.Load()
			if !yield(value, nil) {
				return
			}
			l.awaitChange(ctx, changed)
		}
		var none T
		yield(none, l.failure(ctx))
	}
}

func (l *Latest[T]) failure(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return l.Err()
}

func (l *Latest[T]) awaitChange(ctx context.Context, changed <-chan struct{}) {
	select {
	case <-changed:
	case <-ctx.Done():
	case <-l.life().Done():
	}
}
