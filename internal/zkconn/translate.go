package zkconn

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

// resolve returns a request with the server's paths, and its data as the scope stores it.
func (b *bridge) resolve(r proto.Request) (_ proto.Request, err error) {
	if r.Kind != proto.Multi {
		r.Op, err = b.resolveOp(r.Op)
		return r, err
	}
	r.Ops = slices.Clone(r.Ops)
	for i := range r.Ops {
		r.Ops[i], err = b.resolveOp(r.Ops[i])
		if err != nil {
			break
		}
	}
	return r, err
}

func (b *bridge) resolveOp(op proto.Op) (_ proto.Op, err error) {
	if op.Flags < zk.FlagPersistent || op.Flags > zk.FlagPersistentSequentialWithTTL {
		return op, fmt.Errorf("%w: no kind of node has the flags %d", zk.ErrBadArguments, op.Flags)
	}
	// A sequential node's path is complete only with its number, and may end in a slash without.
	number := ""
	if op.Sequential() {
		number = "0"
	}
	path := op.Path + number
	// The library checks no path in a Multi. A server would refuse what the scope would merely clean.
	clean, err := proto.CleanPath(path)
	if err != nil || clean != path {
		return op, fmt.Errorf("%w: the path %q is not valid", zk.ErrBadArguments, op.Path)
	}
	full, err := b.scope.Resolve(path)
	if err != nil {
		return op, err
	}
	op.Path = full[:len(full)-len(number)]
	if op.Kind == proto.Create || op.Kind == proto.Set {
		op.Data, err = b.scope.Encode(op.Data)
	}
	return op, err
}

// Replies carry no zxid. The library shows it to nobody and needs it only to resume a session,
// and it would store it in a field that it reads elsewhere without a lock.

// encodeReply returns the frame for a reply, with the user's paths.
func (b *bridge) encodeReply(req *request, r *session.Reply) []byte {
	if r.Err != nil && r.Results == nil {
		return b.encodeStatus(req, r.Err)
	}
	result := r.Result
	result.Path = b.scope.Relative(result.Path)
	result.Results = slices.Clone(result.Results)
	for i := range result.Results {
		result.Results[i].String = b.scope.Relative(result.Results[i].String)
	}
	return req.AppendReply(nil, proto.Header{Xid: req.xid}, &result)
}

// encodeStatus returns the frame of a reply with no body. A code cannot say why Docent itself
// has refused a request, so that is logged.
func (b *bridge) encodeStatus(req *request, err error) []byte {
	code, exact := proto.CodeOf(err)
	if !exact {
		code = nearestCode(err)
		b.log.Warn("ZKConn: a request failed", "path", req.Path, "error", err)
	}
	return proto.Header{Xid: req.xid, Code: code}.Append(nil)
}

// nearestCode returns the code to give the library for an error that is not a server's own.
func nearestCode(err error) proto.Code {
	switch {
	case errors.Is(err, zk.ErrBadArguments), errors.Is(err, session.ErrEphemeralLimit):
		return proto.BadArguments
	case errors.Is(err, session.ErrSessionLost):
		return proto.SessionExpired
	case errors.Is(err, session.ErrClosed):
		return proto.Closing
	case errors.Is(err, zk.ErrAuthFailed):
		return proto.AuthFailed
	case errors.Is(err, zk.ErrNoAuth):
		return proto.NoAuth
	case errors.Is(err, proto.ErrReconfig):
		return proto.ReconfigDisabled
	case errors.Is(err, errors.ErrUnsupported):
		return proto.Unimplemented
	}
	return proto.APIError
}
