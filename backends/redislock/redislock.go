// Package redislock grants [lease.Lease] values from one Redis server, or from a
// majority of independent servers (Redlock).
//
// A lock is a string key with the lock's name, an expiry and a unique value, so it
// also excludes redsync and any other SET NX lock of that name. Waiters stand in
// line beside it and are woken in turn.
//
// A lease ends before its key expires. It cannot end before Redis loses the key
// in some other way: a restart without persistence, a failover, eviction or a
// clock that jumps ahead. The holder learns of that within a fifth of the TTL,
// and until then there may be two.
//
// # Fencing
//
// On one server the token comes from a counter, the key "docent:token", which is
// never allowed to fall behind the server's clock in microseconds. The counter
// covers a clock that is set back, and the clock covers a restart that loses the
// counter. Only both at once can repeat a token.
//
// Redlock has no counter that all majorities share, and under Sentinel, Cluster
// or Ring two servers can act as the primary at once. There is no fencing with
// these: the token is 0.
package redislock

import (
	"crypto/rand"
	"errors"
	"fmt"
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

// An Option configures a [Store].
type Option func(*config)

type config struct {
	ttl       time.Duration
	noFencing bool
}

// WithTTL sets the expiry: how long a lock outlives a holder that has died. The
// default is 15 s and the minimum 100 ms. It limits neither a hold nor a wait.
func WithTTL(ttl time.Duration) Option { return func(c *config) { c.ttl = ttl } }

// NoFencing makes every token 0 and leaves the counter's key alone. Use it when a
// single address hides several servers, as a proxy or a managed service may.
func NoFencing() Option { return func(c *config) { c.noFencing = true } }

// A MutexOption configures a lock.
type MutexOption func(*engine.Mutex)

// Reentrant lets a context that derives from a live lease on the lock take it
// again. Without it, that fails with [lease.ErrAlreadyHeld].
func Reentrant() MutexOption { return func(m *engine.Mutex) { m.Reentrant = true } }

// A Store grants locks and renews them. It is safe for concurrent use.
type Store struct {
	engine  *engine.Engine
	servers []*server
	fencing bool
	slotted bool // the keys of one script must share a hash tag

	direct redis.Scripter // nil unless there is one plain client
	prompt atomic.Bool    // requests may be sent direct

	id     string // names the channel on which this store's waiters are woken
	serial atomic.Int64

	listenOnce sync.Once
	mu         sync.Mutex
	waiters    map[string]chan<- struct{} // by contender
}

type server struct {
	client  redis.UniversalClient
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
	s := &Store{engine: engine.New("redislock", c.ttl, check(clients)), id: rand.Text(), waiters: map[string]chan<- struct{}{}}
	for _, client := range clients {
		s.fencing = len(clients) == 1 && !c.noFencing && address(client) != ""
		if plain, ok := client.(*redis.Client); ok && plain != nil {
			// By default go-redis ignores a context's deadline while it reads.
			client = plain.WithTimeout(s.engine.Timeout)
			if len(clients) == 1 {
				s.direct = sendOnce{plain.WithTimeout(s.brief())}
			}
		} else {
			s.slotted = true
		}
		s.servers = append(s.servers, &server{client: client})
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

func check(clients []redis.UniversalClient) error {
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
