package redislock

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/docent-go/docent/backends/internal/engine"
)

var errSkipped = errors.New("a server is too far behind to be asked")

// A lane keeps one contender's requests to one server in order, while other
// servers go ahead. Only the request whose turn it is may touch the flags.
type lane struct {
	last    chan struct{} // closed when the latest request is over
	used    bool          // something was sent
	inDoubt bool          // something got no reply, and may yet arrive
}

func (l *lane) busy() bool {
	select {
	case <-l.last:
		return false
	default:
		return l.last != nil
	}
}

// inTurn runs fn in the background, after all earlier requests to server i.
func (c *contender) inTurn(i int, fn func()) {
	earlier, done := c.lanes[i].last, make(chan struct{})
	c.lanes[i].last = done
	c.engine.Go(func() {
		defer close(done)
		if earlier != nil {
			<-earlier
		}
		fn()
	})
}

// A request runs a script on a server, through one of that server's clients.
type request func(context.Context, *server, redis.Scripter) *redis.Cmd

// request returns a request that is the same for every server. The script gets the
// contender's id before args.
func (c *contender) request(script *redis.Script, args ...any) request {
	keys := c.keys
	args = append([]any{c.id}, args...)
	return func(ctx context.Context, _ *server, client redis.Scripter) *redis.Cmd {
		return script.Run(ctx, client, keys, args...)
	}
}

// A round is one request sent to every server. Its caller may stop listening as
// soon as it knows enough.
type round struct {
	answers  chan *redis.Cmd
	running  atomic.Int64
	pending  int // answers not yet noted
	outages  []error
	refusals []error
}

// askNow is ask for a caller who has nothing to do but wait for the answers.
func (c *contender) askNow(ctx context.Context, skip []bool, send request) *round {
	if deadline, ok := ctx.Deadline(); !ok || time.Until(deadline) > c.brief() {
		if cmd := c.sendDirect(send); cmd != nil {
			r := &round{answers: make(chan *redis.Cmd, 1), pending: 1}
			r.answers <- cmd
			return r
		}
	}
	return c.ask(skip, send)
}

// ask starts a round, leaving out the servers marked in skip.
func (c *contender) ask(skip []bool, send request) *round {
	r := &round{answers: make(chan *redis.Cmd, len(c.servers))}
	// The time spent behind earlier requests counts, so a lane cannot back up.
	ctx, cancel := c.engine.Request()
	r.running.Store(int64(len(c.servers)))
	finish := func() {
		if r.running.Add(-1) == 0 {
			cancel()
		}
	}
	for i, server := range c.servers {
		if skip != nil && skip[i] {
			r.outages = append(r.outages, errSkipped)
			finish()
			continue
		}
		r.pending++
		c.inTurn(i, func() {
			defer finish()
			sent := time.Now()
			cmd := send(ctx, server, server.client)
			c.timed(sent, cmd.Err())
			c.lanes[i].used = true
			c.lanes[i].inDoubt = c.lanes[i].inDoubt || transient(cmd.Err())
			r.answers <- cmd
		})
	}
	return r
}

// note counts an answer and returns its value, or nil for an error.
func (r *round) note(answer *redis.Cmd) any {
	r.pending--
	reply, err := answer.Result()
	switch {
	case err == nil:
		return reply
	case transient(err):
		r.outages = append(r.outages, err)
	default:
		r.refusals = append(r.refusals, err)
	}
	return nil
}

// failure returns the error of a round in which more than spare servers failed.
// It is permanent only if the refusals alone rule out a majority.
func (r *round) failure(spare int) error {
	if len(r.refusals) > spare {
		return r.refusals[0]
	}
	return engine.Unavailable(slices.Concat(r.refusals, r.outages)[0])
}

// lagging marks the servers with far more unfinished clean-ups than a majority
// has. Asking them as well would pile up goroutines for as long as they are down.
func (s *Store) lagging() []bool {
	const normal = 64
	if len(s.servers) < 3 || !slices.ContainsFunc(s.servers, func(s *server) bool { return s.leaving.Load() > normal }) {
		return nil
	}
	backlog := make([]int64, len(s.servers))
	for i, server := range s.servers {
		backlog[i] = server.leaving.Load()
	}
	limit := normal + 2*slices.Sorted(slices.Values(backlog))[s.majority()-1]
	skip := make([]bool, len(backlog))
	for i, n := range backlog {
		skip[i] = n > limit
	}
	return skip
}
