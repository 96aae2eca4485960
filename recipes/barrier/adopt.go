package barrier

import (
	"context"
	"errors"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/recipes/internal/znode"
)

// adopt makes the node that Set found stay until Remove. It may be a barrier that is up, or
// a parent that its maker or the server is going to remove.
func (b *Barrier) adopt(ctx context.Context, s *session.Session) error {
	r := s.Ask(ctx, proto.Exists, b.node.Path)
	err := r.Err
	switch {
	case errors.Is(err, zk.ErrNoAuth):
		return nil // Setting a barrier needs no right to read it.
	case err != nil:
	case !b.node.Scope.Pool().MayVanish(r.Stat):
		return nil
	case b.looksSet(ctx, s, r.Stat):
		// Replacing the node would let through waiters who take any new node for a new
		// barrier. Should it be a parent after all, the write keeps it from its maker.
		err = znode.Send(ctx, s, proto.Op{Kind: proto.Set, Path: b.node.Path, Version: 0}).Err
		if errors.Is(err, zk.ErrBadVersion) || errors.Is(err, zk.ErrNoAuth) {
			return nil
		}
	default:
		err = s.Keep(ctx, b.node.Path, r.Stat)
	}
	if errors.Is(err, zk.ErrNoNode) {
		return znode.ErrAgain
	}
	return err
}

// looksSet reports whether an unwritten node can be the work of a Set that stored no data. Such a node has had
// no children, and a receipt was made beside it, which is still there or has been deleted since.
func (b *Barrier) looksSet(ctx context.Context, s *session.Session, stat *zk.Stat) bool {
	if stat.Cversion > 0 || b.node.Scope.Pool().Origin(stat.Czxid) != session.UnknownOrigin {
		return false
	}
	siblings := s.Ask(ctx, proto.Children, proto.Parent(b.node.Path))
	if siblings.Err != nil {
		return true
	}
	// Cversion counts creates and deletes, so it exceeds the number of children after any delete.
	deletedSince := siblings.Stat.Pzxid > stat.Czxid && siblings.Stat.Cversion != siblings.Stat.NumChildren
	return deletedSince || slices.ContainsFunc(siblings.Children, znode.IsReceipt)
}
