// Package semaphore is a fair, weighted distributed semaphore on ZooKeeper. It shares
// a path with Curator's InterProcessSemaphoreV2, and at a limit of 1 with its
// InterProcessSemaphoreMutex.
//
// It needs the rights to create, read, write and delete below its path, and to create
// any of its parents that are missing. If it may read the path itself, it refuses to share
// that with a lock or an election.
package semaphore

import (
	"context"
	"fmt"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/line"
	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/lease"
)

// A Semaphore grants up to a limit of permits, in order of arrival: a large request
// waits at the head of the line rather than being overtaken by small ones.
//
// Each contender obeys the smallest limit among itself and the Go clients ahead of it,
// so the limit can be changed in a rolling deployment. Curator neither writes nor reads
// a limit, and must be given the same one. A contender with a fixed limit cannot know a
// shared one, so it waits until those ahead of it from [NewShared] have gone.
type Semaphore struct {
	permits, gate *line.Line
	limit         int
	shared        Limit
}

// An Option configures a [Semaphore].
type Option func(*options)

// options is a type of this package, so that no other lock's Option can be converted to this one.
type options struct{ line.Options }

// WithData sets what [Semaphore.Participants] shows of this contender. The default is "host=H pid=N".
func WithData(data []byte) Option {
	return func(o *options) { o.Data = append([]byte{}, data...) }
}

// WithACL gives the semaphore's nodes, and parents created for them, this ACL in place of the client's.
func WithACL(acl ...framework.ACL) Option { return func(o *options) { o.ACL = acl } }

// WithPersistentDirectory creates the semaphore's directories, if missing, as ordinary nodes that stay.
// The default is containers, which the server removes once empty, with any data that
// another library has written there.
func WithPersistentDirectory() Option { return func(o *options) { o.PersistentDirectory = true } }

// New returns the semaphore at path. It does no I/O; a bad path or limit fails the first call.
func New(c *framework.Client, path string, limit int, opts ...Option) *Semaphore {
	var o options
	for _, opt := range opts {
		opt(&o)
	}
	return &Semaphore{permits: line.New(c, path, contender.PermitsDir, o.Options), gate: line.New(c, path, "locks", o.Options), limit: limit}
}

// A Limit is a limit that can change, such as a count from package shared.
type Limit interface {
	// Limit returns the limit now, and a channel that is closed when it changes. It must not block.
	Limit() (int, <-chan struct{})
}

// A copiedLimit is a Limit that knows when it may be out of date, as shared.Count does.
type copiedLimit interface {
	Stale() (<-chan struct{}, error)
}

// NewShared returns a semaphore whose limit all clients take from one place, as Curator's
// does from a SharedCount. Raising the limit admits waiters, and lowering it disturbs no
// holder. A request above the present limit waits for it to rise. With a shared.Count,
// nobody is admitted while the count may be out of date, as it is just after a reconnect.
func NewShared(c *framework.Client, path string, limit Limit, opts ...Option) *Semaphore {
	s := New(c, path, 0, opts...)
	s.shared = limit
	return s
}

// Acquire waits for n permits, through any outage, until ctx ends. They are taken
// together and released together. n must be from 1 to the limit; each permit is a
// znode, and a few thousand fit in one request.
//
// The lease has a token only if it takes every permit of a fixed limit. If ctx derives
// from leases whose permits leave no room for n more, Acquire fails with [lease.ErrAlreadyHeld].
func (s *Semaphore) Acquire(ctx context.Context, n int) (*lease.Lease, error) {
	return s.acquire(ctx, n, false)
}

// TryAcquire fails with [lease.ErrBusy] if n permits are not free after those who hold or wait.
func (s *Semaphore) TryAcquire(ctx context.Context, n int) (*lease.Lease, error) {
	return s.acquire(ctx, n, true)
}

// Lock acquires one permit. It makes the semaphore a [lease.Locker].
func (s *Semaphore) Lock(ctx context.Context) (*lease.Lease, error) { return s.Acquire(ctx, 1) }

// TryLock is TryAcquire of one permit.
func (s *Semaphore) TryLock(ctx context.Context) (*lease.Lease, error) { return s.TryAcquire(ctx, 1) }

// Locker returns a Locker that takes n permits at a time.
func (s *Semaphore) Locker(n int) lease.NamedLocker { return weighted{s, n} }

type weighted struct {
	*Semaphore
	n int
}

func (w weighted) Lock(ctx context.Context) (*lease.Lease, error)    { return w.Acquire(ctx, w.n) }
func (w weighted) TryLock(ctx context.Context) (*lease.Lease, error) { return w.TryAcquire(ctx, w.n) }

const name = "semaphore"

func (s *Semaphore) acquire(ctx context.Context, n int, try bool) (*lease.Lease, error) {
	claim := line.Claim{Name: name, Kind: contender.Permit, Try: try, Permits: n, Limit: s.limit, Gate: s.gate}
	if s.shared != nil {
		claim.SharedLimit = s.shared.Limit
	}
	if copied, ok := s.shared.(copiedLimit); ok {
		claim.LimitStale = copied.Stale
	}
	if n < 1 || s.shared == nil && n > s.limit {
		return nil, s.permits.Error(name, fmt.Errorf("%w: asked for %d of %d permits", zk.ErrBadArguments, n, s.currentLimit()))
	}
	return s.permits.Acquire(ctx, claim)
}

func (s *Semaphore) currentLimit() int {
	if s.shared == nil {
		return s.limit
	}
	limit, _ := s.shared.Limit()
	return limit
}

// Participants returns the holders and then the waiters, in order. Those queuing behind a
// waiting Curator client come last, with Permits 0, since they have not yet said how many
// they want.
func (s *Semaphore) Participants(ctx context.Context) ([]lease.Participant, error) {
	inside, err := s.permits.Participants(ctx, s.currentLimit())
	if err != nil {
		return nil, err
	}
	queuing, err := s.gate.Participants(ctx, 0)
	if err != nil {
		return nil, err
	}
	for _, p := range queuing {
		if !p.Holding { // The gate's holder has made its permits already.
			p.Token = 0
			inside = append(inside, p)
		}
	}
	return inside, nil
}

// Revoke asks the holders to let go. They hear through [lease.Lease.Revoked].
func (s *Semaphore) Revoke(ctx context.Context) error { return s.permits.Revoke(ctx, s.currentLimit()) }

// Name returns the server's path of the directory that holds the permits.
func (s *Semaphore) Name() string { return s.permits.Dir() }
