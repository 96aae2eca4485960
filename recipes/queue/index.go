package queue

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/recipes/internal/znode"
)

// Listings that are not strictly needed are rationed, so that a long queue costs no more
// for each item than a short one.
const (
	// listingCost is how long a listing puts off the next, for each name in it.
	listingCost = 20 * time.Microsecond
	// listingCredit is how much of that an idle consumer can save up.
	listingCredit = time.Second
	// shortQueue is the length up to which a listing is cheaper than a wrong guess.
	shortQueue = 256
)

// An index is a sorted listing of the queue, less the items believed to be claimed or gone.
//
// Between listings it is kept up by a survey: the directory's Stat and the names of the
// locks, neither of which grows with the queue. These give the number of free items. Other
// consumers work from the front, so if the index has more than that, the excess is at its
// front. A wrong guess costs order but never an item, since claims are checked by the
// server and nobody concludes that the queue is empty without a listing.
type index struct {
	kind       kind
	dir, locks string

	waiting chan struct{} // held by the one goroutine that may sleep for items
	reading chan struct{} // held during a survey or a listing
	wake    chan struct{}

	mu         sync.Mutex
	entries    []entry
	claiming   map[string]bool // picked by a goroutine that has not yet heard back
	unreadable map[string]bool
	struck     int // how many entries this consumer's claims have removed

	session   *session.Session // of the listing
	stat      zk.Stat          // the directory's, at the listing
	foreign   int              // children that are no items, or unreadable ones
	contended bool             // a claim has failed since the listing
	guessed   bool             // entries have been dropped by count
	listed    time.Time
	looked    time.Time // when the latest survey or listing was sent
	rationed  time.Time // until when to do without a listing
}

func newIndex(kind kind, dir, locks string) *index {
	return &index{
		kind: kind, dir: dir, locks: locks, claiming: map[string]bool{},
		waiting: make(chan struct{}, 1), reading: make(chan struct{}, 1), wake: make(chan struct{}, 1),
	}
}

