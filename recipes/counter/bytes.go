package counter

import (
	"bytes"
	"context"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/internal/cell"
)

// Bytes is a value of any encoding, as Curator's DistributedAtomicValue. A missing node
// counts as empty.
type Bytes struct{ cell *cell.Cell }

// NewBytes returns the value at path. It does no I/O; a bad path fails the first call.
func NewBytes(c *framework.Client, path string, opts ...Option) *Bytes {
	return &Bytes{newCell(c, path, opts)}
}

// Get returns the value, no older than any change that was complete before the call.
func (b *Bytes) Get(ctx context.Context) ([]byte, error) {
	state, err := b.cell.Load(ctx)
	return state.Data, b.cell.Error("get", err)
}

// Set stores value.
func (b *Bytes) Set(ctx context.Context, value []byte) error {
	_, err := b.setIf(ctx, "set", value, func(cell.State) bool { return true })
	return err
}

// Initialize stores value only if the node does not exist, and reports whether it did so.
func (b *Bytes) Initialize(ctx context.Context, value []byte) (bool, error) {
	return b.setIf(ctx, "initialize", value, func(s cell.State) bool { return !s.Exists })
}

// CompareAndSet stores value only if the node holds expected, and reports whether it did so.
func (b *Bytes) CompareAndSet(ctx context.Context, expected, value []byte) (bool, error) {
	expected = bytes.Clone(expected)
	return b.setIf(ctx, "compare and set", value, func(s cell.State) bool { return bytes.Equal(s.Data, expected) })
}

func (b *Bytes) setIf(ctx context.Context, op string, value []byte, condition func(cell.State) bool) (bool, error) {
	value = bytes.Clone(value) // A cancelled write may be sent after its caller has returned.
	result, err := b.cell.Update(ctx, func(s cell.State) ([]byte, bool, error) { return value, condition(s), nil })
	return result.Written, b.cell.Error(op, err)
}
