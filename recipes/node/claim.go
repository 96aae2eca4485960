package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

var (
	errOtherSession = fmt.Errorf("%w by an ephemeral node of another session", ErrTaken)
	errOtherKeeper  = fmt.Errorf("%w by another Node of this client", ErrTaken)
	errPersistent   = fmt.Errorf("%w by a node that is not ephemeral", ErrTaken)
)

// digits is the length of a sequence number.
const digits = 10

// A claim knows which znode is a Node's own. One goroutine at a time uses it: the
// keeper, and then whoever cleans up.
type claim struct {
	options
	client *framework.Client
	scope  *session.Scope
	base   string // the server's path, less any sequence number

	// A session does not tell its own Nodes apart, so they take turns on a base: for
	// life, or if sequential, from a create until its node has been read.
	endTurn func()

	full   string // the server's path; empty while a sequential node has none
	czxid  int64  // 0 from a create until its node has been read
	kept   int64  // the czxid of a node that was found empty, and has been made to stay
	made   bool   // a create of ours may have been applied
	lost   bool   // a sequential create went unanswered,
	before int64  // and this zxid is from before it
}

func newClaim(client *framework.Client, path string, opts []Option) (c *claim, err error) {
	c = &claim{client: client, scope: session.ScopeOf(client)}
	if c.options, err = configure(opts); err != nil {
		return nil, err
	}
	if c.base, err = c.scope.ResolveShared(path); err != nil {
		return nil, err
	}
	if c.sequential && strings.HasSuffix(path, "/") {
		c.base = proto.Join(c.base, "") // The number alone is the name.
	} else if c.scope.Relative(c.base) == "/" {
		return nil, fmt.Errorf("%w: the root cannot be kept", zk.ErrInvalidPath)
	}
	if c.protected {
		dir, name := proto.Split(c.base)
		c.base = proto.Join(dir, proto.NewProtection()+name)
	}
	if !c.sequential {
		c.full = c.base
	}
	return c, nil
}

// fits refuses data with which the node could not be made.
func (c *claim) fits(data []byte) error {
	stored, err := c.scope.Encode(data)
	if err != nil {
		return err
	}
	s, _ := c.scope.Pool().Session()
	return s.CheckSize(session.Atomic(proto.Op{
		Kind: proto.Create, Path: c.base, Data: stored, ACL: c.scope.ACL(c.base, c.acl), TTL: c.ttl,
	}))
}

// reserve takes the turn of a node with a fixed name, and calls waiting if another has it.
func (c *claim) reserve(ctx context.Context, waiting func(error)) error {
	if c.sequential {
		return nil
	}
	now, cancel := context.WithCancel(ctx)
	cancel()
	if c.takeTurn(now) == nil {
		return nil
	}
	waiting(errOtherKeeper)
	return c.takeTurn(ctx)
}

func (c *claim) takeTurn(ctx context.Context) (err error) {
	if c.endTurn == nil {
		// The framework's creates take turns on the path itself.
		c.endTurn, err = c.scope.Pool().Turn(ctx, "node "+c.base)
	}
	return err
}

func (c *claim) yieldTurn() {
	if c.endTurn != nil {
		c.endTurn()
		c.endTurn = nil
	}
}

// settle ends the turn of a sequential node, unless its create is still unaccounted for.
func (c *claim) settle() {
	if c.sequential && !c.lost && (c.full == "" || c.czxid != 0) {
		c.yieldTurn()
	}
}

// look reads the node, with a watch for w unless that is nil. It fails with zk.ErrNoNode
// if there is one to create, and with ErrTaken if another's is in the way.
func (c *claim) look(ctx context.Context, s *session.Session, w *session.Watcher) *session.Reply {
	if c.lost {
		if err := c.search(ctx, s); err != nil {
			return &session.Reply{Err: err}
		}
	}
	if c.full == "" {
		return &session.Reply{Err: zk.ErrNoNode}
	}
	r := s.Do(ctx, &session.Call{Op: proto.Op{Kind: proto.Get, Path: c.full}, Watch: w != nil, Watcher: w})[0]
	if r.Err != nil {
		return r
	}
	owned := r.Stat.EphemeralOwner == c.owner(s)
	switch {
	case c.sequential && (!owned || c.czxid != 0 && c.czxid != r.Stat.Czxid):
		// The numbers start again in a new directory, so the name may have passed on.
		return &session.Reply{Err: zk.ErrNoNode}
	case owned:
		c.czxid = r.Stat.Czxid
		return r
	case r.Stat.EphemeralOwner == 0:
		return &session.Reply{Err: errPersistent}
	}
	return &session.Reply{Err: errOtherSession}
}

// owner returns the EphemeralOwner of a node that can be ours.
func (c *claim) owner(s *session.Session) int64 {
	if c.ephemeral() {
		return s.ID()
	}
	return 0
}

