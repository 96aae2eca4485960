package shared

import (
	"context"
	"errors"
	"iter"
	"sync"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/recipes/internal/cell"
	"github.com/docent-go/docent/recipes/internal/znode"
)

// A Snapshot is a value as one write left it.
type Snapshot[T any] struct {
	Value T
	// Zxid identifies the write. Unlike a node's version, it does not start over when the
	// node is deleted and created again.
	Zxid int64
}

// A codec's results share no memory with its arguments.
type codec[T any] struct {
	encode func(T) []byte
	decode func([]byte) (T, error)
}

// A Variable is what [Value] and [Count] have in common.
type Variable[T any] struct {
	codec[T]
	cell *cell.Cell
	life context.Context // its cause is why the node is no longer followed
	end  context.CancelCauseFunc
	done chan struct{}

	mu      sync.Mutex
	state   cell.State
	changed chan struct{} // closed and replaced when state is

	// watcher has a watch in session that was set by the read which state reflects. It is nil during a read.
	session *session.Session
	watcher *session.Watcher
	reread  chan struct{} // closed and replaced after each read, and when following ends
}

func start[T any](ctx context.Context, c *framework.Client, path string, seed T, codec codec[T], opts []Option) (*Variable[T], error) {
	var o options
	for _, opt := range opts {
		opt(&o)
	}
	v := &Variable[T]{
		codec: codec, cell: &cell.Cell{Ref: znode.New(c, path, o.acl)},
		done: make(chan struct{}), changed: make(chan struct{}), reread: make(chan struct{}),
	}
	data := v.encode(seed)
	sow := func(s cell.State) ([]byte, bool, error) { return data, !s.Exists, nil }
	result, err := v.cell.Update(ctx, sow)
	for errors.Is(err, framework.ErrOutcomeUnknown) { // Seeding twice does no harm.
		result, err = v.cell.Update(ctx, sow)
	}
	if err == nil {
		err = v.publish(result.Stored)
	}
	if err != nil {
		return nil, v.cell.Error("start", err)
	}
	v.life, v.end = context.WithCancelCause(context.Background())
	v.cell.Go(func(context.Context) { // Following ends by itself when the client is closed.
		defer close(v.done)
		v.end(v.cell.Follow(v.life, v.read))
		v.endRead(nil, nil)
	})
	return v, nil
}

func (v *Variable[T]) read(s *session.Session, w *session.Watcher) error {
	v.beginRead()
	state, err := v.cell.State(s, s.ReadWatched(v.life, proto.Get, v.cell.Path, w))
	if err == nil {
		err = v.publish(state)
	}
	if errors.Is(err, ErrCorrupt) {
		v.cell.Scope.Pool().Log().Error("keeping the last good shared value", "path", v.cell.Path, "error", err)
	} else if err != nil {
		return err
	}
	v.endRead(s, w)
	return znode.ErrWait
}

// beginRead forgets the watcher, whose next watch is set before its reply has been published.
func (v *Variable[T]) beginRead() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.watcher = nil
}

func (v *Variable[T]) endRead(s *session.Session, w *session.Watcher) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.session, v.watcher = s, w
	close(v.reread)
	v.reread = make(chan struct{})
}

// publish adopts state if it is later than the copy. The watch and local writes race to
// report, so zxids decide. But a new session never reads older state than the one before
// it did, so a lower zxid from there means that the ensemble was restored or replaced.
func (v *Variable[T]) publish(state cell.State) error {
	if !state.Exists {
		return nil
	}
	if _, err := v.decode(state.Data); err != nil {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if successor := state.Session != v.state.Session && state.Session.Err() == nil; !successor && state.Zxid <= v.state.Zxid {
		return nil
	}
	if state.Zxid != v.state.Zxid {
		close(v.changed)
		v.changed = make(chan struct{})
	}
	v.state = state
	return nil
}

func (v *Variable[T]) current() (Snapshot[T], <-chan struct{}) {
	v.mu.Lock()
	state, changed := v.state, v.changed
	v.mu.Unlock()
	value, _ := v.decode(state.Data) // publish has checked it.
	return Snapshot[T]{value, state.Zxid}, changed
}

// Get returns the copy, without I/O. It reflects this variable's own completed writes.
func (v *Variable[T]) Get() T { return v.Snapshot().Value }

// Snapshot is Get for a caller who means to call [Variable.CompareAndSet].
func (v *Variable[T]) Snapshot() Snapshot[T] {
	now, _ := v.current()
	return now
}

// Watch yields the copy as it is now and after each change. A slow loop skips to the latest.
//
// The sequence ends with an error: the context's, [ErrClosed], framework.ErrClosed, or a
// permanent one such as zk.ErrNoAuth, after which the copy is no longer kept up.
func (v *Variable[T]) Watch(ctx context.Context) iter.Seq2[Snapshot[T], error] {
	return func(yield func(Snapshot[T], error) bool) {
		for {
			err := ctx.Err()
			if err == nil {
				err = context.Cause(v.life)
			}
			if err != nil {
				yield(Snapshot[T]{}, v.cell.Error("watch", err))
				return
			}
			now, changed := v.current()
			if !yield(now, nil) {
				return
			}
			select {
			case <-changed:
			case <-ctx.Done():
			case <-v.life.Done():
			}
		}
	}
}

// Set stores value, and creates the node again if it was deleted.
func (v *Variable[T]) Set(ctx context.Context, value T) error {
	_, err := v.setIf(ctx, "set", value, func(cell.State) (bool, error) { return true, nil })
	return err
}

// CompareAndSet stores value only if there has been no write since previous, and reports
// whether it did so. If not, the copy has caught up, ready for another try.
func (v *Variable[T]) CompareAndSet(ctx context.Context, previous Snapshot[T], value T) (bool, error) {
	return v.setIf(ctx, "compare and set", value, func(s cell.State) (bool, error) {
		if !s.Exists { // The copy stands in for a deleted node.
			return previous.Zxid == v.Snapshot().Zxid, nil
		}
		_, err := v.decode(s.Data)
		return s.Zxid != 0 && s.Zxid == previous.Zxid, err
	})
}

func (v *Variable[T]) setIf(ctx context.Context, op string, value T, condition func(cell.State) (bool, error)) (bool, error) {
	if err := context.Cause(v.life); err != nil {
		return false, v.cell.Error(op, err)
	}
	data := v.encode(value)
	result, err := v.cell.Update(ctx, func(s cell.State) ([]byte, bool, error) {
		write, err := condition(s)
		return data, write, err
	})
	if err == nil {
		_ = v.publish(result.Stored) // A write combined with this one may have been of another encoding.
	}
	return result.Written, v.cell.Error(op, err)
}

// Close stops following the node, which stays. Get goes on returning the last value. The
// error is always nil.
func (v *Variable[T]) Close() error {
	v.end(ErrClosed)
	<-v.done
	return nil
}
