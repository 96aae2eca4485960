package cell

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/recipes/internal/znode"
)

// A Change returns the data to store in place of a state's, or write false to leave it.
// It runs on another goroutine, perhaps several times, so it must be pure and quick.
type Change func(State) (data []byte, write bool, err error)

// A Result is what a Change came to.
type Result struct {
	// Data is the cell's right after the change, and Written whether the change stored it.
	Data    []byte
	Written bool
	// Stored is the state that the server was left in, which later changes may have shaped.
	Stored State
}

type request struct {
	change Change
	done   chan struct{} // closed once result and err are final
	result Result
	err    error

	abandoned bool // guarded by mu
}

// A writer carries out all of one client's changes to one cell. Those that arrive during
// a write go together in the next, so goroutines never compete for the node's version.
// It exists only while there are changes.
type writer struct {
	cell    *Cell
	pending []*request // guarded by mu

	conflicts int  // writes lost in a row to other clients
	singly    bool // one change's data is too large, and must not fail the others
}

type writerKey struct {
	scope *session.Scope
	path  string
}

var (
	mu      sync.Mutex
	writers = map[writerKey]*writer{}
)

func (c *Cell) key() writerKey { return writerKey{c.Scope, c.Path} }

// Update applies change to the cell's latest state, creating the node if need be. An
// error means that it was not applied, unless it matches framework.ErrOutcomeUnknown.
func (c *Cell) Update(ctx context.Context, change Change) (Result, error) {
	if c.Invalid != nil {
		return Result{}, c.Invalid
	}
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	req := &request{change: change, done: make(chan struct{})}
	mu.Lock()
	w, running := writers[c.key()]
	if !running {
		w = &writer{cell: c}
		writers[c.key()] = w
	}
	w.pending = append(w.pending, req)
	mu.Unlock()
	if !running {
		c.Go(w.run)
	}

	select {
	case <-req.done:
	case <-ctx.Done():
	}
	select {
	case <-req.done: // A known outcome beats a cancellation.
		return req.result, req.err
	default:
		return Result{}, w.withdraw(req, ctx.Err())
	}
}

// withdraw sees to it that req is not sent from now on, and completes its caller's error.
func (w *writer) withdraw(req *request, err error) error {
	err = w.cell.Scope.Pool().GaveUp(err)
	mu.Lock()
	defer mu.Unlock()
	if i := slices.Index(w.pending, req); i >= 0 {
		w.pending = slices.Delete(w.pending, i, i+1)
		return err
	}
	req.abandoned = true
	return fmt.Errorf("%w: %w", framework.ErrOutcomeUnknown, err)
}

func (w *writer) run(ctx context.Context) {
	for w.busy() {
		if err := w.cell.Run(ctx, func(s *session.Session) error { return w.round(ctx, s) }); err != nil {
			finish(w.take(), State{}, closed(ctx, err))
		}
	}
}

// closed names the reason why the writer's context ended, which no caller's did.
func closed(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) && !errors.Is(err, framework.ErrOutcomeUnknown) {
		return framework.ErrClosed
	}
	return err
}

// busy retires the writer if it has nothing to do.
func (w *writer) busy() bool {
	mu.Lock()
	defer mu.Unlock()
	if len(w.pending) == 0 {
		delete(writers, w.cell.key())
	}
	return len(w.pending) > 0
}

func (w *writer) take() (batch []*request) {
	mu.Lock()
	defer mu.Unlock()
	n := len(w.pending)
	if w.singly {
		n = min(n, 1)
	}
	batch, w.pending = w.pending[:n:n], w.pending[n:]
	return batch
}

func (w *writer) putBack(batch []*request) {
	mu.Lock()
	defer mu.Unlock()
	w.pending = append(slices.DeleteFunc(batch, func(req *request) bool { return req.abandoned }), w.pending...)
}

// round reads the cell, and then applies whatever is pending by the time the reply is in.
// It reads afresh each time, as a remembered version could be that of a node since replaced.
func (w *writer) round(ctx context.Context, s *session.Session) error {
	start := time.Now()
	before, err := w.cell.readAndKeep(ctx, s)
	if err != nil {
		return err
	}
	batch := w.take()
	if len(batch) == 0 {
		return nil
	}
	after, err := w.cell.apply(ctx, s, before, batch)
	switch {
	case errors.Is(err, framework.ErrOutcomeUnknown):
	case errors.Is(err, errConflict):
		w.putBack(batch)
		w.conflicts++
		znode.Pause(ctx, time.Since(start)*time.Duration(min(w.conflicts*w.conflicts, 64)))
		return nil
	case errors.Is(err, session.ErrTooLarge) && len(batch) > 1:
		w.singly = true
		fallthrough
	case errors.Is(err, znode.ErrAgain) || session.Transient(err) || errors.Is(err, session.ErrSessionLost):
		w.putBack(batch)
		return nil
	case errors.Is(err, session.ErrTooLarge):
		w.singly = false
	}
	w.conflicts = 0
	finish(batch, after, closed(ctx, err))
	return nil
}

var errConflict = errors.New("another client wrote first")

// apply runs the batch's changes one after another, and stores where they lead.
func (c *Cell) apply(ctx context.Context, s *session.Session, before State, batch []*request) (State, error) {
	state, changed := before, false
	for _, req := range batch {
		data, write, err := req.change(state)
		if write = write && err == nil; write {
			state.Data, state.Exists, state.Zxid, changed = data, true, 0, true
		}
		req.result, req.err = Result{Data: state.Data, Written: write}, err
	}
	if changed && before.unkept != nil {
		return state, before.unkept
	}
	if !changed {
		// No write will vouch for the read, which may be older than the requests.
		now, err := c.State(s, znode.Latest(ctx, s, proto.Get, c.Path))
		if err == nil && now.Zxid != before.Zxid {
			err = znode.ErrAgain
		}
		return state, err
	}

	stored, err := c.Scope.Encode(state.Data)
	if err != nil {
		return state, err
	}
	op := proto.Op{Kind: proto.Set, Path: c.Path, Data: stored, Version: before.version}
	if !before.Exists {
		op = c.Create(c.Path, stored, zk.FlagPersistent)
	}
	o := c.Once(ctx, s, c.Path, op)
	if o.Err == nil && !before.Exists {
		c.Scope.Pool().SetOrigin(o.Zxid, session.Lasting)
	}
	switch state.Zxid = o.Zxid; {
	case o.Refused != 0:
	case errors.Is(o.Err, zk.ErrNoNode) && !before.Exists:
		return state, c.MakeParents(ctx, s)
	case errors.Is(o.Err, zk.ErrBadVersion) || errors.Is(o.Err, zk.ErrNodeExists) || errors.Is(o.Err, zk.ErrNoNode):
		return state, errConflict
	}
	return state, o.Err
}

func finish(batch []*request, stored State, err error) {
	for _, req := range batch {
		if req.result.Stored = stored; err != nil {
			req.result, req.err = Result{}, err
		}
		close(req.done)
	}
}
