package contender

import (
	"fmt"

	"github.com/docent-go/docent/lease"
)

// RefusesItself reports whether c gives up if it joins behind a kind that it cannot share a path
// with. Docent's contenders do, and zk.Lock fails on the names.
func (c *Contender) RefusesItself() bool { return c.Docent() || c.Kind == GoLock }

// A Census is the kinds of contender in a directory.
type Census struct {
	first Contender
	// intruders has the name of one node of each kind, among those that do not refuse themselves.
	intruders [kinds]string
}

// Add counts a node. The order does not matter.
func (n *Census) Add(c *Contender) {
	if c.Kind == Unknown {
		return
	}
	if n.first.Name == "" || c.Number < n.first.Number {
		n.first = *c
	}
	if !c.RefusesItself() {
		n.intruders[c.Kind] = c.Name
	}
}

// Conflict returns an error if the directory has a contender that cannot see one of
// kind ours, and so would hold beside it. twins says whether ours has a node for kazoo.
//
// Of those that refuse themselves, only the first in line counts, and only against a newcomer.
// Any other is on its way out, and must not take a rightful waiter with it. That is safe,
// because the rule of admission makes each of Docent's kinds wait for all the others.
func (n *Census) Conflict(ours Kind, twins, newcomer bool) error {
	present := n.intruders
	// A twin that is first has lost its sibling, and says nothing of its kind.
	if newcomer && n.first.Name != "" && !n.first.Kind.kazoo() {
		present[n.first.Kind] = n.first.Name
	}
	for theirs := range kinds {
		if present[theirs] == "" {
			continue
		}
		if remedy := remedy(ours, theirs, twins); remedy != "" {
			return incompatible(present[theirs], theirs, ours, remedy)
		}
	}
	return nil
}

// Incompatible returns the error for a lock that finds a semaphore's node at its path, or the reverse.
func Incompatible(node string, theirs, ours Kind) error {
	return incompatible(node, theirs, ours, useSameRecipe)
}

func incompatible(node string, theirs, ours Kind, remedy string) error {
	return fmt.Errorf("%w: %q is a %v, which would not wait for a %v; %s", lease.ErrIncompatible, node, theirs, ours, remedy)
}

const useSameRecipe = "use the same recipe on both sides, or another path"

// remedy returns "" if theirs sees ours.
func remedy(ours, theirs Kind, twins bool) string {
	readWrite := func(k Kind) bool { return k == Writer || k == Reader }
	switch {
	case ours == theirs, ours == Permit, theirs == Unknown,
		readWrite(ours) && readWrite(theirs),
		theirs == GoLock && ours != Latch,
		theirs.kazoo() && twins:
		return ""
	case theirs.kazoo():
		return "use the WithKazoo option on every Go client of this path"
	case ours == Latch && !readWrite(theirs):
		return "use the election's WithSelectorLayout option, or another path"
	}
	return useSameRecipe
}
