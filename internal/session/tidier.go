package session

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
)

const (
	// tidyInterval is how often the tidier looks for directories that are due.
	tidyInterval = 250 * time.Millisecond
	// A directory is read shortestWait after its last use, and while it has to stay, at
	// growing intervals up to longestWait.
	shortestWait = time.Second
	longestWait  = time.Minute
	// mostContainers bounds the idle containers that are left to the server, and those that
	// are remembered below one parent.
	mostContainers = 1024
	// mostOccupied bounds the directories that are remembered although others' nodes are in them.
	mostOccupied = 20_000
)

// A tidier remembers the directories that a pool has made, across sessions, and removes
// them once they are empty and unwritten. It removes containers only where it must: the
// server never removes one that has had no child, and is too late for a process that closes or
// has very many. For if the server has already listed one for deletion, it deletes whatever
// childless node it then finds at that path.
type tidier struct {
	pool *Pool
	// removing is held during a pass, so that Close does not overlap the last in the background.
	removing sync.Mutex

	mu      sync.Mutex
	dirs    map[string]*madeDir
	peak    int  // the most entries that the map has held
	running bool // the background goroutine exists
}

// A madeDir is a directory that the pool has made, or may have.
type madeDir struct {
	path     string
	parent   *madeDir // nil unless the pool made that too
	children int      // the entries whose parent this is

	czxid int64 // 0 if no create of ours was answered
	// lostAfter, if not 0, is a zxid from before a create that went unanswered.
	lostAfter int64
	container bool
	occupied  bool // it was last found with children that are not ours to remove

	user     *Session // has nodes in it, unless that session has ended
	lastUsed time.Time
	due      time.Time
}

func (d *madeDir) markUsed(now time.Time) {
	d.lastUsed = now
	d.due = now.Add(shortestWait)
	d.occupied = false
}

// add remembers a directory whose create succeeded or went unanswered.
func (t *tidier) add(create proto.Op, r *Reply) {
	t.mu.Lock()
	defer t.mu.Unlock()
	d := t.dirs[create.Path]
	if d == nil {
		d = &madeDir{path: create.Path}
		if t.dirs == nil {
			t.dirs = map[string]*madeDir{}
		}
		t.dirs[d.path] = d
		t.peak = max(t.peak, len(t.dirs))
	}
	if r.Err == nil {
		d.czxid = r.Zxid
		d.lostAfter = 0
	} else if d.lostAfter == 0 {
		d.lostAfter = r.Before
	}
	d.container = create.Flags == zk.FlagContainer
	d.setParent(t.dirs[proto.Parent(d.path)])
	d.markUsed(time.Now())
	if !t.running {
		t.running = true
		t.pool.Go(t.run)
	}
}

func (d *madeDir) setParent(parent *madeDir) {
	if d.parent != nil {
		d.parent.children--
	}
	d.parent = parent
	if parent != nil {
		parent.children++
	}
}

// forget drops an entry. The caller holds the mutex.
func (t *tidier) forget(d *madeDir) {
	if t.dirs[d.path] == d {
		delete(t.dirs, d.path)
		d.setParent(nil)
	}
}

// leaveToServer forgets a container that has had a child, unless its removal is what lets
// the pool remove a parent. So a lock for each key costs no memory and no further request.
// The caller holds the mutex.
func (t *tidier) leaveToServer(d *madeDir) {
	above := d
	for above != nil && above.container {
		above = above.parent
	}
	if above != nil && above.children <= mostContainers {
		return
	}
	for d != above {
		parent := d.parent
		t.forget(d)
		d = parent
	}
}

// Occupy tells the pool that the session has made a node in dir. The pool does not try to
// remove dir until [Session.Vacate] or the end of the session.
func (s *Session) Occupy(dir string) {
	t := &s.pool.tidier
	t.mu.Lock()
	defer t.mu.Unlock()
	if d := t.dirs[dir]; d != nil {
		d.user = s
		d.occupied = false
		t.leaveToServer(d)
	}
}

