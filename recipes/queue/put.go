package queue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/recipes/internal/znode"
)

func (q *Consumer) put(ctx context.Context, stem string, items [][]byte) (err error) {
	defer func() { err = q.dir.Error("put", err) }()
	if q.dir.Invalid != nil || len(items) == 0 {
		return q.dir.Invalid
	}
	ops := make([]proto.Op, len(items), len(items)+1)
	for i, item := range items {
		if ops[i], err = q.add(stem, item); err != nil {
			return err
		}
	}
	if q.limited {
		return q.putWithinLimit(ctx, ops)
	}
	return q.dir.Run(ctx, func(s *session.Session) error { return q.commitPut(ctx, s, ops) })
}

// add returns the operation that creates an item.
func (q *Consumer) add(stem string, payloads ...[]byte) (proto.Op, error) {
	data, err := q.dir.Scope.Encode(q.kind.encode(payloads...))
	return q.dir.Create(q.itemPath(stem), data, zk.FlagSequence), err
}

// commitPut keeps its receipt in the lock directory, which Curator never lists. In the
// queue's own it would count as an item, and stall a delay queue's consumers.
func (q *Consumer) commitPut(ctx context.Context, s *session.Session, ops []proto.Op) error {
	o := q.dir.Once(ctx, s, q.locks, ops...)
	switch missing := errors.Is(o.Err, zk.ErrNoNode); {
	case missing && o.Refused == len(ops):
		return q.dir.MakeDir(ctx, s, q.locks, q.persistent)
	case missing:
		return q.dir.MakeDir(ctx, s, q.dir.Path, q.persistent)
	case errors.Is(o.Err, zk.ErrNodeExists):
		return fmt.Errorf("the queue's sequence numbers have run out; drain it and delete its node: %w", o.Err)
	}
	return o.Err
}

// putWithinLimit rewrites the queue's own node along with each put, so that of two
// producers who saw the same room only one gets it.
func (q *Consumer) putWithinLimit(ctx context.Context, ops []proto.Op) error {
	if len(ops) > q.limit {
		return znode.BadArgument("%d items can never fit within the limit of %d", len(ops), q.limit)
	}
	done, err := q.dir.Scope.Pool().Turn(ctx, q.dir.Path)
	if err != nil {
		return err
	}
	defer done()
	return q.dir.Follow(ctx, func(s *session.Session, w *session.Watcher) error {
		start, r := time.Now(), s.Ask(ctx, proto.Get, q.dir.Path)
		if errors.Is(r.Err, zk.ErrNoNode) {
			return q.dir.MakeDir(ctx, s, q.dir.Path, q.persistent)
		} else if r.Err != nil {
			return r.Err
		}
		if int(r.Stat.NumChildren)+len(ops) > q.limit {
			listing := s.ReadWatched(ctx, proto.Children, q.dir.Path, w)
			if err := znode.Failure(listing); err != nil {
				return err
			}
			if n := len(q.kind.items(listing.Children)); n+len(ops) > q.limit {
				znode.Pause(ctx, time.Duration(n)*listingCost) // Or a full queue is listed for each item that leaves.
				return znode.ErrWait
			}
		}
		err := q.commitPut(ctx, s, append(ops, proto.Op{Kind: proto.Set, Path: q.dir.Path, Data: r.Data, Version: r.Stat.Version}))
		if errors.Is(err, zk.ErrBadVersion) {
			znode.Pause(ctx, time.Since(start))
			return znode.ErrAgain
		}
		return err
	})
}
