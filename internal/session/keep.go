package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
)

// pinName names the child that keeps the server from deleting a container that holds a value.
// zk.Lock fails on a child without a number after "__". This number is beyond any that the
// server gives out, so that no library's lock waits for it.
const pinName = "docent-keep__9999999999"

// Unpin returns the delete of the pin below path.
func Unpin(path string) proto.Op {
	return proto.Op{Kind: proto.Delete, Path: proto.Join(path, pinName), Version: proto.AnyVersion}
}

// WithoutPin removes the pin from a listing, in place.
func WithoutPin(children []string) []string {
	return slices.DeleteFunc(children, func(name string) bool { return name == pinName })
}

// Unwritten reports whether a node is as it would be if it had been made only as a parent.
func Unwritten(stat *zk.Stat) bool {
	return stat.Version == 0 && stat.DataLength == 0 && stat.EphemeralOwner == 0
}

// Replacement reports whether a node is as [Session.Keep] made it in place of another.
func Replacement(stat *zk.Stat) bool { return stat.Version == 1 && stat.Mzxid == stat.Czxid }

// MayVanish reports whether a node is one that its maker or the server may remove once it
// has no children.
func (p *Pool) MayVanish(stat *zk.Stat) bool {
	if stat.EphemeralOwner != 0 { // It may share its zxid, and so its origin, with a container.
		return false
	}
	origin := p.Origin(stat.Czxid)
	if origin == OwnContainer || origin == UsersContainer {
		return true
	}
	return origin != Lasting && Unwritten(stat)
}

// Keep makes the node at path, of which stat is a recent reading, stay whatever it was made
// for. An unwritten node is written, so that its maker leaves it. Unless it is known to be
// an ordinary node, it keeps a pin, or if it has never had a child, is replaced by one.
//
// The caller must read the node again. The error is zk.ErrNoNode if stat is out of date.
// Keep can be repeated after any failure, and run by many clients at once.
func (s *Session) Keep(ctx context.Context, path string, stat *zk.Stat) error {
	if path == "/" {
		return nil
	}
	// A version does not tell a node from one made later at the same path. While the pin
	// is there nobody can delete the node, so the next step is sure to hit the one just read.
	replies := s.Do(ctx,
		Atomic(proto.Op{Kind: proto.Check, Path: path, Version: stat.Version}, pin(path)),
		&Call{Op: proto.Op{Kind: proto.GetACL, Path: path}})
	pinned, node := replies[0], replies[1]
	err := cmp.Or(ignore(pinned.Err, zk.ErrNodeExists), node.Err)
	switch {
	case errors.Is(err, zk.ErrBadVersion):
		return zk.ErrNoNode
	case errors.Is(err, zk.ErrNoAuth) && stat.Cversion == 0:
		return nil // A node that has never had a child was hardly made as a parent.
	case err != nil:
		return notKept(err)
	case node.Stat.Czxid != stat.Czxid:
		return zk.ErrNoNode
	}

	origin := s.pool.Origin(stat.Czxid)
	write := proto.Op{Kind: proto.Set, Path: path}
	switch {
	case !Unwritten(node.Stat):
	case origin == OwnParent:
		err = s.Do(ctx, Atomic(Unpin(path), write))[0].Err
	case stat.Cversion > 0:
		// The server lists the containers that have emptied, and then deletes them by path, at
		// 10,000 a minute. It would delete a replacement too, but not a node with a child.
	case node.Stat.NumChildren == 1 && !slices.ContainsFunc(node.ACL, masked):
		create := proto.Op{Kind: proto.Create, Path: path, ACL: node.ACL}
		err = s.Do(ctx, Atomic(Unpin(path), proto.Op{Kind: proto.Delete, Path: path}, create, write))[0].Err
	}
	// Whatever else the server refuses, the pin is still there, and that is enough.
	err = ignore(err, zk.ErrNotEmpty, zk.ErrBadVersion, zk.ErrNoAuth, zk.ErrInvalidACL)
	if err == nil {
		s.pool.SetOrigin(stat.Czxid, Lasting)
	}
	return err
}

// Pin gives the node at path a child, so that neither its maker nor the server removes it.
// It is for a node that must not be replaced, and can be repeated.
func (s *Session) Pin(ctx context.Context, path string, stat *zk.Stat) error {
	replies := s.Do(ctx, Atomic(pin(path)), &Call{Op: proto.Op{Kind: proto.Exists, Path: path}})
	pinned, node := replies[0], replies[1]
	err := cmp.Or(ignore(pinned.Err, zk.ErrNodeExists), ignore(node.Err, zk.ErrNoAuth))
	if err != nil {
		return notKept(err)
	}
	if node.Err == nil && node.Stat.Czxid != stat.Czxid {
		return notKept(zk.ErrNoNode)
	}
	s.pool.SetOrigin(stat.Czxid, Lasting)
	return nil
}

// pin returns the create of a pin. It holds nothing, so anyone may read it, as caches and
// other libraries' tools will try to. The right to delete it is its parent's.
func pin(path string) proto.Op {
	return proto.Op{Kind: proto.Create, Path: proto.Join(path, pinName), ACL: zk.WorldACL(zk.PermRead)}
}

// masked reports whether the server has hidden an entry's hash, as it does from a client
// without the right to administer the node. Such an entry cannot be copied.
func masked(entry zk.ACL) bool { return entry.Scheme == "digest" && strings.HasSuffix(entry.ID, ":x") }

func notKept(err error) error {
	return fmt.Errorf("the node may be a container, which the server deletes with its value once it has no children, and no child could be added: %w", err)
}

// ignore returns err, unless it is one of harmless.
func ignore(err error, harmless ...error) error {
	if slices.ContainsFunc(harmless, func(target error) bool { return errors.Is(err, target) }) {
		return nil
	}
	return err
}
