// Package cache mirrors a node, or a whole subtree, in memory. It is the counterpart
// of Curator's CuratorCache.
//
// A cache follows the server through any outage and into new sessions. While it is cut
// off it serves what it last saw, and afterwards it reads everything again and reports
// the difference. It may skip states of a node but never goes back to an earlier one.
// Nodes are read one by one, so the changes of a transaction do not appear at once.
//
// A cache writes nothing. It needs the right to read each node that it mirrors.
package cache

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/session"
)

// ErrClosed means that the cache was closed.
var ErrClosed = errors.New("cache closed")

// A Node is the caller's own copy of a znode.
type Node struct {
	Path string
	Data []byte
	// Stat is as it was when Data was first seen. What it says of children and of the
	// ACL's version is not kept up to date.
	Stat framework.Stat
}

// clone turns nil into the zero Node.
func (n *Node) clone() Node {
	if n == nil {
		return Node{}
	}
	return Node{n.Path, slices.Clone(n.Data), n.Stat}
}

// An Option configures a [Cache].
type Option func(*options)

type options struct {
	depth  int
	noData bool
}

// WithDepth mirrors only so many levels below the cache's path: 0 for that node alone,
// 1 for it and its children. The default is all levels.
func WithDepth(levels int) Option { return func(o *options) { o.depth = levels } }

// WithoutData keeps only each node's path and Stat. Writes are still reported.
func WithoutData() Option { return func(o *options) { o.noData = true } }

// A Cache is a copy of part of the tree that keeps itself up to date. Its methods do no
// I/O, except for [Cache.Sync].
type Cache struct {
	options
	scope *session.Scope
	path  string // as the caller gave it
	tree  *tree

	syncs  chan chan<- bool // see Sync
	loaded chan struct{}
	stop   context.CancelFunc
	done   chan struct{}
	cause  error // set before done is closed
}

// Start mirrors the node at path, which need not exist, and all below it. It returns
// once everything has been loaded, waiting through any outage. ctx bounds only that
// wait; the cache runs until it or its client is closed.
//
// Start fails if the node at path cannot be read. For those below, see [Cache.Unreadable].
func Start(ctx context.Context, c *framework.Client, path string, opts ...Option) (*Cache, error) {
	cache := &Cache{
		options: options{depth: math.MaxInt}, scope: session.ScopeOf(c), path: path,
		syncs: make(chan chan<- bool), loaded: make(chan struct{}), done: make(chan struct{}),
	}
	for _, opt := range opts {
		opt(&cache.options)
	}
	root, err := cache.scope.ResolveShared(path)
	if err != nil {
		return nil, cache.fail(err)
	}
	if cache.depth < 0 {
		return nil, cache.fail(fmt.Errorf("%w: depth %d is negative", zk.ErrBadArguments, cache.depth))
	}
	cache.tree = newTree(cache.scope, root)

	var running context.Context
	running, cache.stop = context.WithCancel(context.Background())
	go cache.run(running)
	select {
	case <-cache.loaded:
		return cache, nil
	case <-cache.done:
		err = cache.cause
	case <-ctx.Done():
		err = cache.scope.Pool().GaveUp(ctx.Err())
	}
	_ = cache.Close()
	return nil, cache.fail(err)
}

func (c *Cache) run(ctx context.Context) {
	defer close(c.done)
	c.cause = c.scope.Pool().Follow(ctx, func(s *session.Session, _ *session.Watcher) error {
		return newMirror(c, s).run(ctx)
	})
	if ctx.Err() != nil {
		c.cause = ErrClosed
	}
}

func (c *Cache) fail(err error) error { return &framework.Error{Op: "cache", Path: c.path, Err: err} }

// Close stops the cache, which keeps its last contents. The error is always nil.
func (c *Cache) Close() error {
	c.stop()
	<-c.done
	return nil
}

// Err returns nil while the cache runs, and then [ErrClosed], framework.ErrClosed or
// the error of credentials that the servers no longer accept.
func (c *Cache) Err() error {
	select {
	case <-c.done:
		return c.fail(c.cause)
	default:
		return nil
	}
}

// Sync waits, through any outage, until the cache shows all that was written before the call.
func (c *Cache) Sync(ctx context.Context) error {
	caughtUp := make(chan bool, 1) // false if the connection broke first
	for syncs := c.syncs; ; {
		select {
		case syncs <- caughtUp:
			syncs = nil
		case ok := <-caughtUp:
			if ok {
				return nil
			}
			syncs = c.syncs
		case <-c.done:
			return c.Err()
		case <-ctx.Done():
			return c.fail(c.scope.Pool().GaveUp(ctx.Err()))
		}
	}
}
