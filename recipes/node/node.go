// Package node keeps a znode in existence: it is made again whenever it is deleted or
// its session is lost. It is the counterpart of Curator's PersistentNode and PersistentTtlNode.
//
// An ephemeral node counts only if the client's present session owns it. One left at the
// path by another session, such as that of a crashed predecessor, is never written to or
// deleted: the path is taken as soon as that node is gone. This makes no lock, for nobody
// is told of a loss in time. Use package mutex or election for that.
//
// A keeper needs the rights to create and delete in the node's directory, to create any
// parents that are missing, and to read and write the node. With [WithSequence] it must
// also read the directory, and with [WithTTL] create and write a child of the node.
package node

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/recipes/internal/presence"
)

var (
	// ErrTaken means that the path holds a node that is somebody else's.
	ErrTaken = errors.New("the path is taken")
	// ErrMissing means that the node is about to be made.
	ErrMissing = errors.New("the node is missing")
	// ErrClosed means that the Node was closed.
	ErrClosed = errors.New("node closed")
)

// A Node keeps one znode in existence until it is closed.
type Node struct {
	scope *session.Scope
	path  string // as the caller gave it
	claim *claim

	wake  chan struct{}
	stop  context.CancelFunc
	done  chan struct{}
	close func() error

	mu      sync.Mutex
	data    []byte // never modified
	edition uint64 // counts the caller's changes of data
	status  status
	changed chan struct{} // closed and replaced when status changes
}

// A status is what the keeper found when it last looked.
type status struct {
	err     error // why the node is not known to be in place
	refused bool  // whether that is the server's verdict, and not a passing state
	ended   bool
	tried   uint64 // the edition that was to be written

	// As of the last time that the node was in place.
	written uint64
	data    []byte
	path    string
	czxid   int64
	session *session.Session
}

// trouble is err, brought up to date with a loss that the keeper has yet to notice.
func (st *status) trouble() error {
	if st.err != nil {
		return st.err
	}
	return st.session.Err()
}

// Start makes a node at path, ephemeral by default, along with any missing parents, as
// [framework.Parents] does. It returns once the node exists, waiting through any outage and for another
// owner to go. ctx bounds only that wait. If Start fails, any node that it made is
// deleted, if need be in the background, or with a TTL left to expire.
func Start(ctx context.Context, c *framework.Client, path string, data []byte, opts ...Option) (*Node, error) {
	n := &Node{
		scope: session.ScopeOf(c), path: path, data: slices.Clone(data), edition: 1, status: status{err: ErrMissing},
		wake: make(chan struct{}, 1), done: make(chan struct{}), changed: make(chan struct{}),
	}
	var err error
	if n.claim, err = newClaim(c, path, opts); err == nil {
		err = n.claim.fits(data)
	}
	if err != nil {
		return nil, n.fail(err)
	}

	var running context.Context
	running, n.stop = context.WithCancel(context.Background())
	go n.run(running)
	if _, err := n.written(ctx, 1); err != nil {
		_ = n.shutDown(ctx, false)
		return nil, err
	}
	n.close = sync.OnceValue(func() error { return n.shutDown(context.Background(), true) })
	return n, nil
}

func (n *Node) fail(err error) error {
	if err == nil {
		return nil
	}
	return &framework.Error{Op: "node", Path: n.path, Err: err}
}

// Path returns the node's path. That of a sequential node changes each time it is made.
func (n *Node) Path() string {
	st, _ := n.current()
	return st.path
}

// Data returns the data with which the node would be made again.
func (n *Node) Data() []byte {
	data, _ := n.wanted()
	return slices.Clone(data)
}

// Set replaces the node's data, now and whenever it is made again, and waits through any
// outage until it is written. If ctx ends first, it is written later all the same. Data
// that is too large, or that the server refuses, changes nothing.
func (n *Node) Set(ctx context.Context, data []byte) error {
	if err := errors.Join(ctx.Err(), n.claim.fits(data)); err != nil {
		return n.fail(err)
	}
	n.mu.Lock()
	n.edition++
	edition := n.edition
	n.data = slices.Clone(data)
	n.mu.Unlock()
	presence.Signal(n.wake)

	refused, err := n.written(ctx, edition)
	if refused {
		st, _ := n.current()
		n.amend(edition, st.data)
		presence.Signal(n.wake)
	}
	return err
}

// Err returns nil while the node is known to be in place. Otherwise it says why not:
// [ErrMissing], [ErrTaken], an outage, or a refusal by the server. Until the Node or its
// client is closed, the keeper goes on trying. Err does no I/O, so it suits readiness probes.
func (n *Node) Err() error {
	st, _ := n.current()
	return n.fail(st.trouble())
}

// Await waits until [Node.Err] is nil.
func (n *Node) Await(ctx context.Context) error {
	_, err := n.until(ctx, func(st status) bool { return st.trouble() == nil })
	return err
}

// Creations yields the node's path once it is in place, and again each time it has been
// made anew. A slow loop skips to the latest.
//
// The sequence ends with an error: the context's, [ErrClosed] or framework.ErrClosed.
func (n *Node) Creations(ctx context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for last := int64(0); ; {
			st, err := n.until(ctx, func(st status) bool { return st.trouble() == nil && st.czxid != last })
			if err != nil {
				yield("", err)
				return
			}
			if last = st.czxid; !yield(st.path, nil) {
				return
			}
		}
	}
}

// Close stops keeping the node and deletes it, unless it has a TTL. Without a connection
// it returns at once, and the delete is finished in the background while the client is
// open. For a persistent node, which does not go with the session, that is an error
// matching lease.ErrUnavailable.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutDown(ctx context.Context, started bool) error {
	n.stop()
	<-n.done
	return n.fail(n.claim.abandon(ctx, started))
}

// written waits until the node has had this edition of the data, or a later one.
func (n *Node) written(ctx context.Context, edition uint64) (refused bool, err error) {
	st, err := n.until(ctx, func(st status) bool { return st.written >= edition || st.refused && st.tried >= edition })
	if err == nil && st.written < edition {
		return true, n.fail(st.err)
	}
	return false, err
}

func (n *Node) until(ctx context.Context, reached func(status) bool) (status, error) {
	for {
		st, changed := n.current()
		switch {
		case reached(st):
			return st, nil
		case st.ended:
			return st, n.fail(st.err)
		case ctx.Err() != nil && (st.refused || errors.Is(st.err, ErrTaken)):
			return st, n.fail(fmt.Errorf("%w: %w", ctx.Err(), st.err))
		case ctx.Err() != nil:
			return st, n.fail(n.scope.Pool().GaveUp(ctx.Err()))
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (n *Node) current() (status, <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.status, n.changed
}

func (n *Node) wanted() (data []byte, edition uint64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.data, n.edition
}

// amend replaces the data of an edition, unless the caller has set another since.
func (n *Node) amend(edition uint64, data []byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.edition == edition {
		n.data = data
	}
}
