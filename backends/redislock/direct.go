package redislock

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// Requests run in the background because go-redis cannot abandon a read. With a
// single server close by, that detour is a fifth of the cost of a lock. So as long
// as the server answers promptly, the caller sends the request itself, with a
// timeout short enough to go unnoticed, and takes the detour only if that fails.

// brief is the timeout of a direct request.
func (s *Store) brief() time.Duration {
	return min(max(s.engine.TTL/60, 100*time.Millisecond), time.Second)
}

// timed notes how long the server took over a request in the background.
func (s *Store) timed(sent time.Time, err error) {
	if s.direct != nil {
		s.prompt.Store(err == nil && time.Since(sent) < s.brief()/10)
	}
}

// sendDirect returns the server's answer, or nil if the request is left to the
// background. It may have been carried out even so, which the lane then shows.
func (c *contender) sendDirect(send request) *redis.Cmd {
	lane := &c.lanes[0]
	if !c.prompt.Load() || lane.busy() || c.engine.Open().Err() != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), c.brief())
	defer cancel()
	cmd := send(ctx, c.servers[0], c.direct)
	lane.used = true
	if !transient(cmd.Err()) {
		return cmd
	}
	lane.inDoubt = true
	c.prompt.Store(false)
	return nil
}
