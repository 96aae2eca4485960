package framework

import (
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"
)

// A WriteOption modifies a write. One that does not apply to the write is an error.
type WriteOption func(*writeOptions)

type writeOptions struct {
	flags   flags
	ttl     time.Duration
	acl     []ACL
	version int32
}

type flags uint16

const (
	ephemeral flags = 1 << iota
	sequential
	container
	expiring
	parents
	persistentParents
	protected
	orSetData
	ownACL
	versioned
	idempotent
	guaranteed
	recursive
)

var flagNames = [...]string{
	"Ephemeral", "Sequential", "Container", "TTL", "Parents", "PersistentParents", "Protected",
	"OrSetData", "NodeACL", "IfVersion", "Idempotent", "Guaranteed", "Recursive",
}

// has reports whether any of want is set.
func (f flags) has(want flags) bool { return f&want != 0 }

// first names the lowest flag that is set.
func (f flags) first() string { return flagNames[bits.TrailingZeros16(uint16(f))] }

func flag(f flags) WriteOption { return func(o *writeOptions) { o.flags |= f } }

// Ephemeral creates a node that is deleted when the session ends.
func Ephemeral() WriteOption { return flag(ephemeral) }

// Sequential appends the parent's next ten-digit number to a new node's name.
func Sequential() WriteOption { return flag(sequential) }

// Container creates a node that the server deletes some time after its last child,
// whatever data it has.
func Container() WriteOption { return flag(container) }

// TTL creates a node that the server deletes once it has had no children and no
// write for ttl. The server must have extendedTypesEnabled.
func TTL(ttl time.Duration) WriteOption {
	return func(o *writeOptions) { o.flags, o.ttl = o.flags|expiring, ttl }
}

// Parents creates a new node's missing ancestors, as ordinary nodes. The client removes
// each once it is empty, unless someone has written to it or set its ACL.
func Parents() WriteOption { return flag(parents) }

// PersistentParents creates a new node's missing ancestors, as ordinary nodes that stay.
func PersistentParents() WriteOption { return flag(persistentParents) }

// Protected puts a unique prefix, "_c_<uuid>-", before a new node's name, by which
// the node is found again if the reply is lost. If Create fails, the node is removed
// in the background.
func Protected() WriteOption { return flag(protected) }

// OrSetData makes Create write its data to the node if that exists. The node keeps
// its mode, owner and ACL.
func OrSetData() WriteOption { return flag(orSetData) }

// NodeACL gives a new node, and any parents created for it, this ACL in place of the client's.
func NodeACL(acl ...ACL) WriteOption {
	acl = slices.Clone(acl)
	return func(o *writeOptions) { o.flags, o.acl = o.flags|ownACL, acl }
}

// IfVersion makes a write fail with zk.ErrBadVersion unless the node has this
// version: Stat.Version, or Stat.Aversion for SetACL.
func IfVersion(version int32) WriteOption {
	return func(o *writeOptions) { o.flags, o.version = o.flags|versioned, version }
}

// Idempotent declares that only the result of a write matters, not who brought it
// about. The write is then repeated where its outcome is unknown, and these count as
// success: for Create, a node with the same data that has never been written; for Set
// with IfVersion, the next version with the same data; for Delete, a missing node.
func Idempotent() WriteOption { return flag(idempotent) }

// Guaranteed makes a Delete that fails for want of a connection, a session or time
// carry on in the background, until it is done or the client is closed. The caller
// still gets the error. It implies Idempotent.
func Guaranteed() WriteOption { return flag(guaranteed) }

// Recursive makes Delete remove the node's descendants first, not atomically. It
// implies Idempotent.
func Recursive() WriteOption { return flag(recursive) }

// conflicts lists, for a flag, those that cannot go with it.
var conflicts = [...]struct{ flag, others flags }{
	{container, ephemeral | sequential | expiring},
	{expiring, ephemeral},
	{parents, persistentParents},
	{orSetData, sequential | protected},
}

func readOptions(opts []WriteOption, allowed flags) (writeOptions, error) {
	o := writeOptions{version: -1}
	for _, opt := range opts {
		opt(&o)
	}
	bad := func(format string, args ...any) (writeOptions, error) {
		return o, fmt.Errorf("%w: %s", zk.ErrBadArguments, fmt.Sprintf(format, args...))
	}
	for _, c := range conflicts {
		if o.flags.has(c.flag) && o.flags.has(c.others) {
			return bad("%s cannot go with %s", c.flag.first(), (o.flags & c.others).first())
		}
	}
	switch f := o.flags; {
	case f.has(^allowed):
		return bad("%s does not apply here", (f &^ allowed).first())
	case f.has(expiring) && o.ttl < time.Millisecond:
		return bad("TTL %v is under a millisecond", o.ttl)
	case f.has(ownACL) && len(o.acl) == 0:
		return bad("NodeACL has no entries")
	case f.has(idempotent) && f.has(sequential) && !f.has(protected):
		return bad("a Sequential create must be Protected to be Idempotent")
	case f.has(guaranteed | recursive):
		o.flags |= idempotent
	}
	return o, nil
}

// mode returns go-zookeeper's create mode, which is an enumeration rather than bits.
func (f flags) mode() int32 {
	switch f & (ephemeral | sequential | container | expiring) {
	case ephemeral:
		return zk.FlagEphemeral
	case sequential:
		return zk.FlagSequence
	case ephemeral | sequential:
		return zk.FlagEphemeralSequential
	case container:
		return zk.FlagContainer
	case expiring:
		return zk.FlagTTL
	case expiring | sequential:
		return zk.FlagPersistentSequentialWithTTL
	default:
		return zk.FlagPersistent
	}
}
