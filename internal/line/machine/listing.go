package machine

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/internal/wire"
)

// refusalPause is how long to wait before repeating a request that the server refused and that
// a node's removal depends on. The node blocks the line, so we try until someone mends the rights.
const refusalPause = time.Second

// listings are a view's requests for its directory's children.
type listings struct {
	inFlight int
	// createsSince counts the creates that have been sent since the last listing.
	createsSince int
	// refused is set from a listing that the server refused until pause has run.
	refused bool
	pause   timer
}

// listBehindCreate follows each create, and decides whether a listing goes right behind it.
//
// Among few tickets each gets a listing of its own, which saves it waiting for the next shared
// one. In a burst, a listing after every few creates keeps the line moving until the rest are in.
func (v *view) listBehindCreate() {
	const mostInFlight = 4
	v.listings.createsSince++
	enough := v.machine.config.Tuning.ListAhead
	few := v.tickets.len <= enough || !v.machine.uses(ShareListings)
	starving := v.listings.createsSince >= 2*enough && v.counts.listed < enough && v.listings.inFlight < mostInFlight
	if v.machine.uses(ListBehindCreate) && (few || starving) {
		v.sendListing(false)
	}
}

// listIfNeeded lists for the tickets that wait to learn their places, and for the nodes that may need removing.
func (v *view) listIfNeeded() {
	m := v.machine
	canWait := m.uses(ShareListings) && v.counts.listed >= m.config.Tuning.ListAhead && v.counts.urgent == 0
	forWaiters := v.counts.unlisted > 0 && !canWait
	forRemoval := v.counts.unanswered > 0 || v.orphans.due
	if forWaiters || forRemoval && !v.listings.refused {
		v.list(false)
	}
	if v.listings.refused && !v.listings.pause.running() {
		m.timers.start(&v.listings.pause, refusalPause, func() {
			v.listings.refused = false
			v.changed()
		})
	}
}

// list sends a listing unless one is in flight. The view acts when that is answered, and
// asks again if it still needs to.
func (v *view) list(watch bool) {
	if v.listings.inFlight == 0 {
		v.sendListing(watch)
	}
}

func (v *view) sendListing(watch bool) {
	if v.listings.createsSince > 0 || v.counts.unlisted > 0 {
		v.lookForLocks()
	}
	v.listings.inFlight++
	v.listings.createsSince = 0
	call := read(wire.Children, v.dir)
	call.Watch = watch
	v.machine.send(ListLine, call, func(r *wire.Reply) {
		v.listings.inFlight--
		switch {
		case interrupted(r):
		case r.Err == nil:
			v.directoryWatched = v.directoryWatched || watch
			v.readListing(r.Children)
		case errors.Is(r.Err, zk.ErrNoNode):
			v.noteMissingDirectory()
			v.readListing(nil)
		default:
			v.listingRefused(r.Err)
		}
		v.changed()
	})
}

// listingRefused fails those who cannot do without a listing.
func (v *view) listingRefused(err error) {
	v.listings.refused = true
	for t := range v.tickets.all {
		if t.phase == waiting || t.nodeState.unanswered() {
			t.fail(err)
		}
	}
}

// A listing is a directory's children, sorted out for a view.
type listing struct {
	// head are the nodes up to the horizon that may keep a local waiter out.
	head   []contender.Contender
	census contender.Census
	// unanswered has the nodes of each ticket whose write went unanswered.
	unanswered map[*Ticket][]string
	// hasPermits means that a semaphore's directory is among the children.
	hasPermits bool
}

// scratches are for sorting listings in, which spares a long line an allocation of its size at every turn.
var scratches = sync.Pool{New: func() any { return new([]contender.Contender) }}

