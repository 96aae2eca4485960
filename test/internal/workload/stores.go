package workload

import (
	"context"
	"errors"
	"strconv"
	"sync"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/test/internal/history"
)

// Each lock protects two counters, which exclusive holders read and later write back plus one.
const (
	tokenStore   = "token"
	guardedStore = "guarded"
)

// A fencedCounter stands for a store outside ZooKeeper that knows only tokens.
type fencedCounter struct {
	mu           sync.Mutex
	fence, value int64
}

func (c *fencedCounter) read(token int64) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fence = max(c.fence, token)
	return c.value
}

func (c *fencedCounter) write(token, value int64) history.Outcome {
	c.mu.Lock()
	defer c.mu.Unlock()
	if token < c.fence {
		return history.Refused
	}
	c.value = value
	return history.Applied
}

func (c *fencedCounter) superseded(token int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return token < c.fence
}

// ReadNumber returns the decimal number that a node holds.
func ReadNumber(ctx context.Context, c *framework.Client, path string) (int64, error) {
	data, _, err := c.Get(ctx, path)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(string(data), 10, 64)
}

// WriteGuarded checks no version, so that only the guard stands between it and a lost update.
func WriteGuarded(ctx context.Context, c *framework.Client, held *lease.Lease, path string, value int64) history.Outcome {
	_, err := c.Commit(ctx, framework.Guard(held), framework.SetOp(path, strconv.AppendInt(nil, value, 10)))
	return outcome(err)
}

func outcome(err error) history.Outcome {
	switch {
	case err == nil:
		return history.Applied
	case errors.Is(err, framework.ErrOutcomeUnknown):
		return history.Unknown
	}
	return history.Refused
}
