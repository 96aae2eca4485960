// Package engine is the part of a lock that is the same on Redis and etcd: the
// wait and its errors, the local deadline, and the owner of all background work.
// A store supplies a [Contender].
package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/retry"
)

const (
	// DefaultTTL is the same as the default ZooKeeper session timeout.
	DefaultTTL = 15 * time.Second
	minTTL     = 100 * time.Millisecond
)

// ErrClosed is the error of calls on a closed store.
var ErrClosed = errors.New("the lock store is closed")

// Unavailable marks err as an outage, which Lock waits out. Only err's text is
// kept, so that an attempt's own timeout is not mistaken for the caller's.
func Unavailable(err error) error { return fmt.Errorf("%w: %s", lease.ErrUnavailable, err.Error()) }

// An Engine runs the locks of one store.
type Engine struct {
	// TTL is how long the store keeps a lock that is not renewed.
	TTL time.Duration
	// Timeout bounds one request.
	Timeout time.Duration

	name    string
	invalid error
	backoff retry.Policy

	open      context.Context // ends when Close begins
	shut      context.CancelFunc
	requests  context.Context // ends when Close has run out of patience
	abandon   context.CancelFunc
	closeOnce sync.Once
	tasks     sync.WaitGroup // every claim counts, so Go never races with Wait

	mu       sync.Mutex
	claims   map[*claim]struct{}
	watching bool // a goroutine is looking for a suspend
}

// New returns an engine whose errors begin with name. If invalid is not nil,
// every acquire fails with it.
func New(name string, ttl time.Duration, invalid error) *Engine {
	if invalid == nil && ttl < minTTL {
		invalid = fmt.Errorf("the TTL is %v, and must be at least %v", ttl, minTTL)
	}
	// Two seconds leave room for several tries within the default TTL. A longer TTL
	// is taken as a wish for more patience.
	timeout := min(ttl/3, max(2*time.Second, ttl/8), 10*time.Second)
	e := &Engine{TTL: ttl, Timeout: timeout, name: name, invalid: invalid, claims: map[*claim]struct{}{}}
	e.backoff = retry.Exponential(10*time.Millisecond, min(timeout/8, 250*time.Millisecond), -1)
	e.open, e.shut = context.WithCancel(context.Background())
	e.requests, e.abandon = context.WithCancel(context.Background())
	return e
}

// margin is left between a lease's end and the store's expiry, for clocks that
// run at different rates and for the holder to stop.
func (e *Engine) margin() time.Duration { return e.TTL / 20 }

// Deadline returns the end of a lease that was granted or renewed by a request
// sent no earlier than sent.
func (e *Engine) Deadline(sent time.Time) time.Time { return sent.Add(e.TTL - e.margin()) }

// RenewAt returns when to renew a lease with the given deadline. A fifth of the
// TTL leaves room for an outage of a third and for one more request to time out.
func (e *Engine) RenewAt(deadline time.Time) time.Time {
	return deadline.Add(e.margin() - e.TTL + e.TTL/5)
}

// Open returns a context that ends when Close begins.
func (e *Engine) Open() context.Context { return e.open }

// Request returns the context for one request that must not be cut short by its
// caller, because what it did has to be known in order to undo it.
func (e *Engine) Request() (context.Context, context.CancelFunc) {
	return context.WithTimeout(e.requests, e.Timeout)
}

// Go runs fn in a goroutine that Close waits for. Only contenders, and goroutines
// started by Go, may call it.
func (e *Engine) Go(fn func()) { e.tasks.Go(fn) }

// Pause waits out the backoff after the given number of earlier failures. It
// reports whether ctx is still live.
func (e *Engine) Pause(ctx context.Context, failures int) bool {
	wait, _ := e.backoff(failures, 0)
	return Sleep(ctx, wait)
}

// Sleep waits for d or the end of ctx, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Close ends every wait and lease, frees the locks and waits for all goroutines.
// Then it calls last, if that is not nil. It gives up on requests after Timeout.
func (e *Engine) Close(last func()) {
	e.closeOnce.Do(func() {
		e.mu.Lock()
		e.shut()
		claims := e.claims
		e.claims = nil
		e.mu.Unlock()

		defer e.abandon()
		defer time.AfterFunc(e.Timeout, e.abandon).Stop()
		for c := range claims {
			c.close()
		}
		e.tasks.Wait()
		if last != nil {
			last()
		}
	})
}

func (e *Engine) add(c *claim) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.claims == nil {
		return false
	}
	e.claims[c] = struct{}{}
	e.tasks.Add(1)
	return true
}

func (e *Engine) remove(c *claim) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.claims, c)
	e.tasks.Done()
}
