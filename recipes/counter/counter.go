// Package counter holds numbers and bytes that many processes change atomically. It shares
// a path with Curator's DistributedAtomicLong, DistributedAtomicInteger and
// DistributedAtomicValue.
//
// A change is applied once, even if its reply is lost, and is retried through outages and
// contention until its context ends. An error means that it was not applied, unless it
// matches framework.ErrOutcomeUnknown: the session or the context ended with the write
// under way. A client's concurrent changes to one path are combined into one write.
//
// It needs the rights to read and write its node, to create and delete below it, and to
// create the node and any of its parents that are missing.
package counter

import (
	"context"
	"errors"
	"fmt"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/internal/cell"
	"github.com/docent-go/docent/recipes/internal/znode"
)

var (
	// ErrOverflow means that a sum does not fit the counter's type. The counter is unchanged.
	ErrOverflow = errors.New("the counter would overflow")
	// ErrCorrupt means that the node's data is not a number of the counter's size.
	ErrCorrupt = cell.ErrCorrupt
)

// An Option configures a counter.
type Option func(*options)

type options struct{ acl []framework.ACL }

// WithACL gives the counter's nodes, and parents created for them, this ACL in place of the client's.
func WithACL(acl ...framework.ACL) Option { return func(o *options) { o.acl = acl } }

func newCell(c *framework.Client, path string, opts []Option) *cell.Cell {
	var o options
	for _, opt := range opts {
		opt(&o)
	}
	return &cell.Cell{Ref: znode.New(c, path, o.acl)}
}

// A Number is an integer in a znode. A node that is missing or empty counts as 0.
type Number[N int32 | int64] struct{ cell *cell.Cell }

type (
	// Int64 is a counter of 8 bytes, as Curator's DistributedAtomicLong.
	Int64 = Number[int64]
	// Int32 is a counter of 4 bytes, as Curator's DistributedAtomicInteger.
	Int32 = Number[int32]
)

// NewInt64 returns the counter at path. It does no I/O; a bad path fails the first call.
func NewInt64(c *framework.Client, path string, opts ...Option) *Int64 {
	return &Int64{newCell(c, path, opts)}
}

// NewInt32 is like [NewInt64].
func NewInt32(c *framework.Client, path string, opts ...Option) *Int32 {
	return &Int32{newCell(c, path, opts)}
}

// Add adds delta, which may be negative, and returns the new value.
func (n *Number[N]) Add(ctx context.Context, delta N) (N, error) {
	result, err := n.cell.Update(ctx, func(s cell.State) ([]byte, bool, error) {
		value, err := cell.Decode[N](s.Data)
		sum := value + delta
		if err == nil && (sum < value) != (delta < 0) {
			err = fmt.Errorf("%w: %d + %d", ErrOverflow, value, delta)
		}
		return cell.Encode(sum), true, err
	})
	return n.value("add", result.Data, err)
}

// Get returns the value, no older than any change that was complete before the call.
func (n *Number[N]) Get(ctx context.Context) (N, error) {
	state, err := n.cell.Load(ctx)
	return n.value("get", state.Data, err)
}

func (n *Number[N]) value(op string, data []byte, err error) (value N, _ error) {
	if err == nil {
		value, err = cell.Decode[N](data)
	}
	return value, n.cell.Error(op, err)
}

// Set stores value, whatever the node held.
func (n *Number[N]) Set(ctx context.Context, value N) error {
	return (&Bytes{n.cell}).Set(ctx, cell.Encode(value))
}

// Initialize stores value only if the node does not exist, and reports whether it did so.
func (n *Number[N]) Initialize(ctx context.Context, value N) (bool, error) {
	return (&Bytes{n.cell}).Initialize(ctx, cell.Encode(value))
}

// CompareAndSet stores value only if the counter equals expected, and reports whether it did so.
func (n *Number[N]) CompareAndSet(ctx context.Context, expected, value N) (bool, error) {
	result, err := n.cell.Update(ctx, func(s cell.State) ([]byte, bool, error) {
		current, err := cell.Decode[N](s.Data)
		return cell.Encode(value), current == expected, err
	})
	return result.Written, n.cell.Error("compare and set", err)
}
