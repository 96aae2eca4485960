package cell

import (
	"context"
	"errors"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/recipes/internal/znode"
)

// readAndKeep reads the cell for an update. If its node may have been made as a parent, it
// first makes the node stay. It does so whether or not the update writes, since a caller
// who is told that the node exists relies on that.
func (c *Cell) readAndKeep(ctx context.Context, s *session.Session) (State, error) {
	r := s.Ask(ctx, proto.Get, c.Path)
	if r.Err != nil {
		return c.State(s, r)
	}
	var err error
	pool := c.Scope.Pool()
	switch {
	case pool.MayVanish(r.Stat):
		err = s.Keep(ctx, c.Path, r.Stat)
		r = s.Ask(ctx, proto.Get, c.Path)
	case r.Stat.NumChildren > 0 && pool.Origin(r.Stat.Czxid) == session.UnknownOrigin:
		err = c.pinIfParent(ctx, s, r.Stat)
	}
	if errors.Is(err, zk.ErrNoNode) {
		return State{}, znode.ErrAgain
	}
	if err != nil && !errors.Is(err, zk.ErrNoAuth) {
		return State{}, err
	}
	// A client without the rights may still follow the value, so only a write is refused.
	state, readErr := c.State(s, r)
	state.unkept = err
	return state, readErr
}

// pinIfParent deals with a node that has a value already, which a client that takes no
// such care may have written to a container. The sign is a child other than a receipt.
func (c *Cell) pinIfParent(ctx context.Context, s *session.Session, stat *zk.Stat) error {
	listing := s.Ask(ctx, proto.Children, c.Path)
	if listing.Err != nil {
		return listing.Err
	}
	if c.Path != "/" && len(slices.DeleteFunc(listing.Children, znode.IsReceipt)) > 0 {
		return s.Pin(ctx, c.Path, stat)
	}
	c.Scope.Pool().SetOrigin(stat.Czxid, session.Lasting) // It need not be listed again.
	return nil
}
