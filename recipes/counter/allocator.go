package counter

import (
	"context"

	"github.com/docent-go/docent/recipes/internal/znode"
)

// An Allocator hands out numbers from blocks that it reserves with one add each, as
// Curator's CachedAtomicLong and CachedAtomicInteger do. As long as the counter only
// grows, no number is given out twice by any client. What is left of a block when the
// process ends is never used.
type Allocator[N int32 | int64] struct {
	counter *Number[N]
	size    N
	block   chan block[N] // a lock that a context can give up on
}

type block[N int32 | int64] struct{ last, left N }

// Allocator returns an allocator that reserves size numbers at a time. A size under 1
// fails the first call.
func (n *Number[N]) Allocator(size N) *Allocator[N] {
	a := &Allocator[N]{n, size, make(chan block[N], 1)}
	a.block <- block[N]{}
	return a
}

// Next returns a number greater than any that this allocator has returned. The first from
// a new counter is 1. It does I/O only when the block is used up.
func (a *Allocator[N]) Next(ctx context.Context) (N, error) {
	if a.size < 1 {
		return 0, a.counter.cell.Error("allocate", znode.BadArgument("the block size is %d", a.size))
	}
	var b block[N]
	select {
	case b = <-a.block:
	case <-ctx.Done():
		return 0, a.counter.cell.Error("allocate", ctx.Err())
	}
	defer func() { a.block <- b }()
	if b.left == 0 {
		last, err := a.counter.Add(ctx, a.size)
		if err != nil {
			return 0, err
		}
		b = block[N]{last, a.size}
	}
	b.left--
	return b.last - b.left, nil
}
