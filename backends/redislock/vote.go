package redislock

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// A vote is one server's answer to an attempt to take a lock.
type vote struct {
	granted bool
	token   int64

	// The rest is for a lock that was not granted.
	ticket    int64
	expiresIn time.Duration // negative if the lock's key has no expiry
	delayed   error         // why the server grants nothing yet; nil if the lock is merely taken
}

// requestVote returns the request of the contender's present attempt. Its reply is a vote.
func (c *contender) requestVote() request {
	// The request may run after the contender has gone on to its next attempt.
	keys := c.keys
	attempt := c.attempt
	ticket := c.ticket
	return func(ctx context.Context, server *server, client redis.Scripter) *redis.Cmd {
		known, thorough := server.epochs.plan(time.Now())
		cmd := take.Run(ctx, client, keys, c.id, attempt, c.engine.TTL.Milliseconds(), ticket,
			c.patience().Milliseconds(), known, thorough, c.restartWait.Milliseconds())
		switch reply := cmd.Val().(type) {
		case int64:
			cmd.SetVal(vote{granted: true, token: reply})
		case []any:
			v, err := c.readVote(server, reply)
			cmd.SetVal(v)
			cmd.SetErr(err)
		}
		return cmd
	}
}

// readVote reads the long form of take's reply, and notes what it says of the server.
func (s *Store) readVote(server *server, reply []any) (vote, error) {
	token := element[int64](reply, 0)
	v := vote{
		granted:   token >= 0,
		token:     token,
		expiresIn: time.Duration(element[int64](reply, 1)) * time.Millisecond,
		ticket:    element[int64](reply, 2),
	}
	name := element[string](reply, 3)
	delay := time.Duration(element[int64](reply, 4)) * time.Millisecond
	cause := element[string](reply, 5)
	if name == "" {
		return v, nil
	}
	policy, evicts := strings.CutPrefix(cause, causeEvicts)
	if evicts {
		server.epochs.forget(name)
		return v, evictionError{server.name, policy}
	}

	limit := 1
	if s.sharded.Load() {
		limit = maxShards
	}
	cause, isNew := server.epochs.note(epoch{name, cause, time.Now().Add(delay)}, limit)
	if delay == 0 {
		return v, nil
	}
	reason := server.name + " " + cmp.Or(reasons[cause], "may have lost locks")
	if isNew {
		s.log.Warn(reason+", and grants no lock until earlier holds must have ended", "wait", delay)
	}
	if v.expiresIn == expiryOfMissingKey {
		v.delayed = fmt.Errorf("%s, and grants no lock for another %v, until earlier holds must have ended",
			reason, delay.Truncate(time.Second)+time.Second)
	}
	return v, nil
}

// expiryOfMissingKey is what PTTL gives for a key that does not exist.
const expiryOfMissingKey = -2 * time.Millisecond

var reasons = map[string]string{
	causeRestarted: "has just started or restarted",
	causePromoted:  "was promoted from a replica, or restarted with a replica's data",
	causeEvicted:   "has evicted keys",
	causeNoInfo:    "may have just restarted (INFO, which would tell, is not allowed)",
}

// element returns the zero value for an element that is missing or of another type.
func element[T any](reply []any, i int) (value T) {
	if i < len(reply) {
		value, _ = reply[i].(T)
	}
	return value
}
