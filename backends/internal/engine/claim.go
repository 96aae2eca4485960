package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/docent-go/docent/internal/suspend"
	"github.com/docent-go/docent/lease"
)

// settle is how long a hold lasts before anything looks after it, so that short
// holds cost no goroutine and no request.
const settle = 100 * time.Millisecond

var errNotRenewed = errors.New("the store did not confirm a renewal in time")

// A claim is a contender from its first attempt until it leaves. Once granted, it
// is the [lease.Hold].
type claim struct {
	Contender
	engine      *Engine
	token       int64
	asked       suspend.Mark // taken before the attempt that was granted
	stopWaiting context.CancelFunc

	mu    sync.Mutex
	end   func(error) // ends the leases; nil until granted
	timer *time.Timer
	over  bool // too late to start keep
	stale bool // the deadline passed, so the store is not worth waiting for
	// stopKeeping is set when keep starts, and waits until it is done with the contender.
	stopKeeping func()

	leaveOnce sync.Once
	left      <-chan error
}

// grant returns the lease, or nil if the engine is closing.
func (c *claim) grant(ctx context.Context, key lease.Key) *lease.Lease {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.engine.open.Err() != nil { // perhaps the lock is free only because Close has freed it
		return nil
	}
	l, end := lease.New(ctx, key, c)
	c.end = end
	c.timer = time.AfterFunc(min(settle, c.engine.TTL/5, time.Until(c.ValidUntil())), c.tick)
	return l
}

// tick enforces the deadline. It never waits for the store.
func (c *claim) tick() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.over {
		return
	}
	left := time.Until(c.ValidUntil())
	if left <= 0 {
		c.stale = true
		c.lose(errNotRenewed)
		return
	}
	c.timer.Reset(left)
	if c.stopKeeping == nil {
		c.keep()
		// The watcher starts first, so that no suspend falls between this check and its own.
		c.engine.watchForSuspend()
		c.loseIfSuspendedLocked()
	}
}

// keep starts looking after the hold. It cannot use a lease's context: after
// re-entry, the hold may outlive any one of them.
func (c *claim) keep() {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	c.stopKeeping = func() {
		cancel()
		<-stopped
	}
	c.engine.Go(func() {
		defer close(stopped)
		if err := c.Keep(ctx); ctx.Err() == nil {
			c.lose(err)
		}
	})
}

// lose ends the leases. Whatever the store still has goes even if Release is
// never called, but the holder gets its margin first.
func (c *claim) lose(reason error) {
	c.end(reason)
	c.engine.Go(func() {
		Sleep(c.engine.open, c.engine.margin())
		c.leave()
	})
}

// leave must not be called while a lease is live.
func (c *claim) leave() <-chan error {
	c.leaveOnce.Do(func() {
		c.mu.Lock()
		c.over = true
		if c.timer != nil {
			c.timer.Stop()
		}
		stopKeeping := c.stopKeeping
		c.mu.Unlock()
		if stopKeeping != nil {
			stopKeeping()
		}
		c.left = c.Leave()
		c.engine.remove(c)
	})
	return c.left
}

// close ends the lease, or the wait, whose goroutine then leaves.
func (c *claim) close() {
	c.stopWaiting()
	c.mu.Lock()
	end := c.end
	c.mu.Unlock()
	if end != nil {
		end(ErrClosed)
		c.leave()
	}
}

func (c *claim) Token() int64 { return c.token }

func (c *claim) Release(ctx context.Context) error {
	suspended := suspend.Since(c.asked)
	// Once leave has returned, tick writes nothing.
	left := c.leave()
	if c.stale {
		return nil
	}
	loss := c.engine.confirm(ctx, left)
	if suspended {
		loss = errSuspended
	}
	if loss != nil {
		return fmt.Errorf("%w: %w", lease.ErrLost, loss)
	}
	return nil
}
