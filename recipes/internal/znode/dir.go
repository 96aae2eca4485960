package znode

import (
	"cmp"
	"context"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

// MakeParents creates the missing ancestors of the recipe's node. If nothing prevents
// that, it returns ErrAgain.
func (r *Ref) MakeParents(ctx context.Context, s *session.Session) error {
	parent := session.Directory{Path: proto.Parent(r.Path), ACL: r.acl}
	return cmp.Or(r.Scope.MakeDirectory(ctx, s, parent), ErrAgain)
}

// MakeDir is like MakeParents for a directory of the recipe's own, which is a container
// unless it is to be persistent.
func (r *Ref) MakeDir(ctx context.Context, s *session.Session, path string, persistent bool) error {
	dir := session.Directory{Path: path, ACL: r.acl, Persistent: persistent}
	return cmp.Or(r.Scope.WithContainers(path).MakeDirectory(ctx, s, dir), ErrAgain)
}

// IsReceipt reports whether a child is the receipt of a write; see [Ref.Once].
func IsReceipt(name string) bool {
	prefix, _ := proto.Protection(name)
	return prefix != "" && name[len(prefix):] == "receipt"
}
