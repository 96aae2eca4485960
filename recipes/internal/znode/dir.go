package znode

import (
	"context"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/wire"
)

// MakeDir creates dir with flags and its ancestors as containers, where they are
// missing. If nothing prevents that, it returns ErrAgain.
func (r *Ref) MakeDir(ctx context.Context, s *wire.Session, dir string, flags int32) (err error) {
	var calls []*wire.Call
	for _, op := range r.Scope.Directories(dir, zk.FlagContainer, r.acl) {
		if op.Path == dir {
			op.Flags = flags
		}
		calls = append(calls, wire.Atomic(op))
	}
	for i, reply := range s.Do(ctx, calls...) {
		err = wire.DirectoryError(err, calls[i].Op, reply.Err)
	}
	if err == nil {
		return ErrAgain
	}
	return err
}
