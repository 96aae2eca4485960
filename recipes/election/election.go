// Package election elects one leader among processes, on ZooKeeper. It shares a path
// with Curator's LeaderLatch, or by option with its LeaderSelector.
//
// A candidate needs the rights to create, read and delete in the election's directory,
// and to create any of its parents that are missing. An onlooker needs only to read.
package election

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/line"
	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/lease"
)

// ErrNoLeader means that an election has no candidates, or that its leader has been revoked.
var ErrNoLeader = errors.New("no leader")

// An Election makes its candidates leader one at a time, in order of arrival. A leader
// keeps office through any outage that its lease survives.
type Election struct {
	line *line.Line
	kind contender.Kind
}

// An Option configures an [Election].
type Option func(*options)

type options struct {
	line.Options
	kind contender.Kind
}

// WithSelectorLayout shares the path with Curator's LeaderSelector in place of its LeaderLatch.
func WithSelectorLayout() Option { return func(o *options) { o.kind = contender.Mutex } }

// WithKazoo shares the path with kazoo's Election too, at the cost of a second node for
// each candidate and a directory that is never removed.
func WithKazoo() Option { return func(o *options) { o.Kazoo = true } }

// WithACL gives the election's nodes, and parents created for them, this ACL in place of the client's.
func WithACL(acl ...framework.ACL) Option { return func(o *options) { o.ACL = acl } }

// WithPersistentDirectory creates the election's directory, if missing, as an ordinary node that stays.
// The default is a container, which the server removes once empty, with any data that
// another library has written there.
func WithPersistentDirectory() Option { return func(o *options) { o.PersistentDirectory = true } }

// New returns the election at path, in which this process is known as id. It does no I/O
// and does not stand; a bad path fails the first call. An onlooker may leave id empty.
func New(c *framework.Client, path, id string, opts ...Option) *Election {
	o := options{Options: line.Options{Data: append([]byte{}, id...)}, kind: contender.Latch}
	for _, opt := range opts {
		opt(&o)
	}
	return &Election{line.New(c, path, "", o.Options), o.kind}
}

// Campaign stands for election and waits, through any outage, until it leads or ctx
// ends. Releasing the lease resigns. Most workers want [Election.Run].
func (e *Election) Campaign(ctx context.Context) (*lease.Lease, error) {
	return e.line.Acquire(ctx, line.Claim{Name: "election", Kind: e.kind})
}

// Leader returns the leader's id, or fails with [ErrNoLeader]. The answer may be out of
// date by the time it arrives; only a lease says that the caller itself leads.
func (e *Election) Leader(ctx context.Context) (string, error) {
	first, err := e.line.First(ctx, "leader")
	if err != nil {
		return "", err
	}
	if first == nil {
		return "", e.line.Error("leader", ErrNoLeader)
	}
	if first.Revoked {
		return "", e.line.Error("leader", fmt.Errorf("%w: it was asked to resign, which erased its id", ErrNoLeader))
	}
	return string(first.Data), nil
}

// Participants returns the leader and then the other candidates, in order. The Data of each is its id.
func (e *Election) Participants(ctx context.Context) ([]lease.Participant, error) {
	return e.line.Participants(ctx, 0)
}

// A Term is one candidate's time in office. The zero Term stands for no leader.
type Term struct {
	// ID is empty if the leader was revoked before it could be read.
	ID string
	// Token is the leader's fencing token, which is never 0.
	Token int64
}

// Leaders yields the current term and then each new one, across outages, whether or not
// the caller is a candidate. It may miss a term that is over before it can be read.
//
// The sequence ends with an error: the context's, framework.ErrClosed, or a permanent one.
func (e *Election) Leaders(ctx context.Context) iter.Seq2[Term, error] {
	return func(yield func(Term, error) bool) {
		err := e.line.FollowFirst(ctx, "follow leader", func(first *lease.Participant) bool {
			if first == nil {
				return yield(Term{}, nil)
			}
			return yield(Term{string(first.Data), first.Token}, nil)
		})
		if err != nil {
			yield(Term{}, err)
		}
	}
}
