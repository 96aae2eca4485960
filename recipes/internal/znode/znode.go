// Package znode is what the recipes that keep data have in common: a checked path, a
// loop that outlasts outages, and writes that take effect once.
package znode

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

// A Ref is a recipe's path. Making one does no I/O.
type Ref struct {
	Scope *session.Scope
	// Path is the server's.
	Path string
	// Invalid, if not nil, fails every call.
	Invalid error

	given string
	acl   []zk.ACL
}

// New checks path. Nodes made through the Ref get acl, or if that is empty, the client's.
func New(c *framework.Client, path string, acl []zk.ACL) Ref {
	r := Ref{Scope: session.ScopeOf(c), given: path, acl: slices.Clone(acl)}
	r.Path, r.Invalid = r.Scope.ResolveShared(path)
	return r
}

// Refuse makes every call fail for a bad argument, unless it would fail already.
func (r *Ref) Refuse(format string, args ...any) {
	if r.Invalid == nil {
		r.Invalid = BadArgument(format, args...)
	}
}

// BadArgument returns an error that matches zk.ErrBadArguments.
func BadArgument(format string, args ...any) error {
	return fmt.Errorf("%w: %s", zk.ErrBadArguments, fmt.Sprintf(format, args...))
}

// IsRoot reports whether the path is the top of the client's tree, and so has no siblings.
func (r *Ref) IsRoot() bool { return r.Invalid == nil && r.Scope.Relative(r.Path) == "/" }

// Error wraps err, unless it is nil, with an operation and the path as the user gave it.
func (r *Ref) Error(op string, err error) error {
	if err == nil {
		return nil
	}
	return &framework.Error{Op: op, Path: r.given, Err: err}
}

var (
	// ErrAgain asks Run or Follow to start the attempt over at once.
	ErrAgain = errors.New("the tree changed under the attempt")
	// ErrWait asks Follow for another attempt when a watch has fired.
	ErrWait = errors.New("waiting for a change")
)

// Follow calls attempt on a connected session until it succeeds or fails for good. A
// broken connection or a lost session leads to another attempt, unless the error says
// that a write's outcome is unknown.
func (r *Ref) Follow(ctx context.Context, attempt func(*session.Session, *session.Watcher) error) error {
	if r.Invalid != nil {
		return r.Invalid
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	var unknown error
	err := r.Scope.Pool().Follow(ctx, func(s *session.Session, w *session.Watcher) error {
		err := attempt(s, w)
		for errors.Is(err, ErrAgain) {
			err = attempt(s, w)
		}
		switch {
		case err == nil || errors.Is(err, framework.ErrOutcomeUnknown):
			unknown = err
			return session.ErrStop
		case errors.Is(err, ErrWait):
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	return unknown
}

// Run is Follow for an attempt that sets no watch.
func (r *Ref) Run(ctx context.Context, attempt func(*session.Session) error) error {
	return r.Follow(ctx, func(s *session.Session, _ *session.Watcher) error { return attempt(s) })
}

// Go runs fn in the background, with a context that ends when the client is closed. If
// it has been already, fn still runs, so that it can fail whoever waits for it.
func (r *Ref) Go(fn func(context.Context)) {
	var once sync.Once
	run := func(ctx context.Context) { once.Do(func() { fn(ctx) }) }
	pool := r.Scope.Pool()
	pool.Go(run)
	if _, err := pool.Session(); err != nil {
		run(context.Background()) // Every request fails at once.
	}
}

// Pause sleeps for a random time up to limit, so that writers who collided fall out of step.
func Pause(ctx context.Context, limit time.Duration) {
	const longest = 250 * time.Millisecond
	select {
	case <-time.After(rand.N(min(limit, longest) + 1)):
	case <-ctx.Done():
	}
}

// Read returns the call for a request that needs only a path. With a watcher, it leaves a watch.
func Read(kind proto.Kind, path string, w *session.Watcher) *session.Call {
	return &session.Call{Op: proto.Op{Kind: kind, Path: path}, Watch: w != nil, Watcher: w}
}

// Latest is a read that sees every write completed before it, also on a lagging server.
func Latest(ctx context.Context, s *session.Session, kind proto.Kind, path string) *session.Reply {
	return s.Do(ctx, Read(proto.Sync, path, nil), Read(kind, path, nil))[1]
}

// Failure returns the first error among replies, other than that a node is missing.
func Failure(replies ...*session.Reply) error {
	for _, r := range replies {
		if err := session.IgnoreMissing(r.Err); err != nil {
			return err
		}
	}
	return nil
}
