package lease

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

var errPartReleased = errors.New("one of its parts was released")

// A bundle is the Hold of a lease from All.
type bundle struct {
	parts []*Lease        // nil where not yet acquired
	whole context.Context // of the lease on the bundle

	mu       sync.Mutex
	revoked  chan struct{} // made on demand
	watchers sync.WaitGroup
}

// lease returns the lease on a complete bundle.
func (b *bundle) lease(ctx context.Context) *Lease {
	l, end := New(ctx, Key{}, b)
	b.whole = l.ctx
	for _, part := range b.parts {
		part.grant.onEnd(part, end)
	}
	return l
}

func (b *bundle) Token() int64 { return 0 }

func (b *bundle) ValidUntil() time.Time {
	return slices.MinFunc(b.parts, func(x, y *Lease) int { return x.ValidUntil().Compare(y.ValidUntil()) }).ValidUntil()
}

// Revoked merges the parts' channels, and is nil if they all are. The parts are
// asked only now, because listening for a revocation can cost a request.
func (b *bundle) Revoked() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.revoked != nil {
		return b.revoked
	}
	revoked := make(chan struct{})
	revoke := sync.OnceFunc(func() { close(revoked) })
	for _, part := range b.parts {
		request := part.Revoked()
		if request != nil {
			b.revoked = revoked
			b.forward(request, revoke)
		}
	}
	return b.revoked
}

// forward calls revoke if request is closed already, or is closed before the lease
// ends. The caller holds b.mu.
func (b *bundle) forward(request <-chan struct{}, revoke func()) {
	select {
	case <-request:
		revoke()
	case <-b.whole.Done():
		// Release may have returned, and then nothing would await a goroutine.
	default:
		b.watchers.Go(func() {
			select {
			case <-request:
				revoke()
			case <-b.whole.Done():
			}
		})
	}
}

func (b *bundle) Release(ctx context.Context) error {
	// The lease has ended, so the watchers are on their way out. The mutex keeps a
	// call of Revoked that saw it live from starting one during the wait.
	b.mu.Lock()
	b.watchers.Wait()
	b.mu.Unlock()

	errs := make([]error, len(b.parts))
	var wg sync.WaitGroup
	for i, part := range b.parts {
		if part != nil {
			wg.Go(func() { errs[i] = part.Release(ctx) })
		}
	}
	wg.Wait()
	return errors.Join(errs...)
}

func (b *bundle) lost() bool {
	return slices.ContainsFunc(b.parts, func(part *Lease) bool { return part != nil && part.ctx.Err() != nil })
}

// onEnd makes part's end call end in the same step, so that the whole lease is
// told before the part's lock can pass on.
func (g *grant) onEnd(part *Lease, end func(error)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	cancel := part.cancel
	part.cancel = func(cause error) {
		if errors.Is(cause, ErrReleased) {
			end(errPartReleased)
		} else {
			end(cause)
		}
		cancel(cause)
	}
	if part.ctx.Err() != nil {
		end(context.Cause(part.ctx))
	}
}
