package line

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/wire"
)

// listAhead is how many local waiters with a known place are enough to put off
// listing for the newer ones, which then share a single listing.
const listAhead = 8

// sight is how far beyond its first waiter a view keeps the line, if that takes in enough of them.
const sight = 256

// A view is what one session knows of one directory.
type view struct {
	engine  *engine
	dir     string
	tickets map[string]*ticket // by id
	counts  counts
	backlog backlog
	// soleHolder is a local ticket that holds exclusively, which answers a try without I/O.
	soleHolder *ticket

	// entries is the last listing as far as its horizon, less those known to have gone.
	entries  []entry
	listings int // in flight
	creates  int // sent since the last listing

	outdated   bool // a new listing may admit someone
	unsure     bool // a writer has gone, and may have left a reader in its place
	dirWatched bool
	expecting  bool // the first local waiter is next in line
	stalled    bool // the view is on the engine's list of that name

	semaphore      bool // it has had a permit
	pathUnreadable bool // we may not list that semaphore's path
}

// An entry is a contender in a view.
type entry struct {
	contender
	local *ticket
	notes
}

// notes are what has been learnt of another client's node. They outlast a listing.
type notes struct {
	watched bool
	written bool // its data has changed, so it will not announce its admission
	vetting bool // we have asked whether this Unknown is ephemeral
	vetted  bool
	ignored bool // it is not
}

func (e *entry) gone() bool { return e.ignored || e.local != nil && !e.local.blocks() }

func (v *view) find(name string) int {
	return slices.IndexFunc(v.entries, func(e entry) bool { return e.name == name })
}

func (v *view) list(watch bool) {
	if v.semaphore && (v.creates > 0 || v.counts.unlisted > 0) && v.mayHaveLocks() {
		v.lookForLocks()
	}
	v.listings, v.creates = v.listings+1, 0
	v.engine.send(&wire.Call{Op: wire.Op{Kind: wire.Children, Path: v.dir}, Watch: watch}, func(r *wire.Reply) {
		v.listings--
		switch {
		case v.engine.broken(r):
		case r.Err == nil || errors.Is(r.Err, zk.ErrNoNode):
			v.dirWatched = v.dirWatched || watch && r.Err == nil
			v.read(r.Children)
		default:
			v.unreadable(r.Err)
		}
	})
}

// unreadable fails those who need a listing that the server refuses.
func (v *view) unreadable(err error) {
	for _, t := range v.tickets {
		if t.state == waiting || t.doubt {
			t.fail(err)
		}
		if t.doubt && !t.paused { // It may have nodes, which only a listing can find.
			t.pause(refusalPause)
		}
		t.drive()
	}
	v.advance()
}

// scratches are for sorting listings in.
var scratches = sync.Pool{New: func() any { return new([]contender) }}

// read replaces the view by a listing. Replies come in wire order, so the listing
// shows every create and delete of ours that has been answered.
func (v *view) read(children []string) {
	var (
		present    census
		scratch, _ = scratches.Get().(*[]contender)
		nodes      = (*scratch)[:0]
		horizon    = v.horizon()
		lastRemote = int64(math.MinInt64)
		struck     bool
		hasPermits bool
	)
	for _, name := range children {
		c, ok := parseName(name)
		if !ok {
			hasPermits = hasPermits || name == PermitsDir
			continue
		}
		t := v.tickets[c.id]
		if t == nil {
			lastRemote = max(lastRemote, c.number)
		} else if t.found = append(t.found, name); !t.blocks() {
			struck = true
			continue
		}
		if present.add(&c); c.number <= horizon {
			nodes = append(nodes, c)
		}
	}
	v.rebuild(inOrder(nodes))
	*scratch = nodes
	scratches.Put(scratch)
	v.outdated, v.unsure = false, false

	var newcomers []*ticket
	for _, t := range v.tickets {
		if t.reconcile(); t.state == waiting && t.nodes != nil {
			t.checkCompatibility(&present, hasPermits)
			// Whoever lists later sees it admitted if we do now, unless we owe that to a
			// strike, or to a shared limit, which may fall.
			if t.claim.Limit != 0 && !t.listed && !t.wantWatch && !struck && t.first > lastRemote {
				t.unseen, newcomers = true, append(newcomers, t)
			}
			t.listed = t.first <= horizon
		}
		t.drive()
	}
	v.advance()
	for _, t := range newcomers {
		t.unseen = false
	}
}

// horizon returns the last number that a listing's entries need: that of the last local
// waiter, or in a long line, of the first few. The others will be in a later listing.
func (v *view) horizon() int64 {
	var waiters []*ticket
	for _, t := range v.tickets {
		if t.state == waiting && t.doubt {
			return math.MaxInt64
		}
		if t.state == waiting && t.nodes != nil {
			waiters = append(waiters, t)
		}
	}
	slices.SortFunc(waiters, func(a, b *ticket) int { return cmp.Compare(a.first, b.first) })
	last := int64(math.MinInt64)
	for i, t := range waiters {
		if i < 2*listAhead || t.first < waiters[0].first+sight || t.hasty() || t.kind == Permit {
			last = t.first + int64(len(t.nodes)) - 1
		}
	}
	return last
}

func numberOf(name string) int64 {
	c, _ := parseName(name)
	return c.number
}

func (v *view) rebuild(line []contender) {
	var known map[string]notes
	for i := range v.entries {
		if e := &v.entries[i]; e.notes != (notes{}) {
			if known == nil {
				known = map[string]notes{}
			}
			known[e.name] = e.notes
		}
	}
	v.entries = make([]entry, len(line))
	for i, c := range line {
		v.entries[i] = entry{c, v.tickets[c.id], known[c.name]}
	}
}

// reconcile compares the ticket with what the listing shows of it.
func (t *ticket) reconcile() {
	found := t.found
	t.found = nil
	if !t.doubt {
		if t.state <= holding && len(found) < len(t.nodes) {
			t.fail(errNodeDeleted)
		}
		return
	}
	t.doubt, t.paused = false, false
	slices.SortFunc(found, func(a, b string) int { return cmp.Compare(numberOf(a), numberOf(b)) })
	switch {
	case !t.hauntUntil.IsZero():
		t.nodes = found
	case t.ops == nil:
		t.downgradeFound(found)
	case found != nil:
		t.adopt(found)
	default:
		t.startAfresh()
	}
}

// nodeChanged handles an event for one of the directory's children.
func (v *view) nodeChanged(name string, deleted bool) {
	id, _ := wire.Protection(name)
	if t := v.tickets[id]; t != nil {
		if t.owns(name) {
			if deleted {
				t.fail(errNodeDeleted)
			} else if !v.engine.offline {
				t.watchOwn(name)
			}
			t.progress()
		}
		return
	}
	i := v.find(name)
	if i < 0 {
		return
	}
	if e := &v.entries[i]; deleted {
		// Our own downgrade writes to the node first, so a watch that reports a
		// deletion instead rules one out. Curator's gives no such sign.
		v.depart(i, e.watched && e.id != "")
	} else {
		e.watched, e.written = false, true
		v.outdated, v.unsure = true, v.unsure || e.kind == Writer
	}
	v.advance()
}

// depart notes that the first node of another client's entry is gone.
func (v *view) depart(i int, notDowngraded bool) {
	v.outdated = true
	e := &v.entries[i]
	if e.kind == Permit { // Its other nodes may remain, and a listing is needed anyway.
		e.watched, e.written = false, true
		return
	}
	v.unsure = v.unsure || e.kind == Writer && !notDowngraded
	v.entries = slices.Delete(v.entries, i, i+1)
}
