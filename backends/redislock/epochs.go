package redislock

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// Looking for eviction costs a server more than the rest of a lock does. A store asks
	// for it with every attempt until it has used up a burst of them, and from then on
	// once in each interval.
	thoroughBurst    = 100
	thoroughInterval = 10 * time.Millisecond

	// maxShards bounds the epochs kept for a client that reaches several servers.
	maxShards = 64
)

// epochs is what a store has learnt of the epochs behind one client; see inspect.go.
// It is safe for concurrent use.
type epochs struct {
	mu   sync.Mutex
	seen []epoch // oldest first, and at most one for each replication id
	// paidUntil is when the thorough attempts so far would have ended at one an interval.
	paidUntil time.Time
}

type epoch struct {
	name  string
	cause string    // what began it
	ready time.Time // when every hold from before it must have ended
}

// plan returns the arguments of those names that an attempt passes to inspect.
func (e *epochs) plan(now time.Time) (known string, thorough bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var names strings.Builder
	for _, seen := range e.seen {
		left := max(seen.ready.Sub(now), 0)
		roundedUp := (left + time.Millisecond - 1).Milliseconds()
		names.WriteString(seen.name + "=" + strconv.FormatInt(roundedUp, 10) + " ")
	}
	if e.paidUntil.Before(now) {
		e.paidUntil = now
	}
	thorough = e.paidUntil.Sub(now) < thoroughBurst*thoroughInterval
	if thorough {
		e.paidUntil = e.paidUntil.Add(thoroughInterval)
	}
	return names.String(), thorough
}

// note records an epoch unless it is known, and keeps at most limit of them. It returns
// the cause on record.
func (e *epochs) note(latest epoch, limit int) (cause string, isNew bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	i := slices.IndexFunc(e.seen, func(seen epoch) bool { return seen.name == latest.name })
	if i >= 0 {
		return e.seen[i].cause, false
	}
	e.forgetLocked(latest.name)
	e.seen = append(e.seen, latest)
	e.seen = e.seen[max(len(e.seen)-limit, 0):]
	return latest.cause, true
}

// forget drops the epoch that has the same replication id as the one named.
func (e *epochs) forget(name string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.forgetLocked(name)
}

func (e *epochs) forgetLocked(name string) {
	id, _, _ := strings.Cut(name, ":")
	e.seen = slices.DeleteFunc(e.seen, func(seen epoch) bool { return strings.HasPrefix(seen.name, id+":") })
}
