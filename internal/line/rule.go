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
}

func (t *tally) add(c *contender) {
	t.anyone, t.exclusive = true, t.exclusive || !c.kind.shared()
	t.permits += c.permits
	if c.limit != 0 && (t.limit == 0 || c.limit < t.limit) {
		t.limit = c.limit
	}
}

// admits is the admission rule. limit is for a permit that names none.
func (t *tally) admits(c *contender, limit int) bool {
	switch {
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

// A census has the name of one node of each kind in a directory.
type census [kinds]string

func (n *census) add(c *contender) {
	if c.id == "" || !c.kind.kazoo() { // A twin is of its sibling's kind.
		n[c.kind] = c.name
	}
}

// conflict returns an error if the directory has a contender that cannot see one of
// kind ours, and so would hold beside it.
func (n *census) conflict(ours Kind, twins bool) error {
	for theirs := range kinds {
		if n[theirs] == "" {
			continue
		}
		if remedy := remedy(ours, theirs, twins); remedy != "" {
			return fmt.Errorf("%w: %q is a %v, which would not wait for a %v; %s",
				lease.ErrIncompatible, n[theirs], theirs, ours, remedy)
		}
	}
	return nil
}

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
	return "use the same recipe on both sides, or another path"
}