// Vacate tells the pool that dir may have become empty.
func (s *Session) Vacate(dir string) {
	t := &s.pool.tidier
	t.mu.Lock()
	defer t.mu.Unlock()
	if d := t.dirs[dir]; d != nil {
		d.user = nil
	}
	// If dir is another client's, one of its ancestors may still be ours.
	for ; dir != "/"; dir = proto.Parent(dir) {
		if d := t.dirs[dir]; d != nil {
			d.markUsed(time.Now())
			return
		}
	}
}

// Disown tells the pool never to remove dir.
func (p *Pool) Disown(dir string) {
	t := &p.tidier
	t.mu.Lock()
	defer t.mu.Unlock()
	if d := t.dirs[dir]; d != nil {
		t.forget(d)
	}
}

// run removes directories in the background, for as long as any are remembered.
func (t *tidier) run(ctx context.Context) {
	ticker := time.NewTicker(tidyInterval)
	defer ticker.Stop()
	for t.busy() {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		s, err := t.pool.Session()
		if err == nil && s.Trouble() == nil {
			due, crowded := t.due(time.Now())
			_ = t.remove(ctx, s, due, crowded) // What fails stays remembered for a later pass.
		}
	}
}

// busy keeps the tidier's memory in bounds, and reports whether anything is left to remove.
// If not, the background goroutine must end.
func (t *tidier) busy() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.dirs) > mostOccupied {
		t.forgetOldest()
	}
	if len(t.dirs) <= t.peak/4 { // A map never shrinks.
		t.dirs = maps.Collect(maps.All(t.dirs))
		t.peak = len(t.dirs)
	}
	t.running = len(t.dirs) > 0
	return t.running
}

// forgetOldest gives up on the directories that have been occupied longest, if there are
// too many. They are the likeliest to be needed for good. The caller holds the mutex.
func (t *tidier) forgetOldest() {
	var occupied []*madeDir
	for _, d := range t.dirs {
		if d.occupied {
			occupied = append(occupied, d)
		}
	}
	if len(occupied) <= mostOccupied {
		return
	}
	slices.SortFunc(occupied, func(a, b *madeDir) int { return b.lastUsed.Compare(a.lastUsed) })
	for _, d := range occupied[mostOccupied*9/10:] { // The slack saves sorting every time.
		t.forget(d)
	}
}

// due returns the directories to read now, and whether there are too many idle containers
// to wait for the server. A parent is read together with the last of its children.
func (t *tidier) due(now time.Time) (due []*madeDir, crowded bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	idle := 0
	for _, d := range t.dirs {
		if d.user != nil && d.user.Err() != nil {
			d.user = nil
			d.markUsed(now)
		}
		if d.user != nil || d.children > 0 {
			continue
		}
		if d.container && !d.occupied {
			idle++
		}
		if !now.Before(d.due) {
			due = append(due, d)
		}
	}
	return due, idle > mostContainers
}

// finish removes what it can by deadline, when the pool is closing. The pool's sessions have
// to close first, since their ephemeral nodes may be in the way, so it opens one of its own.
func (t *tidier) finish(closing []*Session, deadline time.Time) {
	if !t.busy() {
		return
	}
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	s := newSession(t.pool, false)
	defer s.closeBy(deadline)
	for _, old := range closing {
		select {
		case <-old.ctx.Done():
		case <-s.done:
		case <-ctx.Done():
		}
	}
	// A pass can leave a parent whose child it found gone, or cannot finish for a broken
	// connection. One that gets through and removes nothing is the last.
	for s.Await(ctx) == nil {
		leaves, before := t.leaves()
		err := t.remove(ctx, s, leaves, true)
		_, after := t.leaves()
		if after == 0 || after == before && !Transient(err) {
			return
		}
	}
}

// leaves returns the directories that have none of ours below them, and the number of all.
func (t *tidier) leaves() (leaves []*madeDir, all int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, d := range t.dirs {
		d.user = nil
		if d.children == 0 {
			leaves = append(leaves, d)
		}
	}
	return leaves, len(t.dirs)
}
