package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/test/internal/dice"
	"github.com/docent-go/docent/test/internal/history"
)

// A lane is one lock and the stores that it protects.
type lane struct {
	*history.Line
	recipe  *recipe
	dir     string // of its nodes
	counter string // the guarded store
	store   fencedCounter
}

// A site is a client, and its name in the history.
type site struct {
	name   string
	client *framework.Client
}

func newSites(name func(int) string, clients []*framework.Client) (sites []site) {
	for i, c := range clients {
		sites = append(sites, site{name(i), c})
	}
	return sites
}

// ClientName returns the name that the history has for the stage's client i.
func ClientName(i int) string { return fmt.Sprint("client ", i) }

// IdleName returns the name that the history has for idle client i.
func IdleName(i int) string { return fmt.Sprint("idle client ", i) }

// LanesDir is part of the path of every lock's nodes, and of no other node.
const LanesDir = "/lanes/"

// Locks is the workload of the four lock recipes. A client that is cut off blocks its
// lanes, so there are many, most of them shared by few clients.
type Locks struct {
	t          *testing.T
	root       string
	observer   *framework.Client
	sites      []site
	history    *history.History
	dice       dice.Dice
	lanes      []*lane
	visited    *lane // open to a holder in another process
	limit      *sharedLimit
	contenders []*contender
	grants     atomic.Int64
}

// NewLocks prepares contenders that record in h what they see. The caller judges h after
// [Locks.Verify].
//
// The idle clients do nothing but hold one lease, so no write of theirs stumbles on a fault
// that their liveness should have found.
func NewLocks(t *testing.T, s Stage, idle []*framework.Client, h *history.History) *Locks {
	var (
		quick  = habit{think: s.Pace.Think, hold: 5 * time.Millisecond, thorough: 15}
		throng = habit{hold: s.Pace.ThrongHold, thorough: 2}
		// These hold long enough to be caught by a fault and to outlast it.
		slow = habit{think: s.Pace.Think, hold: 3 * Timeout, thorough: 100}
	)
	w := &Locks{t: t, root: s.Root, observer: s.Observer, sites: newSites(ClientName, s.Clients), history: h, dice: dice.New(s.Seed)}
	for k, recipe := range recipes {
		crowd := w.addLane(recipe, "crowd")
		for i := range w.sites {
			w.enter(crowd, quick, i, i)
			w.enter(w.addLane(recipe, fmt.Sprint("quick-", i)), quick, i, i, i+1, i+3)
			w.enter(w.addLane(recipe, fmt.Sprint("slow-", i)), slow, i, i+1, i+2)
			if i%len(recipes) == k {
				busy := w.addLane(recipe, fmt.Sprint("busy-", i))
				w.enter(busy, throng, slices.Repeat([]int{i}, s.Pace.Throng)...)
				w.enter(busy, quick, i+1)
			}
		}
	}
	for i, keeper := range newSites(IdleName, idle) {
		kept := w.addLane(recipes[0], fmt.Sprint("kept-", i))
		w.contenders = append(w.contenders, &contender{habit{hold: time.Hour}, w, kept, keeper, w.dice.Fork()})
		w.enter(kept, quick, 3+i, 4+i, 5+i)
	}
	w.limit = startSharedLimit(t, s)
	limited := w.limit.recipe()
	for i, h := range []habit{quick, {think: s.Pace.Think, hold: Timeout / 2, thorough: 100}} {
		l := w.addLane(limited, fmt.Sprint(i))
		w.limit.lines = append(w.limit.lines, l.Line)
		w.enter(l, h, i, i, i+1, i+2, i+3, i+4)
	}
	w.visited = w.addLane(recipes[0], "visited")
	quick.thorough = 100
	w.enter(w.visited, quick, 3, 4, 5)
	return w
}

func (w *Locks) addLane(recipe *recipe, name string) *lane {
	name = recipe.name + "-" + name
	path := w.root + LanesDir + name
	l := &lane{Line: w.history.Line(path, recipe.capacity), recipe: recipe, dir: path + recipe.subdirectory}
	l.counter = w.root + "/counters/" + name
	testkit.Must(w.observer.Create(w.t.Context(), l.counter, []byte("0"), framework.PersistentParents(), framework.Idempotent()))(w.t)
	w.lanes = append(w.lanes, l)
	return l
}

// enter gives a lane one contender for each time that a site is named.
func (w *Locks) enter(l *lane, h habit, sites ...int) {
	for _, i := range sites {
		w.contenders = append(w.contenders, &contender{h, w, l, w.sites[i%len(w.sites)], w.dice.Fork()})
	}
}

// Run keeps every contender at work until the faults stop, and then until it has been served.
func (w *Locks) Run(faulty context.Context) {
	patient, giveUp := context.WithCancel(w.t.Context())
	defer giveUp()
	var running sync.WaitGroup
	for _, c := range w.contenders {
		running.Go(func() { c.run(faulty, patient) })
	}
	running.Go(func() { w.limit.move(faulty, patient, w.t, w.dice) })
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
	number, err := ReadNumber(ctx, c, node)
	return node, int(number), err == nil
}

func newest(names []string) string {
	const digits = 10
	return slices.MaxFunc(names, func(a, b string) int { return strings.Compare(a[len(a)-digits:], b[len(b)-digits:]) })
}

// AwaitWork waits until locks are being granted, so that the next fault has something to break.
func (w *Locks) AwaitWork() {
	target := w.grants.Load() + 50
	if !w.t.Failed() && !testkit.Eventually(testkit.Context(w.t), func() bool { return w.grants.Load() >= target }) {
		w.t.Error("grants have stopped although the ensemble is whole")
	}
}

// Verify runs while the clients are open, since closing them would remove what they left behind.
func (w *Locks) Verify(ctx context.Context) {
	require.NoError(w.t, w.observer.Sync(ctx, w.root))
	for _, l := range w.lanes {
		from := w.history.Now()
		l.Update(guardedStore, from, testkit.Must(ReadNumber(ctx, w.observer, l.counter))(w.t), history.ReadOnly)
		l.Update(tokenStore, from, l.store.read(0), history.ReadOnly)
	}
	for _, l := range w.lanes {
		var left []string
		empty := testkit.Eventually(ctx, func() bool {
			names, _, err := w.observer.Children(context.WithoutCancel(ctx), l.dir)
			left = names
			return err == nil && len(names) == 0 || errors.Is(err, zk.ErrNoNode)
		})
		assert.True(w.t, empty, "nodes remain in %s: %v", l.dir, left)
	}
}