func enter(ctx context.Context, turn chan<- struct{}) error {
	select {
	case turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (x *index) signal() {
	select {
	case x.wake <- struct{}{}:
	default:
	}
}

// await is pick for a caller who waits until there is something.
func (x *index) await(ctx context.Context, s *session.Session, n int) ([]entry, error) {
	since := time.Now()
	if err := enter(ctx, x.waiting); err != nil {
		return nil, err
	}
	defer func() { <-x.waiting }()
	w := &session.Watcher{Notify: func(proto.Event) { x.signal() }}
	defer s.Unwatch(w)
	for {
		select {
		case <-x.wake:
		default:
		}
		picked, next, err := x.pick(ctx, s, n, since, w)
		if len(picked) > 0 || err != nil {
			return picked, err
		}
		var alarm <-chan time.Time
		if !next.IsZero() {
			alarm = time.After(min(time.Until(next), time.Minute)) // The wall clock may be set meanwhile.
		}
		select {
		case <-x.wake:
		case <-alarm:
		case <-s.Done():
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		since = time.Now()
	}
}

// pick returns up to n items to claim, by a look at the server no older than since. They
// are kept from other goroutines until resolve. If there are none, w hears of any change
// before next, which is zero for never.
func (x *index) pick(ctx context.Context, s *session.Session, n int, since time.Time, w *session.Watcher) (picked []entry, next time.Time, err error) {
	if err := enter(ctx, x.reading); err != nil {
		return nil, next, err
	}
	defer func() { <-x.reading }()

	if x.session == s && len(x.ready(1, false)) > 0 {
		sound := x.looked.After(since)
		if !sound {
			if sound, err = x.survey(ctx, s); err != nil {
				return nil, next, err
			}
		}
		if sound {
			if picked = x.ready(n, true); len(picked) > 0 {
				return picked, next, nil
			}
		}
	} else if next = x.nextDue(); w != nil && x.session == s && !next.IsZero() && time.Now().Before(x.rationed) {
		// A watch costs a listing, and the items that are not due may be many.
		return nil, slices.MinFunc([]time.Time{next, x.rationed}, time.Time.Compare), nil
	}
	if err := x.list(ctx, s, w); err != nil {
		return nil, next, err
	}
	next = x.nextDue() // First, or an item that falls due in between would be in neither.
	return x.ready(n, true), next, nil
}

// ready returns the first n entries that are due and that no goroutine is claiming.
func (x *index) ready(n int, reserve bool) (picked []entry) {
	x.mu.Lock()
	defer x.mu.Unlock()
	now := time.Now().UnixMilli()
	for _, e := range x.entries {
		if len(picked) == n || e.due > now {
			break
		}
		if !x.claiming[e.name] {
			if picked = append(picked, e); reserve {
				x.claiming[e.name] = true
			}
		}
	}
	return picked
}

// nextDue returns when the first entry that no goroutine is claiming is due, if there is one.
func (x *index) nextDue() time.Time {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, e := range x.entries {
		if !x.claiming[e.name] {
			return time.UnixMilli(e.due)
		}
	}
	return time.Time{}
}

func (x *index) list(ctx context.Context, s *session.Session, w *session.Watcher) error {
	sent, paths := time.Now(), [...]string{x.dir, x.locks}
	replies := s.Do(ctx, znode.Read(proto.Sync, x.dir, nil),
		znode.Read(proto.Children, x.dir, w), znode.Read(proto.Children, x.locks, w))[1:]
	for i, r := range replies {
		if w != nil && errors.Is(r.Err, zk.ErrNoNode) {
			replies[i] = s.ReadWatched(ctx, proto.Children, paths[i], w)
		}
	}
	if err := znode.Failure(replies...); err != nil {
		return err
	}
	var stat zk.Stat
	if replies[0].Err == nil {
		stat = *replies[0].Stat
	}
	names := x.kind.items(replies[0].Children)
	entries := make([]entry, len(names))
	for i, name := range names {
		entries[i] = x.kind.entry(name)
	}
	slices.SortFunc(entries, entry.compare)

	x.mu.Lock()
	defer x.mu.Unlock()
	unreadable := map[string]bool{}
	if len(x.unreadable) > 0 && stat.Czxid == x.stat.Czxid {
		entries = slices.DeleteFunc(entries, func(e entry) bool {
			if x.unreadable[e.name] {
				unreadable[e.name] = true
			}
			return unreadable[e.name]
		})
	}
	now := time.Now()
	x.entries, x.unreadable, x.foreign = entries, unreadable, int(stat.NumChildren)-len(entries)
	x.session, x.stat, x.contended, x.guessed, x.listed, x.looked = s, stat, false, false, now, sent
	x.rationed = now.Add(min(max(x.rationed.Sub(now), -listingCredit), 0) + time.Duration(stat.NumChildren)*listingCost)
	x.strike(x.kind.items(replies[1].Children)...)
	return nil
}

// survey brings the index up to date, and reports false if that calls for a listing.
func (x *index) survey(ctx context.Context, s *session.Session) (sound bool, err error) {
	x.mu.Lock()
	sent, struck := time.Now(), x.struck
	x.mu.Unlock()
	// Items may be finished between the reads, so the first Stat gives the most that can be
	// free and the second the least.
	replies := s.Do(ctx, znode.Read(proto.Exists, x.dir, nil), znode.Read(proto.Children, x.locks, nil), znode.Read(proto.Exists, x.dir, nil))
	if err := znode.Failure(replies...); err != nil || replies[0].Err != nil || replies[2].Err != nil {
		return false, err
	}
	stat, locked := replies[2].Stat, x.kind.items(replies[1].Children)

	x.mu.Lock()
	defer x.mu.Unlock()
	struck = x.struck - struck
	x.strike(locked...)
	free := func(stat *zk.Stat) int { return int(stat.NumChildren) - x.added(stat) - x.foreign - len(locked) }
	excess, now := len(x.entries)-free(replies[0].Stat), time.Now()
	lacking := len(x.entries)+struck < free(stat) || x.added(stat) > 0 && x.kind.overtakes() ||
		x.guessed && now.Sub(x.listed) > 5*time.Duration(x.stat.NumChildren)*listingCost
	switch {
	case stat.Czxid != x.stat.Czxid,
		stat.NumChildren <= shortQueue && (lacking || excess > 0),
		lacking && !now.Before(x.rationed):
		return false, nil
	case excess > 0 && x.contended:
		x.entries, x.guessed = x.entries[min(excess, len(x.entries)):], true
	}
	x.looked = sent
	return true, nil
}

// added returns how many children have been created since the listing. Cversion counts
// creates and deletes, so with NumChildren it makes twice the creates.
func (x *index) added(stat *zk.Stat) int {
	return int(uint32(stat.Cversion+stat.NumChildren-x.stat.Cversion-x.stat.NumChildren) / 2)
}

// strike removes entries, and returns how many there were. It closes the gaps from the
// front, which they are near.
func (x *index) strike(names ...string) (n int) {
	found := make([]int, 0, len(names))
	for _, name := range names {
		if i, ok := slices.BinarySearchFunc(x.entries, x.kind.entry(name), entry.compare); ok {
			found = append(found, i)
		}
	}
	slices.Sort(found)
	for j, i := range slices.Backward(found) {
		from := 0
		if j > 0 {
			from = found[j-1] + 1
		}
		n++
		copy(x.entries[from+n:], x.entries[from:i])
	}
	x.entries = x.entries[n:]
	return n
}

// resolve ends the reservation of picked. Those in gone are not to be tried again, and
// contended says that this is because someone else got there first.
func (x *index) resolve(picked, gone []entry, contended bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, e := range picked {
		delete(x.claiming, e.name)
	}
	names := make([]string, len(gone))
	for i, e := range gone {
		names[i] = e.name
	}
	x.struck += x.strike(names...)
	x.contended = x.contended || contended
	if contended || len(gone) < len(picked) { // A sleeper may have passed over one that is free again.
		x.signal()
	}
}

// restore puts back the entries of items that this consumer has given up.
func (x *index) restore(entries []entry) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, e := range entries {
		if i, ok := slices.BinarySearchFunc(x.entries, e, entry.compare); !ok && !x.unreadable[e.name] {
			x.entries = slices.Insert(x.entries, i, e)
		}
	}
}

// shun keeps an item out of the index from now on.
func (x *index) shun(e entry) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.unreadable[e.name] = true
	x.foreign++
	x.strike(e.name)
}

func (x *index) shunned() int {
	x.mu.Lock()
	defer x.mu.Unlock()
	return len(x.unreadable)
}
