// Package redislock grants [lease.Lease] values from one Redis server, or from a
// majority of independent servers (Redlock).
//
// A lock is a string key with the lock's name, an expiry and a unique value, so it
// also excludes redsync and any other SET NX lock of that name. Waiters stand in
// line beside it and are woken in turn.
//
// # Restarts, failover and eviction
//
// A lease ends before its key expires, but Redis can lose the key sooner. So a server
// that has started, has been promoted from a replica or has evicted keys grants nothing
// until earlier holds must have ended; see [WithRestartWait]. A server whose
// maxmemory-policy could evict a lock is refused.
//
// Two holders remain possible if the server's clock jumps ahead, or if an old primary
// goes on serving its clients after a failover.
//
// # Fencing
//
// On one server the token comes from a counter, the key "docent:token", which is
// never allowed to fall behind the server's clock in microseconds. The counter
// covers a clock that is set back, and the clock covers a restart that loses the
// counter. Only both at once can repeat a token.
//
// Redlock has no counter that all majorities share, and where there are replicas two
// servers can act as the primary at once. So the token is 0 with Redlock, with a
// Sentinel, Cluster or Ring client, and on a server that is sharded, has a replica or
// is one.
package redislock

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/docent-go/docent/backends/internal/engine"
	"github.com/docent-go/docent/lease"
)

// ErrClosed is the error of an acquire on a closed [Store], and part of the cause
// of the leases that Close ended.
var ErrClosed = engine.ErrClosed

// leastRestartWait covers the holds of everyone who uses a default TTL. The docent command's is the longest.
const leastRestartWait = 30 * time.Second

// An Option configures a [Store].
type Option func(*config)

type config struct {
	ttl         time.Duration
	restartWait *time.Duration // nil for the default
	noFencing   bool
	log         *slog.Logger
}

// WithTTL sets the expiry: how long a lock outlives a holder that has died. The
// default is 15 s and the minimum 100 ms. It limits neither a hold nor a wait.
func WithTTL(ttl time.Duration) Option { return func(c *config) { c.ttl = ttl } }

// WithRestartWait sets how long a server grants nothing after it may have lost locks:
// after it starts, is promoted from a replica, or evicts keys. Meanwhile Lock waits, and
// TryLock fails with [lease.ErrUnavailable] and the reason.
//
// The wait must be at least the longest TTL with which anyone takes the same locks. The
// default is the store's own TTL, or 30 s if that is longer. Zero turns the wait off,
// which suits tests, and a server that has no replica and syncs every write
// (appendfsync always).
func WithRestartWait(wait time.Duration) Option {
	return func(c *config) { c.restartWait = &wait }
}

// WithLogger logs a warning when a server is found to be in its restart wait, with the
// time left as the attribute "wait". The default is silence.
func WithLogger(logger *slog.Logger) Option { return func(c *config) { c.log = logger } }

// NoFencing makes every token 0 and leaves the counter's key alone. Use it when the
// user's ACL does not allow that key, or when a server hides its replicas, as it does
// from a user who may not call INFO.
func NoFencing() Option { return func(c *config) { c.noFencing = true } }

// A MutexOption configures a lock.
type MutexOption func(*engine.Mutex)

// Reentrant lets a context that derives from a live lease on the lock take it
// again. Without it, that fails with [lease.ErrAlreadyHeld].
func Reentrant() MutexOption { return func(m *engine.Mutex) { m.Reentrant = true } }

// A Store grants locks and renews them. It is safe for concurrent use.
type Store struct {
	engine      *engine.Engine
	servers     []*server
	restartWait time.Duration
	log         *slog.Logger
	fencing     bool
	sharded     atomic.Bool // the keys of one script must share a hash tag

	direct redis.Scripter // nil unless there is one plain client
	prompt atomic.Bool    // requests may be sent direct

	id     string // names the channel on which this store's waiters are woken
	serial atomic.Int64

	listenOnce sync.Once
	mu         sync.Mutex
	waiters    map[string]chan<- struct{} // by contender
}

