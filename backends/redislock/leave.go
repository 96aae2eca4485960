package redislock

import (
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

func (c *contender) Leave() <-chan error {
	c.mu.Lock()
	delete(c.waiters, c.id)
	c.mu.Unlock()

	d := &departure{left: make(chan error, 1), pending: len(c.servers), majority: c.majority()}
	var resent bool
	if lane := &c.lanes[0]; !lane.busy() && lane.used && !lane.inDoubt {
		if cmd := c.sendDirect(c.request(leave)); cmd != nil {
			d.note(cmd.Bool())
			return d.left
		}
		resent = lane.inDoubt
	}
	for i, server := range c.servers {
		server.leaving.Add(1)
		c.inTurn(i, func() {
			defer server.leaving.Add(-1)
			freed, err := c.leaveServer(i)
			d.note(freed || resent, err)
			// After one TTL there is nothing left to remove.
			expiry := time.Now().Add(c.engine.TTL)
			for failures := 0; transient(err) && time.Now().Before(expiry) && c.engine.Open().Err() == nil; failures++ {
				c.engine.Pause(c.engine.Open(), failures)
				_, err = c.leaveServer(i)
			}
		})
	}
	return d.left
}

func (c *contender) leaveServer(i int) (freed bool, err error) {
	if !c.lanes[i].used {
		return false, errSkipped
	}
	args := []any{c.id}
	if c.lanes[i].inDoubt {
		args = append(args, c.engine.TTL.Milliseconds())
	}
	ctx, cancel := c.engine.Request()
	defer cancel()
	return leave.Run(ctx, sendOnce{c.servers[i].client}, c.keys, args...).Bool()
}

// A departure counts the servers' first answers to a leave, until a majority has
// answered or all have been tried.
type departure struct {
	left     chan error
	majority int

	mu                    sync.Mutex
	pending, freed, empty int
}

func (d *departure) note(freed bool, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.freed+d.empty == d.majority {
		return
	}
	switch d.pending--; {
	case freed:
		d.freed++
	case err == nil:
		d.empty++
	}
	switch {
	case d.empty == d.majority:
		d.left <- errKeyGone
	case d.freed+d.empty == d.majority || d.pending == 0:
		d.left <- nil
	}
}

// sendOnce runs scripts without go-redis's own retries. A leave repeated unseen
// would find the key gone, and a clean release would be reported as a loss.
type sendOnce struct{ redis.UniversalClient }

func (s sendOnce) Eval(ctx context.Context, script string, keys []string, args ...any) *redis.Cmd {
	return s.send(ctx, "eval", script, keys, args)
}

func (s sendOnce) EvalSha(ctx context.Context, hash string, keys []string, args ...any) *redis.Cmd {
	return s.send(ctx, "evalsha", hash, keys, args)
}

func (s sendOnce) send(ctx context.Context, verb, script string, keys []string, args []any) *redis.Cmd {
	words := append(make([]any, 0, 3+len(keys)+len(args)), verb, script, len(keys))
	for _, key := range keys {
		words = append(words, key)
	}
	cmd := redis.NewCmd(ctx, append(words, args...)...)
	cmd.SetFirstKeyPos(3)
	cmd.SetErr(s.Process(ctx, noRetry{cmd}))
	return cmd
}

type noRetry struct{ *redis.Cmd }

func (noRetry) NoRetry() bool { return true }
