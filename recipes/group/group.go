// Package group tracks which processes belong to a group, each with a payload. It shares
// a path with Curator's GroupMember.
//
// A member is an ephemeral node named by its id. It leaves when its process dies or is cut
// off for a session timeout, and returns by itself when it can. A view shows what the
// server holds, so unlike Curator's it omits a local member that the others cannot see.
//
// An onlooker needs the right to read the group's directory and its children. A member
// also needs to create and delete there, to write its own node, and to create any parents
// that are missing.
package group

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/recipes/cache"
	"github.com/docent-go/docent/recipes/internal/presence"
	"github.com/docent-go/docent/recipes/node"
)

// A Group is a view of a group's members that keeps itself up to date. During an outage
// it shows those that it last saw.
type Group struct {
	path  string
	cache *cache.Cache
}

// Watch returns a view of the group at path, which need not exist, without joining it.
// It waits, through any outage, until the members are known. ctx bounds only that wait.
func Watch(ctx context.Context, c *framework.Client, path string) (*Group, error) {
	members, err := cache.Start(ctx, c, path, cache.WithDepth(1))
	if err != nil {
		return nil, err
	}
	path, _ = proto.CleanPath(path)
	return &Group{path, members}, nil
}

// Members returns each member's payload by its id. It does no I/O.
func (g *Group) Members() map[string][]byte {
	nodes := g.cache.Children(g.path)
	members := make(map[string][]byte, len(nodes))
	for _, n := range nodes {
		_, id := proto.Split(n.Path)
		members[id] = n.Data
	}
	return members
}

// Sync waits until the view shows all that happened before the call.
func (g *Group) Sync(ctx context.Context) error { return g.cache.Sync(ctx) }

// Close stops the view, which keeps its last members. The error is always nil.
func (g *Group) Close() error { return g.cache.Close() }

// A ChangeType says what a [Change] reports.
type ChangeType uint8

const (
	// Joined reports a member that the loop has not seen, or that has returned.
	Joined = ChangeType(cache.Created)
	// Updated reports a write to a member's payload.
	Updated = ChangeType(cache.Changed)
	// Left reports that a member is gone.
	Left = ChangeType(cache.Deleted)
	// Loaded follows the members that were present when the loop began. It has no ID.
	Loaded = ChangeType(cache.Loaded)
)

func (t ChangeType) String() string {
	if t < Joined || t > Loaded {
		return fmt.Sprintf("ChangeType(%d)", uint8(t))
	}
	return [...]string{Joined: "joined", Updated: "updated", Left: "left", Loaded: "loaded"}[t]
}

// A Change is one step in a group's history.
type Change struct {
	Type    ChangeType
	ID      string
	Payload []byte // for Left, the last one seen
}

// Changes yields Joined for each present member, then Loaded, and then each change. For a
// slow loop they are merged, as in [cache.Cache.Events].
//
// The sequence ends with an error: the context's, cache.ErrClosed or framework.ErrClosed.
func (g *Group) Changes(ctx context.Context) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		for e, err := range g.cache.Events(ctx) {
			change := Change{Type: ChangeType(e.Type), Payload: e.Node.Data}
			if e.Node.Path != "" {
				_, change.ID = proto.Split(e.Node.Path)
			}
			if e.Node.Path != g.path && !yield(change, err) {
				return
			}
		}
	}
}

// A Member is this process's place in a group, and a view of that group.
type Member struct {
	*Group
	id   string
	node *node.Node
}

// Join adds a member to the group at path, and returns once its own view shows it. It
// waits through any outage and, if another session has the id, until that one leaves. ctx
// bounds only the wait.
func Join(ctx context.Context, c *framework.Client, path, id string, payload []byte) (*Member, error) {
	dir, err := proto.CleanPath(path)
	if err == nil {
		id, err = presence.Name("member's id", id)
	}
	if err != nil {
		return nil, &framework.Error{Op: "join", Path: path, Err: err}
	}
	own, err := node.Start(ctx, presence.InContainer(c, dir), proto.Join(dir, id), payload)
	if err != nil {
		return nil, err
	}
	view, err := Watch(ctx, c, path)
	switch {
	case err == nil:
		return &Member{view, id, own}, nil
	case ctx.Err() != nil: // The caller has no time to wait for the server.
		session.ScopeOf(c).Pool().Go(func(context.Context) { _ = own.Close() })
		return nil, err
	}
	return nil, errors.Join(err, own.Close())
}

// ID returns the member's id.
func (m *Member) ID() string { return m.id }

// SetPayload replaces the member's payload, and waits through any outage until its own
// view shows that. If ctx ends meanwhile, the payload is written later all the same.
func (m *Member) SetPayload(ctx context.Context, payload []byte) error {
	if err := m.node.Set(ctx, payload); err != nil {
		return err
	}
	return m.Sync(ctx)
}

// Err returns nil while the member is known to be in the group, and otherwise why not,
// as [node.Node.Err] does.
func (m *Member) Err() error { return m.node.Err() }

// Close leaves the group and stops the view. Without a connection it returns at once,
// and leaves in the background.
func (m *Member) Close() error { return errors.Join(m.node.Close(), m.Group.Close()) }
