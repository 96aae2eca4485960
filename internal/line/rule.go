package line

import (
	"fmt"

	"github.com/docent-go/docent/lease"
)

// A tally sums up the contenders ahead of some place in line.
type tally struct {
	anyone    bool
	exclusive bool
	permits   int
	limit     int // the smallest that any of them names, or 0
	// sharedLimit is set by a permit whose limit is shared. Nobody else can know that limit, which
	// may fall at any time, so a permit with a fixed limit waits until all such are gone.
	sharedLimit bool
	// fixedWaits is set by a permit that does so. Docent's permits behind it keep their order.
	fixedWaits bool
}

func (t *tally) add(c *contender) {
	t.anyone, t.exclusive = true, t.exclusive || !c.kind.shared()
	t.permits += c.permits
	if c.limit != 0 && (t.limit == 0 || c.limit < t.limit) {
		t.limit = c.limit
	}
	if c.kind == Permit && c.id != "" {
		t.fixedWaits = t.fixedWaits || t.sharedLimit && c.limit != 0
		t.sharedLimit = t.sharedLimit || c.limit == 0
	}
}

// admits is the admission rule. limit is for a permit that names none.
func (t *tally) admits(c *contender, limit int) bool {
	switch {
	case c.kind == Permit && (t.sharedLimit && c.limit != 0 || t.fixedWaits && c.id != ""):
		return false
	case c.kind == Permit:
		if c.limit != 0 {
			limit = c.limit
		}
		total := t.permits + c.permits
		return total <= limit && (t.limit == 0 || total <= t.limit)
	case c.kind.shared():
		return !t.exclusive
	}
	return !t.anyone
}

// exclusive reports whether nobody can hold beside c, which is what a token takes.
func (c *contender) exclusive() bool {
	if c.kind == Permit {
		return c.permits == c.limit
	}
	return !c.kind.shared()
}

// refusesItself reports whether c gives up if it joins behind a kind that it cannot share a path
// with. Docent's contenders do, and zk.Lock fails on the names.
func (c *contender) refusesItself() bool { return c.id != "" || c.kind == GoLock }

// A census is the kinds of contender in a directory.
type census struct {
	first contender
	// intruders has the name of one node of each kind, among those that do not refuse themselves.
	intruders [kinds]string
}

func (n *census) add(c *contender) {
	if c.kind == Unknown {
		return
	}
	if n.first.name == "" || c.number < n.first.number {
		n.first = *c
	}
	if !c.refusesItself() {
		n.intruders[c.kind] = c.name
	}
}

// conflict returns an error if the directory has a contender that cannot see one of
// kind ours, and so would hold beside it.
//
// Of those that refuse themselves, only the first in line counts, and only against a newcomer.
// Any other is on its way out, and must not take a rightful waiter with it. That is safe,
// because the rule of admission makes each of Docent's kinds wait for all the others.
func (n *census) conflict(ours Kind, twins, newcomer bool) error {
	present := n.intruders
	// A twin that is first has lost its sibling, and says nothing of its kind.
	if newcomer && n.first.name != "" && !n.first.kind.kazoo() {
		present[n.first.kind] = n.first.name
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
