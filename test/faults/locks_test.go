package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/test/faults/internal/history"
)

// A lane is one lock and the stores that it protects.
type lane struct {
	*history.Line
	recipe  *recipe
	dir     string // of its nodes
	counter string // the guarded store
	store   fencedCounter
}

// locks is the workload of the four lock recipes. A client that is cut off blocks its
// lanes, so there are many, most of them shared by few clients.
type locks struct {
	*round
	dice       dice
	lanes      []*lane
	shared     *lane // with the holder that is paused
	contenders []*contender
	grants     atomic.Int64
}

func newLocks(r *round, d dice) *locks {
	var (
		quick  = habit{think: r.pace.think, hold: 5 * time.Millisecond, thorough: 15}
		throng = habit{hold: r.pace.throngHold, thorough: 2}
		// These hold long enough to be caught by a fault and to outlast it.
		slow = habit{think: r.pace.think, hold: 3 * timeout, thorough: 100}
	)
	w := &locks{round: r, dice: d}
	for k, recipe := range recipes {
		crowd := w.addLane(recipe, "crowd")
		for i := range r.sites {
			w.enter(crowd, quick, i, i)
			w.enter(w.addLane(recipe, fmt.Sprint("quick-", i)), quick, i, i, i+1, i+3)
			w.enter(w.addLane(recipe, fmt.Sprint("slow-", i)), slow, i, i+1, i+2)
			if i%len(recipes) == k {
				busy := w.addLane(recipe, fmt.Sprint("busy-", i))
				w.enter(busy, throng, slices.Repeat([]int{i}, r.pace.throng)...)
				w.enter(busy, quick, i+1)
			}
		}
	}
	for i, s := range r.idle {
		kept := w.addLane(recipes[0], fmt.Sprint("kept-", i))
		w.contenders = append(w.contenders, &contender{habit{hold: time.Hour}, w, kept, s, d.fork()})
		w.enter(kept, quick, 3+i, 4+i, 5+i)
	}
	w.shared = w.addLane(recipes[0], "shared")
	quick.thorough = 100
	w.enter(w.shared, quick, 3, 4, 5)
	return w
}

func (w *locks) addLane(recipe *recipe, name string) *lane {
	name = recipe.name + "-" + name
	path := w.root + lanesDir + name
	l := &lane{Line: w.history.Line(path, recipe.capacity), recipe: recipe, dir: path + recipe.subdirectory}
	l.counter = w.create(w.t.Context(), w.root+"/counters/"+name, "0")
	w.lanes = append(w.lanes, l)
	return l
}

// enter gives a lane one contender for each time that a site is named.
func (w *locks) enter(l *lane, h habit, sites ...int) {
	for _, i := range sites {
		w.contenders = append(w.contenders, &contender{h, w, l, w.sites[i%len(w.sites)], w.dice.fork()})
	}
}

// run keeps every contender at work until the faults stop, and then until it has been served.
func (w *locks) run(faulty context.Context) {
	patient, giveUp := context.WithCancel(w.t.Context())
	defer giveUp()
	var running sync.WaitGroup
	for _, c := range w.contenders {
		running.Go(func() { c.run(faulty, patient) })
	}
	<-faulty.Done()
	defer time.AfterFunc(testkit.Patience, giveUp).Stop()
	running.Wait()
}

// sample reads the node that choose picks, and returns its path and its attempt's id.
func (l *lane) sample(ctx context.Context, c *framework.Client, choose func([]string) string) (node string, id int, found bool) {
	names, _, _ := c.Children(ctx, l.dir)
	if len(names) == 0 {
		return "", 0, false
	}
	node = l.dir + "/" + choose(names)
	number, err := readNumber(ctx, c, node)
	return node, int(number), err == nil
}

func newest(names []string) string {
	const digits = 10
	return slices.MaxFunc(names, func(a, b string) int { return strings.Compare(a[len(a)-digits:], b[len(b)-digits:]) })
}

// awaitWork waits until locks are being granted, so that the next fault has something to break.
func (w *locks) awaitWork() {
	target := w.grants.Load() + 50
	if !w.t.Failed() && !eventually(testkit.Context(w.t), func() bool { return w.grants.Load() >= target }) {
		w.t.Error("grants have stopped although the ensemble is whole")
	}
}

// verify runs while the clients are open, since closing them would remove what they left behind.
func (w *locks) verify(ctx context.Context) {
	require.NoError(w.t, w.observer.Sync(ctx, w.root))
	for _, l := range w.lanes {
		from := w.history.Now()
		l.Update(guardedStore, from, must(readNumber(ctx, w.observer, l.counter))(w.t), history.ReadOnly)
		l.Update(tokenStore, from, l.store.read(0), history.ReadOnly)
	}
	for _, l := range w.lanes {
		var left []string
		empty := eventually(ctx, func() bool {
			names, _, err := w.observer.Children(context.WithoutCancel(ctx), l.dir)
			left = names
			return err == nil && len(names) == 0 || errors.Is(err, zk.ErrNoNode)
		})
		assert.True(w.t, empty, "nodes remain in %s: %v", l.dir, left)
	}
}