// search finds the node of an unanswered sequential create, if that was applied.
func (c *claim) search(ctx context.Context, s *session.Session) error {
	dir, prefix := proto.Split(c.base)
	listing := s.Ask(ctx, proto.Children, dir)
	if err := session.IgnoreMissing(listing.Err); err != nil {
		return err
	}
	var calls []*session.Call
	for _, name := range listing.Children {
		if len(name) == len(prefix)+digits && strings.HasPrefix(name, prefix) {
			calls = append(calls, &session.Call{Op: proto.Op{Kind: proto.Exists, Path: proto.Join(dir, name)}})
		}
	}
	for i, r := range s.Do(ctx, calls...) {
		if r.Err == nil && r.Stat.Czxid > c.before && r.Stat.EphemeralOwner == c.owner(s) {
			c.full = calls[i].Path
		} else if session.IgnoreMissing(r.Err) != nil && !errors.Is(r.Err, zk.ErrNoAuth) {
			return r.Err
		}
	}
	c.lost = false
	return nil
}

// create tries to make the node. Only the next look tells whether it is there.
func (c *claim) create(ctx context.Context, data []byte) error {
	opts := c.mode()
	if !c.noParents {
		opts = append(opts, framework.Parents())
	}
	if c.czxid = 0; c.sequential {
		opts, c.full = append(opts, framework.Sequential()), ""
		if err := c.takeTurn(ctx); err != nil {
			return err
		}
		s, _ := c.scope.Pool().Session()
		c.before = s.Seen()
	}
	path, err := c.client.Create(ctx, c.scope.Relative(c.base), data, opts...)
	switch {
	case err == nil:
		c.made = true
		c.full, err = c.scope.Resolve(path)
		return err
	case errors.Is(err, framework.ErrOutcomeUnknown):
		c.made, c.lost = true, c.sequential
		return nil
	case errors.Is(err, zk.ErrNodeExists) && !c.sequential:
		return nil
	}
	return fmt.Errorf("create: %w", errors.Unwrap(err))
}

// mustKeep reports whether a persistent Node has found what may be somebody's parent.
func (c *claim) mustKeep(stat *zk.Stat) bool {
	return c.persistent && !c.sequential && stat.Czxid != c.kept && c.scope.Pool().MayVanish(stat)
}

// keep sees to it that neither its maker nor the server removes the node that was found.
func (c *claim) keep(ctx context.Context, s *session.Session, stat *zk.Stat) error {
	err := s.Keep(ctx, c.full, stat)
	if err == nil {
		c.kept = stat.Czxid
	}
	return err
}

// refresh writes the touch child, which keeps a node with a TTL from expiring.
func (c *claim) refresh(ctx context.Context, s *session.Session) error {
	touch := proto.Op{Kind: proto.Set, Path: proto.Join(c.full, c.touch), Version: proto.AnyVersion}
	err := s.Do(ctx, session.Atomic(touch))[0].Err
	if errors.Is(err, zk.ErrNoNode) {
		_, err = c.client.Create(ctx, c.scope.Relative(touch.Path), nil, append(c.mode(), framework.OrSetData(), framework.Idempotent())...)
		err = errors.Unwrap(err)
	}
	if err != nil {
		return fmt.Errorf("touch: %w", err)
	}
	return nil
}

// abandon deletes the node, in the background if it must. The turn lasts until then, so
// that the delete cannot hit the node of a successor in this client. Before Start has
// succeeded, a node that was merely found is not ours to delete.
func (c *claim) abandon(ctx context.Context, started bool) error {
	if c.expiring || !started && !c.made {
		c.yieldTurn()
		return nil
	}
	pool := c.scope.Pool()
	s, err := pool.Session()
	if err == nil {
		err = c.remove(ctx, s)
	}
	switch {
	case session.Transient(err) || errors.Is(err, session.ErrSessionLost) || err != nil && ctx.Err() != nil:
		pool.Go(func(ctx context.Context) {
			defer c.yieldTurn()
			err := pool.Follow(ctx, func(s *session.Session, _ *session.Watcher) error { return cmp.Or(c.remove(ctx, s), session.ErrStop) })
			if err != nil && ctx.Err() == nil && !errors.Is(err, session.ErrClosed) {
				pool.Log().Error("cannot delete a node in the background", "path", c.scope.Relative(c.base), "error", err)
			}
		})
	case errors.Is(err, session.ErrClosed):
		c.yieldTurn()
	default:
		c.yieldTurn()
		return err
	}
	if c.ephemeral() {
		return nil
	}
	return err
}

// remove deletes the node, unless another has taken its place.
func (c *claim) remove(ctx context.Context, s *session.Session) error {
	for known := c.czxid; ; {
		r := c.look(ctx, s, nil)
		if errors.Is(r.Err, ErrTaken) || r.Err == nil && known != 0 && known != c.czxid {
			return nil
		}
		if r.Err == nil {
			remove := proto.Op{Kind: proto.Delete, Path: c.full, Version: r.Stat.Version}
			r = s.Do(ctx, session.Atomic(remove))[0]
			if errors.Is(r.Err, zk.ErrNotEmpty) {
				pinned := s.Do(ctx, session.Atomic(session.Unpin(c.full), remove))[0]
				if !errors.Is(pinned.Err, zk.ErrNoNode) {
					r = pinned
				}
			}
		}
		if !errors.Is(r.Err, zk.ErrBadVersion) {
			return session.IgnoreMissing(r.Err)
		}
	}
}
