package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
)

// A Directory is a node to be created, with its missing ancestors, for the sake of a child.
//
// The server deletes an empty container whatever data it has, so only a recipe's own
// directories are containers; see [Scope.WithContainers]. All others are ordinary nodes,
// which the pool removes while they are empty and unwritten.
type Directory struct {
	Path string
	// ACL, if it has entries, replaces the client's.
	ACL []zk.ACL
	// Persistent makes all the nodes ordinary ones that are never removed.
	Persistent bool
}

// WithContainers returns the same scope for a recipe whose own directory is at path, the
// server's. That directory and those below it are created as containers.
func (sc *Scope) WithContainers(path string) *Scope {
	view := *sc
	view.containers = path
	return &view
}

// Creates returns the creates that make dir and its ancestors, topmost first. They are meant to be
// sent as one call each, right before the create that needs them, and passed to [Scope.Track].
func (sc *Scope) Creates(dir Directory) []proto.Op {
	var creates []proto.Op
	for path := dir.Path; path != "/"; path = proto.Parent(path) {
		create := proto.Op{Kind: proto.Create, Path: path, ACL: sc.ACL(path, dir.ACL)}
		if !dir.Persistent && sc.isContainer(path) {
			create.Flags = zk.FlagContainer
		}
		creates = append(creates, create)
	}
	slices.Reverse(creates)
	return creates
}

// isContainer reports whether path belongs to the recipe alone. The root of a namespace
// never does, even if the recipe's path is "/".
func (sc *Scope) isContainer(path string) bool {
	return sc.containers != "" && len(path) > len(sc.prefix) && strings.HasPrefix(path+"/", proto.Join(sc.containers, ""))
}

// Track makes the pool learn the outcome of one of dir's creates, even if its sender has
// stopped waiting by then. The call must have its Done, and not have been submitted yet.
func (sc *Scope) Track(dir Directory, create *Call) {
	done := create.Done
	create.Done = func(r *Reply) {
		switch {
		case dir.Persistent:
			if r.Err == nil {
				sc.pool.SetOrigin(r.Zxid, Lasting)
			}
		case r.Err == nil && create.Flags == zk.FlagContainer:
			sc.pool.SetOrigin(r.Zxid, OwnContainer)
			sc.pool.tidier.add(create.Op, r)
		case r.Err == nil:
			sc.pool.SetOrigin(r.Zxid, OwnParent)
			sc.pool.tidier.add(create.Op, r)
		case r.Unanswered:
			sc.pool.tidier.add(create.Op, r)
		}
		done(r)
	}
}

// MakeDirectory creates dir and its ancestors where they are missing. They may be removed
// again at any moment, so the caller must be ready to repeat it.
func (sc *Scope) MakeDirectory(ctx context.Context, s *Session, dir Directory) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ops := sc.Creates(dir)
	creates := make([]*Call, len(ops))
	replies := make(chan *Reply, len(ops))
	for i, op := range ops {
		creates[i] = &Call{Op: op, Done: func(r *Reply) { replies <- r }}
		sc.Track(dir, creates[i])
	}
	// Session.Do would discard the replies once ctx has ended, and Track needs them.
	err := s.Submit(creates...)
	if err != nil {
		return err
	}
	for _, create := range creates {
		select {
		case r := <-replies:
			err = DirectoryError(err, create.Path, r.Err)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}

// DirectoryError folds the result of the next of a directory's creates into those before
// it. The outcome explains why the directory is still missing; nil means that it was
// removed again, and another attempt is in order.
func DirectoryError(earlier error, path string, err error) error {
	switch {
	case err == nil || errors.Is(err, zk.ErrNodeExists):
		return nil // Ancestors do not matter, though we may lack the right to create them.
	case errors.Is(err, zk.ErrNoNode):
		return earlier
	}
	return fmt.Errorf("create %s: %w", path, err)
}
