// Package shared keeps a copy of one znode's value in every process that uses it. It shares
// a path with Curator's SharedValue and SharedCount.
//
// A copy reaches the latest value after any outage or lost session, and never goes back to
// an earlier one. It may skip values on the way. While the node is deleted, or holds
// something that is no count, the copy keeps the last good value.
//
// Writes behave as those of package counter: each is applied once, and an error means that
// it was not applied unless it matches framework.ErrOutcomeUnknown.
//
// Following a node that exists needs only the right to read it. Writing needs the right to
// write it and to create and delete below it, and seeding to create it and its missing parents.
package shared

import (
	"bytes"
	"context"
	"errors"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/internal/cell"
)

var (
	// ErrClosed means that the variable was closed.
	ErrClosed = errors.New("the shared variable is closed")
	// ErrCorrupt means that the node's data is not a count, or not gzip for a compressed client.
	ErrCorrupt = cell.ErrCorrupt
)

// An Option configures a [Value] or a [Count].
type Option func(*options)

type options struct{ acl []framework.ACL }

// WithACL gives the node, and parents created for it, this ACL in place of the client's.
func WithACL(acl ...framework.ACL) Option { return func(o *options) { o.acl = acl } }

// A Value is shared bytes, as Curator's SharedValue.
type Value struct{ *Variable[[]byte] }

// StartValue creates the node with seed unless it exists, reads it, and follows it until
// Close. ctx bounds only the start.
func StartValue(ctx context.Context, c *framework.Client, path string, seed []byte, opts ...Option) (*Value, error) {
	decode := func(data []byte) ([]byte, error) { return bytes.Clone(data), nil }
	v, err := start(ctx, c, path, seed, codec[[]byte]{bytes.Clone, decode}, opts)
	if err != nil {
		return nil, err
	}
	return &Value{v}, nil
}

// A Count is a shared number, as Curator's SharedCount. It can be the limit of a semaphore;
// see semaphore.NewShared.
type Count struct{ *Variable[int32] }

// StartCount is like [StartValue]. A node without data counts as 0.
func StartCount(ctx context.Context, c *framework.Client, path string, seed int32, opts ...Option) (*Count, error) {
	v, err := start(ctx, c, path, seed, codec[int32]{cell.Encode[int32], cell.Decode[int32]}, opts)
	if err != nil {
		return nil, err
	}
	return &Count{v}, nil
}

// Limit returns the count, and a channel that is closed when it is next written. Once the
// count is closed, the limit stays as it was.
func (c *Count) Limit() (int, <-chan struct{}) {
	now, changed := c.current()
	return int(now.Value), changed
}

// Stale returns nil while the copy is up to date with all that its client has heard. Otherwise,
// as after a reconnect, it returns a channel that is closed once the node has been read again.
// An error means that it never will be. A count that was closed is not stale. It does no I/O.
func (c *Count) Stale() (<-chan struct{}, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch cause := context.Cause(c.life); {
	case errors.Is(cause, ErrClosed):
		return nil, nil
	case cause != nil:
		return nil, cause
	case c.watcher != nil && c.session.Watching(c.watcher):
		return nil, nil
	}
	return c.reread, nil
}
