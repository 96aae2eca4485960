// Package etcdlock grants [lease.Lease] values from etcd.
//
// Contenders are keys under "name/", and the one created first holds the lock.
// That is the layout of etcd's concurrency.Mutex and of `etcdctl lock`, and a
// lock here excludes both, whether or not they end the name with a slash. The
// token is the key's create revision.
//
// All keys of a [Store] hang on one etcd lease, but each acquire has a key of its
// own, so goroutines exclude each other. Taking a free lock and releasing it cost
// one request each.
package etcdlock

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/docent-go/docent/backends/internal/engine"
	"github.com/docent-go/docent/lease"
)

// ErrClosed is the error of an acquire on a closed [Store], and part of the cause
// of the leases that Close ended.
var ErrClosed = engine.ErrClosed

// An Option configures a [Store].
type Option func(*config)

type config struct{ ttl time.Duration }

// WithTTL sets the expiry: how long a lock outlives a holder that has died. The
// default is 15 s. etcd rounds it up to whole seconds and to its own minimum,
// usually 2 s. It limits neither a hold nor a wait.
func WithTTL(ttl time.Duration) Option { return func(c *config) { c.ttl = ttl } }

// A MutexOption configures a lock.
type MutexOption func(*engine.Mutex)

// Reentrant lets a context that derives from a live lease on the lock take it
// again. Without it, that fails with [lease.ErrAlreadyHeld].
func Reentrant() MutexOption { return func(m *engine.Mutex) { m.Reentrant = true } }

// A Store grants locks and keeps them alive. It is safe for concurrent use.
type Store struct {
	engine *engine.Engine
	client *clientv3.Client

	current  atomic.Pointer[session]
	granting chan struct{} // held while a session is being made
	stream   atomic.Int64  // numbers the gRPC stream on which new watches go
}

// New returns a store on client. It does no I/O; a bad argument fails the first
// acquire. The client stays the caller's, to be closed after the store.
func New(client *clientv3.Client, opts ...Option) *Store {
	c := config{ttl: engine.DefaultTTL}
	for _, opt := range opts {
		opt(&c)
	}
	var invalid error
	if client == nil {
		invalid = errors.New("the client is nil")
	}
	return &Store{engine: engine.New("etcdlock", c.ttl, invalid), client: client, granting: make(chan struct{}, 1)}
}

// Mutex returns the exclusive lock called name, less any spaces around it and
// slashes after it. Goroutines exclude each other whether or not they share the
// value.
func (s *Store) Mutex(name string, opts ...MutexOption) lease.NamedLocker {
	return engine.NewMutex(s.engine, name, s.contend, opts)
}

// Close ends every wait and every lease, frees the locks, and waits for the
// store's goroutines. If etcd cannot be reached, the locks are left to expire.
func (s *Store) Close() error {
	s.engine.Close(func() {
		if ses := s.current.Load(); ses != nil {
			ctx, cancel := s.engine.Request()
			defer cancel()
			_, _ = s.client.Revoke(ctx, ses.id)
		}
	})
	return nil
}

// classify marks the errors that are outages rather than refusals.
func (s *Store) classify(err error) error {
	if err == nil {
		return nil
	}
	if s.client.Ctx().Err() != nil {
		return errors.New("the etcd client is closed")
	}
	code := status.Code(err)
	if known, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		code = known.Code()
	}
	switch {
	case errors.Is(err, rpctypes.ErrNoSpace), errors.Is(err, rpctypes.ErrTooManyRequests):
	case code == codes.InvalidArgument, code == codes.PermissionDenied, code == codes.Unauthenticated,
		code == codes.OutOfRange, code == codes.ResourceExhausted, code == codes.Unimplemented:
		return err
	}
	if conn := s.client.ActiveConnection(); conn != nil && errors.Is(err, context.DeadlineExceeded) {
		// gRPC's own pauses between dials grow longer than a lease can wait.
		conn.ResetConnectBackoff()
	}
	return engine.Unavailable(err)
}
