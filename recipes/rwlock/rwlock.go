// Package rwlock is a fair distributed read-write lock on ZooKeeper. It shares a path
// with Curator's InterProcessReadWriteLock.
//
// It needs the rights to create, read and delete in the lock's directory, and to
// create any of its parents that are missing. Downgrade and Revoke also need to write.
package rwlock

import (
	"context"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/line"
	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/lease"
)

// An RWLock is held by one writer or by any number of readers. A reader waits only for
// writers who came before it, and a writer for everyone who did, so nobody starves.
//
// Taking either side with a context that derives from a live lease on the same lock
// fails with [lease.ErrAlreadyHeld]. That covers an upgrade, which would wait for itself,
// and a second read, which would do so whenever a writer came in between.
type RWLock struct{ line *line.Line }

// An Option configures an [RWLock].
type Option func(*options)

// options is a type of this package, so that no other lock's Option can be converted to this one.
type options struct{ line.Options }

// WithData sets what [RWLock.Participants] shows of this contender. The default is "host=H pid=N".
func WithData(data []byte) Option {
	return func(o *options) { o.Data = append([]byte{}, data...) }
}

// WithACL gives the lock's nodes, and parents created for them, this ACL in place of the client's.
func WithACL(acl ...framework.ACL) Option { return func(o *options) { o.ACL = acl } }

// WithKazoo shares the path with kazoo's ReadLock and WriteLock too, at the cost of a
// second node for each contender and a directory that is never removed.
func WithKazoo() Option { return func(o *options) { o.Kazoo = true } }

// WithPersistentDirectory creates the lock's directory, if missing, as an ordinary node that stays.
// The default is a container, which the server removes once empty, with any data that
// another library has written there.
func WithPersistentDirectory() Option { return func(o *options) { o.PersistentDirectory = true } }

// New returns the lock at path. It does no I/O; a bad path fails the first call.
func New(c *framework.Client, path string, opts ...Option) *RWLock {
	var o options
	for _, opt := range opts {
		opt(&o)
	}
	return &RWLock{line.New(c, path, "", o.Options)}
}

const readName, writeName = "read", "write"

// Lock waits for the write lock, through any outage, until ctx ends.
func (rw *RWLock) Lock(ctx context.Context) (*lease.Lease, error) {
	return rw.line.Acquire(ctx, line.Claim{Name: writeName, Kind: contender.Writer})
}

// TryLock fails with [lease.ErrBusy] if anyone is ahead.
func (rw *RWLock) TryLock(ctx context.Context) (*lease.Lease, error) {
	return rw.line.Acquire(ctx, line.Claim{Name: writeName, Kind: contender.Writer, Try: true})
}

// RLock waits for a read lock, through any outage, until ctx ends. Its token is 0.
func (rw *RWLock) RLock(ctx context.Context) (*lease.Lease, error) {
	return rw.line.Acquire(ctx, line.Claim{Name: readName, Kind: contender.Reader})
}

// TryRLock fails with [lease.ErrBusy] if a writer holds or waits.
func (rw *RWLock) TryRLock(ctx context.Context) (*lease.Lease, error) {
	return rw.line.Acquire(ctx, line.Claim{Name: readName, Kind: contender.Reader, Try: true})
}

// Downgrade turns a write lease into a read lease, atomically: waiting readers may
// enter, and no writer can. The write lease ends as released.
//
// If the write lease is still live after an error, nothing has changed. Otherwise
// the caller holds neither.
func (rw *RWLock) Downgrade(ctx context.Context, write *lease.Lease) (*lease.Lease, error) {
	return rw.line.Downgrade(ctx, write, readName)
}

// RLocker returns the read side as a Locker, for [lease.Do] and [lease.All].
func (rw *RWLock) RLocker() lease.NamedLocker { return reader{rw} }

type reader struct{ rw *RWLock }

func (r reader) Lock(ctx context.Context) (*lease.Lease, error)    { return r.rw.RLock(ctx) }
func (r reader) TryLock(ctx context.Context) (*lease.Lease, error) { return r.rw.TryRLock(ctx) }
func (r reader) Name() string                                      { return r.rw.Name() }

// Participants returns the holders and then the waiters, in order.
func (rw *RWLock) Participants(ctx context.Context) ([]lease.Participant, error) {
	return rw.line.Participants(ctx, 0)
}

// Revoke asks the holders to let go. They hear through [lease.Lease.Revoked].
func (rw *RWLock) Revoke(ctx context.Context) error { return rw.line.Revoke(ctx, 0) }

// Name returns the lock's path on the server, chroot and namespace included.
func (rw *RWLock) Name() string { return rw.line.Dir() }