// readListing replaces the entries by a listing. Replies come in order, so the listing shows
// the outcome of every local write that has been answered, and of none that is in flight.
func (v *view) readListing(children []string) {
	horizon := v.horizon()
	scratch, _ := scratches.Get().(*[]contender.Contender)
	l := v.sortOut(children, horizon, (*scratch)[:0])
	v.replaceEntries(contender.InOrder(l.head))
	*scratch = l.head
	scratches.Put(scratch)
	v.outdated = false
	v.mayHideReader = false
	v.orphans.countListing()

	for t := range v.tickets.all {
		t.reconcile(l.unanswered[t])
		if t.phase == waiting && t.nodeState == present {
			t.listed = t.number <= horizon
			t.checkCompatibility(&l.census, l.hasPermits)
		}
		t.changed()
	}
}

// sortOut parses a listing. It also counts each local ticket's nodes, and notes orphans and the last remote node.
func (v *view) sortOut(children []string, horizon int64, scratch []contender.Contender) listing {
	l := listing{head: scratch}
	v.lastRemote = math.MinInt64
	for _, name := range children {
		c, ok := contender.Parse(name)
		if !ok {
			l.hasPermits = l.hasPermits || name == contender.PermitsDir
			continue
		}
		t := v.ticketsByID[c.ID]
		if t != nil {
			l.noteLocal(t, name)
		}
		switch {
		case t != nil && !t.blocks(), t == nil && v.orphans.collect(&c):
			v.forgetLastRemote()
			continue
		case t == nil:
			v.lastRemote = max(v.lastRemote, c.Number)
		}
		l.census.Add(&c)
		if c.Number <= horizon {
			l.head = append(l.head, c)
		}
	}
	return l
}

func (l *listing) noteLocal(t *Ticket, name string) {
	t.found++
	if !t.nodeState.unanswered() {
		return
	}
	if l.unanswered == nil {
		l.unanswered = map[*Ticket][]string{}
	}
	l.unanswered[t] = append(l.unanswered[t], name)
}

// horizon returns the last number that the entries need. That is the last local waiter's or,
// in a long line, that of the first few. The others get their places from a later listing.
func (v *view) horizon() int64 {
	if !v.machine.uses(KeepHeadOfLine) {
		return math.MaxInt64
	}
	var waiters []*Ticket
	for t := range v.tickets.all {
		switch {
		case t.phase != waiting:
		case t.nodeState == createUnanswered: // Its number is not known yet.
			return math.MaxInt64
		case t.nodeState == present:
			waiters = append(waiters, t)
		}
	}
	slices.SortFunc(waiters, func(a, b *Ticket) int { return cmp.Compare(a.number, b.number) })
	tuning := &v.machine.config.Tuning
	last := int64(math.MinInt64)
	for i, t := range waiters {
		near := i < 2*tuning.ListAhead || t.number < waiters[0].number+tuning.HeadOfLine
		if near || t.failsIfBlocked() || t.kind == contender.Permit {
			last = t.number + int64(len(t.nodes)) - 1
		}
	}
	return last
}

// replaceEntries makes entries of a line, and keeps what was known of its nodes.
func (v *view) replaceEntries(line []contender.Contender) {
	var known map[string]notes
	for i := range v.entries {
		e := &v.entries[i]
		if e.notes == (notes{}) {
			continue
		}
		if known == nil {
			known = map[string]notes{}
		}
		known[e.Name] = e.notes
	}
	v.entries = make([]entry, len(line))
	for i, c := range line {
		v.entries[i] = entry{Contender: c, local: v.ticketsByID[c.ID], notes: known[c.Name]}
	}
}

// reconcile compares the ticket with the listing being read. If its last write went unanswered,
// names are its nodes in that listing.
func (t *Ticket) reconcile(names []string) {
	found := t.found
	t.found = 0
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(numberOf(a), numberOf(b)) })
	switch {
	case t.nodeState == createUnanswered:
		t.resolveCreate(names)
	case t.nodeState == swapUnanswered:
		t.resolveSwap(names)
	case t.needsNodes() && found < len(t.nodes):
		t.fail(ErrNodeDeleted)
	}
}
