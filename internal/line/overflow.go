package line

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/internal/line/machine"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/lease"
)

// exhaustion begins the errors that are final. They do not match machine.ErrExhausted, or the caller would join again.
var exhaustion = machine.ErrExhausted.Error()

// replaceDirectory waits until a directory whose counter has run out is empty, and
// deletes it, so that the next join makes a new one that counts from 0.
func (l *Line) replaceDirectory(ctx context.Context, s *session.Session, try bool) error {
	if err := s.Trouble(); try && err != nil {
		return err
	}
	return l.scope.Pool().Follow(ctx, func(s *session.Session, w *session.Watcher) error {
		replies := s.Do(ctx,
			&session.Call{Op: proto.Op{Kind: proto.GetACL, Path: l.dir}},
			&session.Call{Op: proto.Op{Kind: proto.Children, Path: l.dir}, Watch: true, Watcher: w})
		acl, listing := replies[0], replies[1]
		err := errors.Join(acl.Err, listing.Err)
		if err == nil && counterExhausted(listing.Stat) {
			if why := l.irreplaceable(listing, acl.ACL); why != "" {
				return fmt.Errorf("%s, and it was not replaced because it has %s; delete it, or use another path", exhaustion, why)
			}
			if len(listing.Children) == 0 {
				err = s.Do(ctx, session.Atomic(proto.Op{Kind: proto.Delete, Path: l.dir, Version: listing.Stat.Version}))[0].Err
			} else if err = zk.ErrNotEmpty; try {
				return lease.ErrBusy
			}
		}
		switch {
		case errors.Is(err, zk.ErrNotEmpty):
			return nil
		case err != nil && !errors.Is(err, zk.ErrNoNode):
			return fmt.Errorf("%s; replacing it: %w", exhaustion, err)
		}
		l.exhausted.Store(false)
		return session.ErrStop
	})
}

// counterExhausted reads the counter from a Stat, whose Cversion is twice the number of
// creates less the number of children. A counter that is merely close counts too: the
// numbers of one acquisition may have reached the end without its nodes being made.
func counterExhausted(stat *zk.Stat) bool {
	// The sum may wrap, and is meant to.
	return uint32(stat.Cversion+stat.NumChildren)/2 >= math.MaxInt32-machine.MaxPermits
}

// irreplaceable says what would be lost with the directory, if anything.
func (l *Line) irreplaceable(listing *session.Reply, acl []zk.ACL) string {
	switch {
	case listing.Stat.DataLength > 0:
		return "data"
	case !storedAs(l.scope.ACL(l.dir, l.options.ACL), acl):
		return "an ACL of its own"
	case slices.ContainsFunc(listing.Children, func(name string) bool {
		c, ok := contender.Parse(name)
		return !ok || c.Kind == contender.Unknown
	}):
		return "other children"
	}
	return ""
}

// storedAs reports whether stored is what the server makes of the ACL given. It turns an entry
// of the "auth" scheme into one for each of the creator's identities.
func storedAs(given, stored []zk.ACL) bool {
	matches := func(g, s zk.ACL) bool {
		return g == s || g.Scheme == "auth" && s.Scheme != "world" && g.Perms == s.Perms
	}
	for _, g := range given {
		if !slices.ContainsFunc(stored, func(s zk.ACL) bool { return matches(g, s) }) {
			return false
		}
	}
	for _, s := range stored {
		if !slices.ContainsFunc(given, func(g zk.ACL) bool { return matches(g, s) }) {
			return false
		}
	}
	return true
}
