package machine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

// mostDirectoryWatchers bounds how many of a semaphore's waiters watch its directory. Any holder
// may leave first, so someone must. Several do so that admissions can overlap, but each of them
// lists for every change. Clients need not agree on the number.
const mostDirectoryWatchers = 12

// A tail counts entries, and keeps the last few.
type tail struct {
	n    int
	last [mostDirectoryWatchers]*entry
}

func (t *tail) add(e *entry) {
	t.last[t.n%len(t.last)] = e
	t.n++
}

// nearest returns the kth from the end, counting from 1.
func (t *tail) nearest(k int) *entry { return t.last[(t.n-k)%len(t.last)] }

// watchFor sets the watch that wakes the blocked waiter at index i. It reports whether that waiter is next in line.
func (v *view) watchFor(i int) (next bool) {
	t := v.entries[i].local
	var ahead contender.Tally
	// waiters are those ahead that are not admitted. blockers are the remote ones that a lock cannot hold beside.
	var waiters, blockers tail
	for j := range v.entries[:i] {
		e := &v.entries[j]
		if e.gone() {
			continue
		}
		if !ahead.Admits(&e.Contender, t.limit) {
			waiters.add(e)
		}
		// A local entry needs no watch, since the view acts whenever its ticket changes.
		if e.local == nil && (!t.kind.Shared() || !e.Kind.Shared()) {
			blockers.add(e)
		}
		ahead.Add(&e.Contender)
	}
	next = waiters.n == 0
	switch {
	case t.kind == contender.Permit:
		v.listGate()
		v.watchForPermits(&waiters, t.limit)
	case blockers.n > 0:
		v.watchBlockers(&blockers)
		// The grant may now come from an event, with no listing to show that our own node still exists.
		t.wantSelfWatch()
		// The listing under way will most likely show it next, and a renewal should not wait for that.
		next = next || v.outdated
	}
	return next
}

// watchBlockers watches the nearest blocker, so that one release wakes one waiter.
//
// Among several it watches the second nearest, and lists again when that goes. The nearest is
// then at work. By the time it is done it is known to be the last, and its deletion is the grant.
func (v *view) watchBlockers(blockers *tail) {
	several := blockers.n > 1
	if several && !v.outdated && v.machine.uses(WatchSecondNearest) {
		v.watch(blockers.nearest(2))
	} else {
		v.watch(blockers.nearest(1))
	}
	if several && v.outdated || v.mayHideReader {
		v.list(false)
	}
}

// watchForPermits watches the directory if few wait ahead. Otherwise it watches a waiter some
// places ahead. We cannot be admitted before that one, which announces its admission.
func (v *view) watchForPermits(waiters *tail, limit int) {
	m := v.machine
	distance := min(2*min(max(limit, 1), mostDirectoryWatchers), m.config.Tuning.DirectoryWatchers)
	if waiters.n >= distance && !v.outdated && m.uses(WatchWaiters) {
		e := waiters.nearest(distance)
		if e.Docent() && e.local == nil && !e.written {
			v.watch(e)
			return
		}
	}
	if !v.directoryWatched || v.outdated {
		v.list(true)
	}
}

// watch watches a remote entry's first node. It uses Get, which leaves no watch on a node that
// has gone since the listing.
func (v *view) watch(e *entry) {
	if e.watched {
		return
	}
	e.watched = true
	v.readEntry(WatchAhead, readAndWatch(proto.Get, proto.Join(v.dir, e.Name)), func(i int, r *session.Reply) {
		e := &v.entries[i]
		switch {
		case r.Err == nil:
			e.written = r.Stat.Version > 0
		case errors.Is(r.Err, zk.ErrNoNode):
			v.entryDeleted(i, true)
		default:
			e.watched = false
			v.failFirstBehind(i, fmt.Errorf("watch %q: %w", e.Name, r.Err))
		}
	})
}

// watchLifetime is how long the machine relies on a watch on a directory or a remote node. A server
// drops the event for a node that we may not read at that moment, and the watch with it. Rights that
// are withdrawn for a while could otherwise leave a waiter in line, or a rival unseen, for good.
func (m *Machine) watchLifetime() time.Duration { return 2 * m.session.Timeout() }

// scheduleWatchRefresh has the view stop relying on its watches after watchLifetime, and so set them again.
func (v *view) scheduleWatchRefresh() {
	m := v.machine
	if v.watchRefresh.running() {
		return
	}
	m.timers.start(&v.watchRefresh, m.watchLifetime(), func() {
		v.directoryWatched = false
		for i := range v.entries {
			v.entries[i].watched = false
		}
		v.changed()
	})
}

// readEntry sends a read of a remote entry's first node. It passes the reply to handle, with the
// index that the entry has by then, unless the entry or the connection has gone.
func (v *view) readEntry(purpose Purpose, call *session.Call, handle func(i int, r *session.Reply)) {
	_, name := proto.Split(call.Path)
	v.machine.send(purpose, call, func(r *session.Reply) {
		i := v.find(name)
		switch {
		case i == nobody:
			return
		case interrupted(r):
			v.entries[i].notes = notes{}
		default:
			handle(i, r)
		}
		v.changed()
	})
}

// failFirstBehind fails the first local waiter behind the entry at index i.
func (v *view) failFirstBehind(i int, err error) {
	for _, e := range v.entries[i:] {
		if t := e.waiter(); t != nil {
			t.fail(err)
			return
		}
	}
}

// childrenChanged records that the watch on the directory has fired.
func (v *view) childrenChanged() {
	v.directoryWatched = false
	v.changed()
}

// childChanged records that a watch on one of the directory's children has fired.
func (v *view) childChanged(name string, deleted bool) {
	id, _ := proto.Protection(name)
	if t := v.ticketsByID[id]; t != nil {
		t.ownNodeChanged(name, deleted)
		return
	}
	i := v.find(name)
	if i == nobody {
		return
	}
	e := &v.entries[i]
	if deleted {
		// Docent's downgrade writes to the node before it deletes it. So a watch that reports
		// the deletion rules a downgrade out. Curator's gives no such sign.
		v.entryDeleted(i, !e.watched || !e.Docent())
	} else {
		v.entryWritten(e)
	}
	v.changed()
}

// entryWritten records a write to a remote entry's first node: an announcement, a revocation or a downgrade.
func (v *view) entryWritten(e *entry) {
	e.watched = false
	e.written = true
	v.outdated = true
	v.mayHideReader = v.mayHideReader || e.Kind == contender.Writer
}

// entryDeleted records that the first node of the remote entry at index i has gone.
func (v *view) entryDeleted(i int, mayBeDowngrade bool) {
	e := &v.entries[i]
	if e.Kind == contender.Permit {
		// Its other nodes may remain, so it counts until a listing shows otherwise.
		v.entryWritten(e)
		return
	}
	v.outdated = true
	v.mayHideReader = v.mayHideReader || e.Kind == contender.Writer && mayBeDowngrade
	v.entries = slices.Delete(v.entries, i, i+1)
}
