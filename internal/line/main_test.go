package line_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/election"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/recipes/rwlock"
	"github.com/docent-go/docent/recipes/semaphore"
	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) { testkit.Main(m, zktest.WithReaperInterval(10*time.Millisecond)) }

type lockFunc = func(context.Context) (*lease.Lease, error)

// A recipe is one way to hold a path exclusively.
type recipe struct {
	name  string
	sub   string // the directory of its nodes, below the path
	nodes int    // of one acquisition
	open  func(c *framework.Client, path string) lockFunc
}

var recipes = []recipe{
	{"mutex", "", 1, func(c *framework.Client, path string) lockFunc { return mutex.New(c, path).Lock }},
	{"write", "", 1, func(c *framework.Client, path string) lockFunc { return rwlock.New(c, path).Lock }},
	{"election", "", 1, func(c *framework.Client, path string) lockFunc { return election.New(c, path, "id").Campaign }},
	{"semaphore", "/leases", 3, func(c *framework.Client, path string) lockFunc { return semaphore.New(c, path, 3).Locker(3).Lock }},
	{"twins", "", 2, func(c *framework.Client, path string) lockFunc { return mutex.New(c, path, mutex.WithKazoo()).Lock }},
}

// A scene is one recipe on a path of its own, and a client to look at it with.
type scene struct {
	*testing.T
	recipe
	path, dir string
	onlooker  *framework.Client
}

func newScene(t *testing.T, r recipe) scene {
	path := testkit.Path() + "/lock"
	return scene{t, r, path, path + r.sub, testkit.Client(t)}
}

// eachRecipe runs test in parallel for every recipe.
func eachRecipe(t *testing.T, test func(scene)) {
	t.Parallel()
	for _, r := range recipes {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			test(newScene(t, r))
		})
	}
}

func (s scene) hold(c *framework.Client) *lease.Lease {
	s.Helper()
	return s.ask(c).Must(s)
}

func (s scene) ask(c *framework.Client) *testkit.Future[*lease.Lease] {
	return testkit.Go(s, s.open(c, s.path))
}

// join asks, and waits until that has made a line of n.
func (s scene) join(c *framework.Client, n int) *testkit.Future[*lease.Lease] {
	s.Helper()
	waiter := s.ask(c)
	s.line(n)
	return waiter
}

// line waits for n contenders, and returns the paths of their nodes in order.
func (s scene) line(n int) []string {
	s.Helper()
	nodes := testkit.Children(s, s.onlooker, s.dir, n*s.nodes)
	slices.SortFunc(nodes, func(a, b string) int { return strings.Compare(a[len(a)-10:], b[len(b)-10:]) })
	for i, name := range nodes {
		nodes[i] = s.dir + "/" + name
	}
	return nodes
}

func (s scene) release(l *lease.Lease) {
	s.Helper()
	require.NoError(s, l.Release(testkit.Context(s)))
}

// awaitLoss requires l to end as lost.
func (s scene) awaitLoss(l *lease.Lease) {
	s.Helper()
	testkit.Receive(s, l.Context().Done())
	require.ErrorIs(s, context.Cause(l.Context()), lease.ErrLost)
}

// settle returns once the clients have acted on all that has happened so far. Each Sync
// is answered behind the events and replies before it, and so gives time for one more step.
func (s scene) settle(clients ...*framework.Client) {
	s.Helper()
	for range 4 {
		spread(len(clients), func(i int) { assert.NoError(s, clients[i].Sync(s.Context(), "/")) })
	}
}

// nth matches the nth request, counting from 0, that is about this scene's path.
func (s scene) nth(n int) func(zktest.Request) bool {
	return func(r zktest.Request) bool {
		if !strings.HasPrefix(r.Path, s.path) {
			return false
		}
		n--
		return n < 0
	}
}

// spread calls fn with each number below n, from up to 100 goroutines.
func spread(n int, fn func(i int)) {
	var workers sync.WaitGroup
	for w := range min(n, 100) {
		workers.Go(func() {
			for i := w; i < n; i += 100 {
				fn(i)
			}
		})
	}
	workers.Wait()
}

func cancelled() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}
