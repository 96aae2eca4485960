package znode

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

// Create returns the operation that makes a node with the recipe's ACL.
func (r *Ref) Create(path string, data []byte, flags int32) proto.Op {
	return proto.Op{Kind: proto.Create, Path: path, Data: data, Flags: flags, ACL: r.Scope.ACL(path, r.acl)}
}

// Delete returns the operation that removes a node of any version.
func Delete(path string) proto.Op {
	return proto.Op{Kind: proto.Delete, Path: path, Version: proto.AnyVersion}
}

// Check returns the operation that requires a node to exist.
func Check(path string) proto.Op {
	return proto.Op{Kind: proto.Check, Path: path, Version: proto.AnyVersion}
}

// A Witness is an ephemeral node that only one write creates or deletes, and that
// therefore shows whether the write was applied.
type Witness struct {
	Path    string
	Data    []byte
	Deleted bool
}

// An Outcome is how a write went. Unless Err matches framework.ErrOutcomeUnknown, an
// error means that it was not applied.
type Outcome struct {
	Err error
	// Refused is the index of the operation that the server turned down, or -1.
	Refused int
	// Zxid is the transaction's. It is 0 if only a deleted witness told of it.
	Zxid int64
}

// Send sends ops as one transaction, for a write that does no harm if it is repeated.
func Send(ctx context.Context, s *session.Session, ops ...proto.Op) Outcome {
	return outcome(s.Do(ctx, session.Atomic(ops...))[0])
}

func outcome(r *session.Reply) Outcome {
	o := Outcome{Err: r.Err, Refused: -1, Zxid: r.Zxid}
	if r.Err != nil && r.Zxid != 0 {
		o.Refused = slices.IndexFunc(r.Outcomes(), func(step zk.MultiResponse) bool { return step.Error != nil })
	}
	return o
}

// Write sends ops as one transaction. If the reply is lost it asks the witness, for as
// long as the session and ctx last. It never sends twice: a write that did not arrive
// fails with a transient error, and the caller decides whether it is still wanted.
func Write(ctx context.Context, s *session.Session, w Witness, ops ...proto.Op) Outcome {
	return Resolve(ctx, s, w, s.Do(ctx, session.Atomic(ops...))[0])
}

// Resolve is the second half of Write, for a caller who sent the transaction itself.
func Resolve(ctx context.Context, s *session.Session, w Witness, r *session.Reply) Outcome {
	if !r.Unanswered {
		return outcome(r)
	}
	err := Insist(ctx, s, func() error {
		r = s.Ask(ctx, proto.Get, w.Path)
		return Failure(r)
	})
	switch present := r.Err == nil && bytes.Equal(r.Data, w.Data); {
	case err != nil:
		return Outcome{Err: fmt.Errorf("%w: %w", framework.ErrOutcomeUnknown, err), Refused: -1}
	case present == w.Deleted:
		return Outcome{Err: session.ErrInterrupted, Refused: -1}
	case present:
		return Outcome{Refused: -1, Zxid: r.Stat.Czxid}
	}
	return Outcome{Refused: -1}
}

// Insist repeats attempt on one session, through broken connections and ErrAgain.
func Insist(ctx context.Context, s *session.Session, attempt func() error) error {
	for {
		if err := s.Await(ctx); err != nil {
			return err
		}
		err := attempt()
		if again := session.Transient(err) || errors.Is(err, ErrAgain); !again || errors.Is(err, framework.ErrOutcomeUnknown) {
			return err
		}
	}
}

// Once is Write with a witness of its own, a receipt in dir, which is the last
// operation. The receipt's removal is sent before Once returns, so the session's later
// requests do not see it.
func (r *Ref) Once(ctx context.Context, s *session.Session, dir string, ops ...proto.Op) Outcome {
	receipt := proto.Join(dir, proto.NewProtection()+"receipt")
	done, err := s.AwaitReceipt(ctx, receipt)
	if err != nil {
		return Outcome{Err: err, Refused: -1}
	}
	o := Write(ctx, s, Witness{Path: receipt}, append(slices.Clip(ops), r.Create(receipt, nil, zk.FlagEphemeral))...)
	if o.Err == nil || errors.Is(o.Err, framework.ErrOutcomeUnknown) {
		r.discard(s, receipt, done)
	} else {
		done()
	}
	return o
}

// discard deletes a receipt without waiting, and costs no goroutine unless that fails.
// It calls done after the first attempt.
func (r *Ref) discard(s *session.Session, receipt string, done func()) {
	call := session.Atomic(Delete(receipt))
	call.Done = func(reply *session.Reply) {
		done()
		if Failure(reply) == nil {
			return
		}
		r.Scope.Pool().Go(func(ctx context.Context) {
			r.Abandon(s, receipt, Insist(ctx, s, func() error { return Send(ctx, s, Delete(receipt)).Err }))
		})
	}
	if err := s.Submit(call); err != nil {
		call.Done(&session.Reply{Err: err})
	}
}

// Abandon logs the failure to delete an ephemeral node, if the node outlives it.
func (r *Ref) Abandon(s *session.Session, node string, err error) {
	if session.IgnoreMissing(err) != nil && s.Err() == nil {
		r.Scope.Pool().Log().Error("a node stays until the session ends", "path", node, "error", err)
	}
}
