package framework

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

// A plain write can go to any node, and most nodes with children are ordinary ones that
// nobody wants a pin in. So unlike the recipes, it takes a node for a container only on
// evidence: the client made it as one, a lock's nodes are in it, or a Create that has data
// for an ordinary node finds an unwritten directory that has emptied.

// noteChanges tells the pool what the write with this zxid has created and deleted.
//
// The nodes of one transaction share a zxid, and so an origin. A container among them decides
// it: taking an ordinary node for a container costs a pin, but the reverse could lose a value.
func (t *transaction) noteChanges(s *session.Session, zxid int64) {
	origin := session.UnknownOrigin
	for i := range t.sent {
		st := &t.sent[i]
		switch {
		case st.Kind == proto.Delete:
			s.Vacate(st.dir())
		case st.flags.has(container):
			origin = session.UsersContainer
		case st.Kind == proto.Create && !st.flags.has(ephemeral) && origin == session.UnknownOrigin:
			origin = session.Lasting
		}
	}
	if origin != session.UnknownOrigin {
		t.scope.Pool().SetOrigin(zxid, origin)
	}
}

// emptied reports whether a node is as a container is just before the server deletes it.
func emptied(stat *Stat) bool {
	return session.Unwritten(stat) && stat.Cversion > 0 && stat.NumChildren == 0
}

// keepValues pins each container to which the write, now applied, has given data.
func (t *transaction) keepValues(ctx context.Context) error {
	for i := range t.steps {
		st := &t.steps[i]
		storesValue := st.Kind == proto.Set && len(st.Data) > 0 || t.adopted && st.createsOrdinary()
		if !storesValue {
			continue
		}
		stat := t.results[i].Stat
		if stat != nil && !t.suspect(stat) || t.deletes(st.Path) {
			continue
		}
		// With no data to lose, a mere sign is not worth a pin in what may be an ordinary directory.
		if len(st.Data) == 0 && (stat == nil || t.scope.Pool().Origin(stat.Czxid) != session.OwnContainer) {
			continue
		}
		err := t.scope.Retry(ctx, t.name, t.path, func(s *session.Session) error {
			return t.pinIfContainer(ctx, s, st.Path, stat)
		})
		if err != nil {
			return fmt.Errorf("%w: the write was applied, but may not last: %w", ErrOutcomeUnknown, err)
		}
	}
	return nil
}

// deletes reports whether a step of the write deletes path.
func (t *transaction) deletes(path string) bool {
	return slices.ContainsFunc(t.steps, func(st step) bool { return st.Kind == proto.Delete && st.Path == path })
}

// suspect reports whether a node that has just been written needs a closer look. Only its
// first write makes another client's node suspect, so later ones cost nothing more.
func (t *transaction) suspect(stat *Stat) bool {
	switch t.scope.Pool().Origin(stat.Czxid) {
	case session.OwnContainer:
		return true
	case session.Lasting, session.OwnParent:
		return false
	case session.UnknownOrigin, session.UsersContainer:
	}
	first := stat.Version == 1 || t.repeated
	return t.emptied || first && stat.NumChildren > 0
}

// pinIfContainer pins a suspect node if there is evidence against it. stat is nil if the
// write's reply was lost.
func (t *transaction) pinIfContainer(ctx context.Context, s *session.Session, path string, stat *Stat) error {
	if stat == nil {
		r := s.Ask(ctx, proto.Exists, path)
		if r.Err != nil || !t.suspect(r.Stat) {
			return unlessRefused(r.Err)
		}
		stat = r.Stat
	}
	if !t.emptied && t.scope.Pool().Origin(stat.Czxid) != session.OwnContainer {
		found, err := holdsLock(ctx, s, path)
		if !found {
			return unlessRefused(err)
		}
	}
	return s.Pin(ctx, path, stat)
}

// unlessRefused drops the errors of a read that merely leave the client without evidence.
func unlessRefused(err error) error {
	if errors.Is(err, zk.ErrNoAuth) {
		return nil
	}
	return session.IgnoreMissing(err)
}

// holdsLock reports whether path is in use as the directory of a lock, election or
// semaphore of Docent's or Curator's.
func holdsLock(ctx context.Context, s *session.Session, path string) (bool, error) {
	const permits = "leases" // a semaphore's subdirectory
	listing := s.Ask(ctx, proto.Children, path)
	if slices.Contains(listing.Children, permits) {
		listing = s.Ask(ctx, proto.Children, proto.Join(path, permits))
	}
	return slices.ContainsFunc(listing.Children, isLockNode), listing.Err
}

func isLockNode(name string) bool {
	prefix, _ := proto.Protection(name)
	markers := []string{"-lock-", "-latch-", "-lease-", "-__READ__", "-__WRIT__"}
	return prefix != "" && slices.ContainsFunc(markers, func(marker string) bool { return strings.Contains(name, marker) })
}

// adopt keeps the client from removing a node that an Idempotent create counts as its own.
func (t *transaction) adopt(path string) {
	t.adopted = true
	t.scope.Pool().Disown(path)
}

// withUnpins returns the steps to send: the caller's, and the delete of a pin ahead of each
// delete that has found children.
func (t *transaction) withUnpins() []step {
	if len(t.notEmpty) == 0 {
		return t.steps
	}
	var steps []step
	for i, st := range t.steps {
		if slices.Contains(t.notEmpty, i) {
			steps = append(steps, step{Op: session.Unpin(st.Path), flags: st.flags, implied: true})
		}
		steps = append(steps, st)
	}
	return steps
}

// traceRefusal turns the index of a refused step into that of the caller's, and returns the
// refusal as the caller would have got it. If there was no pin to delete, the children are others.
func (t *transaction) traceRefusal(refusal error) error {
	if t.sent[t.refused].implied {
		refusal = zk.ErrNotEmpty
	}
	for _, st := range t.sent[:t.refused] {
		if st.implied {
			t.refused--
		}
	}
	return refusal
}
