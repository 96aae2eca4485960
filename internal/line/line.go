package line

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/internal/line/machine"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/lease"
)

// Options are a recipe's choices for its nodes.
type Options struct {
	// Data goes in each node. If nil, it names this host and process.
	Data []byte
	ACL  []zk.ACL
	// Kazoo gives each node a twin that kazoo can see. It implies PersistentDirectory,
	// as kazoo does not recreate a directory.
	Kazoo bool
	// PersistentDirectory makes a missing directory an ordinary node that is never removed.
	PersistentDirectory bool
	Reentrant           bool
}

// A Line is one lock directory. It does no I/O until it is used.
type Line struct {
	scope   *session.Scope
	path    string // as the user gave it
	dir     string // the server's
	invalid error  // fails every call
	options Options

	// exhausted is set from seeing the sequence counter at its end until the directory has been replaced.
	exhausted atomic.Bool
}

// Identity names this host and process.
var Identity = sync.OnceValue(func() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("host=%s pid=%d", host, os.Getpid())
})

// New returns the line at path, or in its child sub if that is not "".
func New(c *framework.Client, path, sub string, options Options) *Line {
	if options.Data = slices.Clone(options.Data); options.Data == nil {
		options.Data = []byte(Identity())
	}
	options.ACL = slices.Clone(options.ACL)
	l := &Line{scope: session.ScopeOf(c), path: path, options: options}
	if l.dir, l.invalid = l.scope.ResolveShared(path); l.invalid == nil && sub != "" {
		l.dir = proto.Join(l.dir, sub)
	}
	return l
}

// Dir returns the server's path of the directory, or the user's if that is invalid.
func (l *Line) Dir() string {
	if l.invalid != nil {
		return l.path
	}
	return l.dir
}

// Error wraps err, unless it is nil, with an operation and the line's path.
func (l *Line) Error(op string, err error) error {
	if err == nil {
		return nil
	}
	return &framework.Error{Op: op, Path: l.path, Err: err}
}

func (l *Line) key() lease.Key { return lease.Key{Store: l.scope.Pool(), Name: l.dir} }

// A Claim is what an acquisition asks for.
type Claim struct {
	// Name is the kind of lock, for errors and observers.
	Name string
	Kind contender.Kind
	// Try fails with lease.ErrBusy in place of waiting for another contender.
	Try bool

	// The rest is for a Permit.
	Permits int
	// Limit is written into the nodes' names. If it is 0, SharedLimit gives the limit
	// and a channel that is closed when it changes.
	Limit       int
	SharedLimit func() (int, <-chan struct{})
	// LimitStale, if not nil, returns a channel while SharedLimit's may be out of date, which is
	// closed when it is worth asking again. It may be called under the engine's mutex.
	LimitStale func() (<-chan struct{}, error)
	// Gate is the mutex on which Curator's waiters queue.
	Gate *Line
}

// Acquire joins the line and waits until the claim is granted, rejoining whenever
// its place is lost. If it fails, its nodes are gone or will be removed in the background.
func (l *Line) Acquire(ctx context.Context, claim Claim) (*lease.Lease, error) {
	if l.invalid != nil {
		return nil, l.Error(claim.Name, l.invalid)
	}
	if again, held, err := l.reenter(ctx, claim); held {
		return again, l.Error(claim.Name, err)
	}
	pool, start := l.scope.Pool(), time.Now()
	for {
		s, err := pool.Session()
		var granted *lease.Lease
		if err == nil {
			granted, err = l.attempt(ctx, s, claim)
		}
		if ctx.Err() == nil && machine.LostPlace(err) {
			pool.Observe(session.Observation{Kind: session.Retried, Name: claim.Name, Path: l.path, Err: err})
			continue
		}
		if ended := ctx.Err(); err != nil && ended != nil && !errors.Is(err, lease.ErrBusy) && !errors.Is(err, session.ErrEphemeralLimit) {
			err = pool.GaveUp(ended)
		}
		pool.Observe(session.Observation{Kind: session.Waited, Name: claim.Name, Path: l.path, Duration: time.Since(start), Err: err})
		return granted, l.Error(claim.Name, err)
	}
}

// reenter deals with a caller whose context already holds this line.
func (l *Line) reenter(ctx context.Context, claim Claim) (again *lease.Lease, held bool, err error) {
	if claim.Kind != contender.Permit {
		// Re-entry gives the same hold again, so that hold must keep everyone else out.
		outer, _ := lease.Held(ctx, l.key())
		exclusive := outer != nil && outer.Token() != 0
		return lease.Reenter(ctx, l.key(), l.options.Reentrant && exclusive)
	}
	// More permits are fine as long as they could ever fit beside the caller's own.
	limit := claim.Limit
	if claim.SharedLimit != nil {
		limit, _ = claim.SharedLimit()
	}
	if own := l.permitsHeld(ctx); own > 0 && own+claim.Permits > limit {
		return nil, true, fmt.Errorf("%w: it has %d of %d permits", lease.ErrAlreadyHeld, own, limit)
	}
	return nil, false, nil
}

func (l *Line) permitsHeld(ctx context.Context) (permits int) {
	for held := range lease.Holds(ctx) {
		if h, ok := held.(*hold); ok && h.acquisition.line.key() == l.key() {
			permits += h.acquisition.permits
		}
	}
	return permits
}

// attempt makes one try at the claim, within one session.
func (l *Line) attempt(ctx context.Context, s *session.Session, claim Claim) (*lease.Lease, error) {
	granted, err := l.queue(ctx, s, claim, nil)
	if !errors.Is(err, machine.ErrGated) {
		return granted, err
	}
	// Queue where Curator's waiters do, and pass through when our turn comes.
	gate, err := claim.Gate.queue(ctx, s, Claim{Kind: contender.Mutex}, nil)
	if err != nil {
		return nil, err
	}
	defer leaveGate(gate)
	claim.Gate = nil
	return l.queue(ctx, s, claim, gate)
}

// leaveGate releases a gate without waiting for the server. It may be called more than once.
func leaveGate(gate *lease.Lease) {
	gone, cancel := context.WithCancel(context.Background())
	cancel()
	_ = gate.Release(gone)
}
