package framework

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/retry"
)

// maxRounds bounds how often one attempt clears an obstacle that keeps coming back,
// such as a parent that the transaction itself deletes.
const maxRounds = 100

// A transaction carries a write of one step or many through its retries.
type transaction struct {
	scope      *session.Scope
	name, path string
	steps      []step
	guards     []*lease.Lease

	sent     []step // what was last sent
	doubt    bool   // whether that went unanswered,
	before   int64  // and if so, a zxid from before it
	repeated bool   // an earlier attempt may have been applied
	refused  int    // the step that the server turned down, or -1
	results  []Result

	notEmpty []int // the deletes that have found children, of which the only one may be a pin
	adopted  bool  // a create has taken the node that it found for its own
	emptied  bool  // that node was an unwritten directory whose children had all gone
}

func (c *Client) transaction(name, path string, steps ...step) *transaction {
	return &transaction{scope: c.scope(), name: name, path: path, steps: steps, refused: -1}
}

func (t *transaction) run(ctx context.Context) error {
	// A node known by its owner must not be one that another goroutine of this session made.
	if i := slices.IndexFunc(t.steps, func(st step) bool { return st.knownByOwner() }); i >= 0 {
		done, err := t.scope.Pool().Turn(ctx, t.steps[i].Path)
		if err != nil {
			return err
		}
		defer done()
	}
	first, _ := t.scope.Pool().Session()
	err := t.retry(ctx, t.attempt)
	if err == nil {
		return t.keepValues(ctx)
	}
	if t.doubt || t.repeated {
		t.removeOrphans()
		if !errors.Is(err, ErrOutcomeUnknown) {
			err = fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
		}
	}
	if t.steps[0].flags.has(guaranteed) && (errors.Is(err, lease.ErrUnavailable) || ctx.Err() != nil) {
		rest := *t
		if !rest.doubt {
			rest.before = first.Seen()
		}
		t.persist(func(ctx context.Context, s *session.Session) error {
			// In a later session the path may have passed to someone else.
			if s != first {
				rest.sent, rest.doubt = rest.steps, true
			}
			return rest.attempt(ctx, s)
		})
	}
	return err
}

func (t *transaction) retry(ctx context.Context, attempt func(context.Context, *session.Session) error) error {
	return t.scope.Retry(ctx, t.name, t.path, func(s *session.Session) error { return attempt(ctx, s) })
}

// persist repeats attempt in the background, in any session, until a server has answered it.
func (t *transaction) persist(attempt func(context.Context, *session.Session) error) {
	pool := t.scope.Pool()
	pool.Go(func(ctx context.Context) {
		err := retry.Do(ctx, retry.Forever(10*time.Millisecond), func(ctx context.Context) error {
			err := t.retry(ctx, attempt)
			if errors.Is(err, lease.ErrUnavailable) {
				return err
			}
			return retry.Permanent(err)
		})
		if err != nil && ctx.Err() == nil && !errors.Is(err, ErrClosed) {
			pool.Log().Error("cannot finish a delete in the background", "path", t.path, "error", err)
		}
	})
}

// removeOrphans deletes the protected nodes that a failed write may have made and
// that nobody else would remove. A transaction's persistent nodes must stay, since
// its other effects do.
func (t *transaction) removeOrphans() {
	for _, st := range t.steps {
		if !st.flags.has(protected) || !st.flags.has(ephemeral) && t.name == "commit" {
			continue
		}
		t.persist(func(ctx context.Context, s *session.Session) error {
			r := s.Ask(ctx, proto.Children, st.dir())
			if node, found := st.findProtected(r.Children); found {
				r = s.Do(ctx, session.Atomic(proto.Op{Kind: proto.Delete, Path: node, Version: proto.AnyVersion}))[0]
			}
			return session.IgnoreMissing(r.Err)
		})
	}
}

func (t *transaction) attempt(ctx context.Context, s *session.Session) error {
	if t.doubt {
		v, err := t.investigate(ctx, s)
		if err != nil {
			return err
		}
		if v == unknown {
			return ErrOutcomeUnknown
		}
		if t.doubt, t.repeated = false, t.repeated || v == tolerated; v == applied {
			return nil
		}
	}
	for range maxRounds + len(t.steps) { // Any step may be a delete that finds a pin.
		t.sent = t.withUnpins()
		err := t.send(ctx, s)
		if t.refused >= 0 {
			err = t.afterRefusal(ctx, s, t.traceRefusal(err))
		}
		if !errors.Is(err, errAgain) {
			return err
		}
	}
	return errAgain
}

// send makes one request of t.sent, and records how it went.
func (t *transaction) send(ctx context.Context, s *session.Session) error {
	_, err := t.sendBehind(ctx, s)
	return err
}

// sendBehind is send with reads ahead of the write, in one burst. It returns their replies, unless nothing was sent.
func (t *transaction) sendBehind(ctx context.Context, s *session.Session, reads ...*session.Call) ([]*session.Reply, error) {
	t.refused = -1
	for _, l := range t.guards {
		if l.Context().Err() != nil {
			return nil, guardFailure(l)
		}
	}
	ops := make([]proto.Op, len(t.sent))
	for i := range t.sent {
		ops[i] = t.sent[i].Op
	}
	replies := s.Do(ctx, append(reads, session.Atomic(ops...))...)
	r := replies[len(reads)]
	switch {
	case r.Unanswered:
		t.doubt, t.before = true, r.Before
	case r.Err == nil:
		t.record(r.Outcomes())
		t.noteChanges(s, r.Zxid)
	case r.Zxid != 0 || r.Results != nil:
		t.refused = slices.IndexFunc(r.Outcomes(), func(o zk.MultiResponse) bool { return o.Error != nil })
	}
	return replies[:len(reads)], r.Err
}

func (t *transaction) record(outcomes []zk.MultiResponse) {
	t.results = make([]Result, 0, len(t.sent))
	for i, st := range t.sent {
		if st.implied {
			continue
		}
		path := outcomes[i].String
		if path == "" && !st.flags.has(sequential) {
			path = st.Path
		}
		var result Result
		if path != "" {
			result = Result{t.scope.Relative(path), outcomes[i].Stat}
		}
		t.results = append(t.results, result)
	}
}

func (t *transaction) afterRefusal(ctx context.Context, s *session.Session, refusal error) error {
	st := &t.steps[t.refused]
	if st.Kind == proto.Create && errors.Is(refusal, zk.ErrNoNode) &&
		(st.flags.has(parents|persistentParents) || t.scope.Relative(st.dir()) == "/") {
		return t.makeParents(ctx, s, st)
	}
	if errors.Is(refusal, zk.ErrNotEmpty) && !st.flags.has(recursive) && !slices.Contains(t.notEmpty, t.refused) {
		t.notEmpty = append(t.notEmpty, t.refused)
		return errAgain
	}
	if len(t.steps) == 1 {
		return t.overcome(ctx, s, refusal)
	}
	return refusal
}

func (t *transaction) makeParents(ctx context.Context, s *session.Session, st *step) error {
	dir := session.Directory{Path: st.dir(), Persistent: st.flags.has(persistentParents)}
	// Without either option only the namespace is missing, and it is not this node's own.
	if st.flags.has(parents | persistentParents) {
		dir.ACL = st.acl
	}
	return cmp.Or(t.scope.MakeDirectory(ctx, s, dir), errAgain)
}
