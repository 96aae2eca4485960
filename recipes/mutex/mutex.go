// Package mutex is a fair distributed lock on ZooKeeper. It shares a path with
// Curator's InterProcessMutex and go-zookeeper's zk.Lock.
//
// It needs the rights to create, read and delete in the lock's directory, and to
// create any of its parents that are missing. Revoke also needs to write.
package mutex

import (
	"context"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/line"
	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/lease"
)

// A Mutex is a lock that one lease holds at a time, in order of arrival. Goroutines
// exclude each other just as processes do, whether or not they share the value.
type Mutex struct{ line *line.Line }

// An Option configures a [Mutex].
type Option func(*options)

// options is a type of this package, so that no other lock's Option can be converted to this one.
type options struct{ line.Options }

// WithData sets what [Mutex.Participants] shows of this contender. The default is "host=H pid=N".
func WithData(data []byte) Option {
	return func(o *options) { o.Data = append([]byte{}, data...) }
}

// WithACL gives the lock's nodes, and parents created for them, this ACL in place of the client's.
func WithACL(acl ...framework.ACL) Option { return func(o *options) { o.ACL = acl } }

// WithKazoo shares the path with kazoo's Lock too, at the cost of a second node for
// each contender and a directory that is never removed.
func WithKazoo() Option { return func(o *options) { o.Kazoo = true } }

// Reentrant lets a caller whose context derives from a lease on the lock take it
// again at once. The lock is freed when every such lease has been released.
//
// A read lease on the path is not re-entered.
//
// The context is the holder's identity, so goroutines that share it share the hold
// and do not exclude each other.
func Reentrant() Option { return func(o *options) { o.Reentrant = true } }

// WithPersistentDirectory creates the lock's directory, if missing, as an ordinary node that stays.
// The default is a container, which the server removes once empty, with any data that
// another library has written there.
func WithPersistentDirectory() Option { return func(o *options) { o.PersistentDirectory = true } }

// New returns the mutex at path. It does no I/O; a bad path fails the first call.
func New(c *framework.Client, path string, opts ...Option) *Mutex {
	var o options
	for _, opt := range opts {
		opt(&o)
	}
	return &Mutex{line.New(c, path, "", o.Options)}
}

// Lock waits for the lock, through any outage, until ctx ends. ctx does not bound the
// hold. If ctx derives from a live lease on this lock, Lock fails with
// [lease.ErrAlreadyHeld], unless the mutex is [Reentrant].
//
// A wait that ctx ends matches the context's error, and also [lease.ErrUnavailable]
// if ZooKeeper was out of reach. No failure leaves a node behind.
func (m *Mutex) Lock(ctx context.Context) (*lease.Lease, error) {
	return m.line.Acquire(ctx, line.Claim{Name: "mutex", Kind: contender.Mutex})
}

// TryLock is like Lock, but fails with [lease.ErrBusy] if anyone is ahead, and with
// [lease.ErrUnavailable] once every server has been tried in vain.
func (m *Mutex) TryLock(ctx context.Context) (*lease.Lease, error) {
	return m.line.Acquire(ctx, line.Claim{Name: "mutex", Kind: contender.Mutex, Try: true})
}

// Participants returns the holder and then the waiters, in order.
func (m *Mutex) Participants(ctx context.Context) ([]lease.Participant, error) {
	return m.line.Participants(ctx, 0)
}

// Revoke asks the holder, if there is one, to let go, by overwriting its data as
// Curator's Revoker does. The holder hears through [lease.Lease.Revoked] and is free
// to ignore it.
func (m *Mutex) Revoke(ctx context.Context) error { return m.line.Revoke(ctx, 0) }

// Name returns the lock's path on the server, chroot and namespace included.
func (m *Mutex) Name() string { return m.line.Dir() }