type server struct {
	name    string // for errors and logs
	client  redis.UniversalClient
	epochs  epochs
	leaving atomic.Int64 // contenders that have yet to clean up here
}

// New returns a store on one Redis server. It does no I/O; a bad argument fails
// the first acquire. The client stays the caller's, to be closed after the store.
func New(client redis.UniversalClient, opts ...Option) *Store {
	return NewRedlock([]redis.UniversalClient{client}, opts...)
}

// NewRedlock returns a store whose locks are held on a majority of the servers,
// which must not be replicas of each other. Every contender must list the same
// ones, in any order. With a single client it is the same as [New].
func NewRedlock(clients []redis.UniversalClient, opts ...Option) *Store {
	c := config{ttl: engine.DefaultTTL}
	for _, opt := range opts {
		opt(&c)
	}
	restartWait := max(c.ttl, leastRestartWait)
	if c.restartWait != nil {
		restartWait = *c.restartWait
	}
	s := &Store{
		engine:      engine.New("redislock", c.ttl, check(clients, restartWait)),
		restartWait: restartWait,
		log:         cmp.Or(c.log, slog.New(slog.DiscardHandler)),
		id:          rand.Text(),
		waiters:     map[string]chan<- struct{}{},
	}
	for _, client := range clients {
		addr := address(client)
		s.fencing = len(clients) == 1 && !c.noFencing && addr != ""
		if plain, ok := client.(*redis.Client); ok && plain != nil {
			// By default go-redis ignores a context's deadline while it reads.
			client = plain.WithTimeout(s.engine.Timeout)
			if len(clients) == 1 {
				s.direct = sendOnce{plain.WithTimeout(s.brief())}
			}
		} else {
			s.sharded.Store(true)
		}
		name := "Redis"
		if addr != "" {
			name += " at " + addr
		}
		s.servers = append(s.servers, &server{name: name, client: client})
	}
	return s
}

// address returns the address of a client that keeps to one server, or else "".
func address(client redis.UniversalClient) string {
	const sentinel = "FailoverClient" // what go-redis puts in place of an address
	if plain, ok := client.(*redis.Client); ok && plain != nil && plain.Options().Addr != sentinel {
		return plain.Options().Addr
	}
	return ""
}

func check(clients []redis.UniversalClient, restartWait time.Duration) error {
	if restartWait != 0 && restartWait < time.Millisecond {
		return fmt.Errorf("the restart wait is %v, and must be 0 or at least 1ms", restartWait)
	}
	if len(clients) == 0 {
		return errors.New("no server was given")
	}
	seen := map[string]bool{}
	for _, client := range clients {
		if plain, ok := client.(*redis.Client); client == nil || ok && plain == nil {
			return errors.New("a client is nil")
		}
		addr := address(client)
		if seen[addr] {
			return fmt.Errorf("%s is listed twice, and Redlock needs independent servers", addr)
		}
		seen[addr] = addr != ""
	}
	return nil
}

// Mutex returns the exclusive lock whose key is name, less any spaces around it
// and slashes after it. Goroutines exclude each other whether or not they share
// the value.
func (s *Store) Mutex(name string, opts ...MutexOption) lease.NamedLocker {
	return engine.NewMutex(s.engine, name, s.contend, opts)
}

// Close ends every wait and every lease, frees the locks, and waits for the
// store's goroutines. A server that cannot be reached delays it by as long as one
// request may take, 2 s by default, and the locks there are left to expire.
func (s *Store) Close() error {
	s.engine.Close(nil)
	return nil
}

func (s *Store) majority() int { return len(s.servers)/2 + 1 }

// poll is the longest a waiter goes without asking again. Asking shows that it is
// alive, and finds a lock freed by a client that wakes nobody.
func (s *Store) poll() time.Duration { return min(s.engine.TTL/8, time.Second) }

// patience is how long the line keeps a waiter that has stopped asking. It covers a
// poll and then an outage of a third of the TTL.
func (s *Store) patience() time.Duration { return s.engine.TTL / 2 }
