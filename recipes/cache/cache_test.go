package cache_test

import (
	"context"
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/cache"
	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// A site is a path of a test's own, with a client that writes there.
type site struct {
	t    testing.TB
	ctx  context.Context
	c    *framework.Client
	root string
}

func newSite(t *testing.T, paths ...string) *site {
	t.Parallel()
	s := &site{t, testkit.Context(t), testkit.Client(t), testkit.Path()}
	for _, p := range paths {
		s.put(p, "1")
	}
	return s
}

func (s *site) put(p, data string, opts ...framework.WriteOption) {
	s.t.Helper()
	_, err := s.c.Create(s.ctx, s.root+p, []byte(data), append(opts, framework.PersistentParents(), framework.OrSetData())...)
	require.NoError(s.t, err)
}

func (s *site) remove(p string) {
	s.t.Helper()
	require.NoError(s.t, s.c.Delete(s.ctx, s.root+p, framework.Recursive()))
}

// fill creates n children of the root.
func (s *site) fill(n int, data []byte, perCommit int) {
	s.put("", "")
	var ops []framework.Op
	for i := range n {
		ops = append(ops, framework.CreateOp(fmt.Sprintf("%s/%d", s.root, i), data))
	}
	for some := range slices.Chunk(ops, perCommit) {
		_, err := s.c.Commit(s.ctx, some...)
		require.NoError(s.t, err)
	}
}

func (s *site) start(c *framework.Client, opts ...cache.Option) *cache.Cache {
	s.t.Helper()
	mirror, err := cache.Start(s.ctx, c, s.root, opts...)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = mirror.Close() })
	return mirror
}

func describe(data []byte, stat *zk.Stat) string {
	return fmt.Sprintf("%q made %d written %d", data, stat.Czxid, stat.Mzxid)
}

// truth reads the site from the server.
func (s *site) truth() map[string]string {
	nodes := map[string]string{}
	for paths := []string{s.root}; len(paths) > 0; paths = paths[1:] {
		data, stat, err := s.c.Get(s.ctx, paths[0])
		if err != nil {
			require.ErrorIs(s.t, err, zk.ErrNoNode)
			continue
		}
		nodes[paths[0]] = describe(data, stat)
		names, _, err := s.c.Children(s.ctx, paths[0])
		require.NoError(s.t, err)
		for _, name := range names {
			paths = append(paths, path.Join(paths[0], name))
		}
	}
	return nodes
}

func contents(mirror *cache.Cache) map[string]string {
	nodes := map[string]string{}
	for n := range mirror.All() {
		nodes[n.Path] = describe(n.Data, &n.Stat)
	}
	return nodes
}

func (s *site) requireEqual(mirror *cache.Cache) {
	s.t.Helper()
	require.NoError(s.t, mirror.Sync(s.ctx))
	truth := s.truth()
	require.Equal(s.t, truth, contents(mirror))
	require.Equal(s.t, len(truth), mirror.Len())
}

// events returns a function that describes the next n events.
func (s *site) events(mirror *cache.Cache) func(n int) []string {
	next, stop := iter.Pull2(mirror.Events(s.ctx))
	s.t.Cleanup(stop)
	return func(n int) (seen []string) {
		s.t.Helper()
		for range n {
			e, err, _ := next()
			require.NoError(s.t, err, "after %q", seen)
			words := fmt.Sprintf("%v %s %s %s", e.Type, strings.TrimPrefix(e.Node.Path, s.root), e.Old.Data, e.Node.Data)
			seen = append(seen, strings.Join(strings.Fields(words), " "))
		}
		return seen
	}
}

func TestStartReturnsLoaded(t *testing.T) {
	s := newSite(t, "/a/x/y", "/b", "/a/w")
	mirror := s.start(testkit.Client(t))
	require.Equal(t, s.truth(), contents(mirror))

	n, ok := mirror.Get(" " + s.root + "/a/w/")
	require.True(t, ok)
	require.Equal(t, s.root+"/a/w", n.Path)
	n.Data[0] = 'X'
	children := mirror.Children(s.root + "/a")
	require.Len(t, children, 2)
	assert.Equal(t, "1", string(children[0].Data), "a caller's copy is its own")
	assert.Equal(t, s.root+"/a/x", children[1].Path)
	for _, missing := range []string{s.root + "/c", "/a", "", "no path"} {
		_, ok = mirror.Get(missing)
		assert.False(t, ok, missing)
		assert.Empty(t, mirror.Children(missing))
	}
}

func TestEventsTellTheWholeStory(t *testing.T) {
	s := newSite(t, "/a")
	mirror := s.start(testkit.Client(t))
	next := s.events(mirror)
	require.Equal(t, []string{"created", "created /a 1", "loaded"}, next(3))
	revision := mirror.Revision()
	s.put("/a", "2")
	require.Equal(t, []string{"changed /a 1 2"}, next(1))
	require.Greater(t, mirror.Revision(), revision)
	s.put("/a/b/c", "3")
	require.Equal(t, []string{"created /a/b", "created /a/b/c 3"}, next(2))
	s.remove("")
	require.Equal(t, []string{"deleted /a/b/c 3", "deleted /a/b", "deleted /a 2", "deleted"}, next(4))
	s.put("/z", "4")
	require.Equal(t, []string{"created", "created /z 4"}, next(2))
}

func TestMissingRootIsAwaitedNotCreated(t *testing.T) {
	s := newSite(t)
	s.root += "/deep/down"
	mirror := s.start(testkit.Client(t))
	require.Empty(t, s.truth())
	require.Zero(t, mirror.Len())
	s.put("/a", "1")
	s.requireEqual(mirror)
}

func TestDepthAndData(t *testing.T) {
	s := newSite(t, "", "/a/b")
	c := testkit.Client(t)
	single, flat, bare := s.start(c, cache.WithDepth(0)), s.start(c, cache.WithDepth(1)), s.start(c, cache.WithoutData())
	s.put("", "2")
	s.put("/c/d", "1")
	for mirror, size := range map[*cache.Cache]int{single: 1, flat: 3, bare: 5} {
		require.NoError(t, mirror.Sync(s.ctx))
		assert.Equal(t, size, mirror.Len())
		root, _ := mirror.Get(s.root)
		assert.EqualValues(t, 1, root.Stat.Version)
		assert.Equal(t, mirror == bare, root.Data == nil)
	}
}

func TestNamespacedAndCompressed(t *testing.T) {
	s := newSite(t)
	view, err := testkit.Client(t).Compressed().Namespace(s.root)
	require.NoError(t, err)
	mirror, err := cache.Start(s.ctx, view, "/")
	require.NoError(t, err)
	defer mirror.Close()

	s.put("/raw", "not gzip")
	_, err = view.Create(s.ctx, "/raw/packed", []byte("plain"))
	require.NoError(t, err)
	require.NoError(t, mirror.Sync(s.ctx))
	n, _ := mirror.Get("/raw/packed")
	assert.Equal(t, "/raw/packed plain", n.Path+" "+string(n.Data))
	assert.ErrorContains(t, mirror.Unreadable()["/raw"], "not gzip")
	assert.Equal(t, 2, mirror.Len())

	_, err = view.Set(s.ctx, "/raw", []byte("mended"))
	require.NoError(t, err)
	require.NoError(t, mirror.Sync(s.ctx))
	assert.Empty(t, mirror.Unreadable())
	assert.Len(t, mirror.Children("/"), 1)
}

func TestForbiddenNodeIsLeftOutUntilAllowed(t *testing.T) {
	s := newSite(t, "/open", "/shut/inner")
	_, err := s.c.SetACL(s.ctx, s.root+"/shut", zk.WorldACL(zk.PermAdmin))
	require.NoError(t, err)
	c := testkit.Client(t, framework.WithSessionTimeout(2*time.Second))
	_, err = cache.Start(s.ctx, c, s.root+"/shut")
	require.ErrorIs(t, err, zk.ErrNoAuth)

	mirror := s.start(c)
	require.Equal(t, 2, mirror.Len())
	require.ErrorIs(t, mirror.Unreadable()[s.root+"/shut"], zk.ErrNoAuth)
	_, err = s.c.SetACL(s.ctx, s.root+"/shut", zk.WorldACL(zk.PermAll))
	require.NoError(t, err)
	testkit.Until(t, "the node is read", func() bool { return mirror.Len() == 4 })
	require.Empty(t, mirror.Unreadable())
}

func TestStartFailsClearly(t *testing.T) {
	s := newSite(t)
	_, err := cache.Start(s.ctx, s.c, "relative")
	require.ErrorIs(t, err, zk.ErrInvalidPath)
	_, err = cache.Start(s.ctx, s.c, s.root, cache.WithDepth(-1))
	require.ErrorIs(t, err, zk.ErrBadArguments)

	c, relay := testkit.Relayed(t)
	relay.Refuse(true)
	testkit.Until(t, "the client notices", func() bool { return c.State() != framework.Connected })
	brief, cancel := context.WithTimeout(s.ctx, 20*time.Millisecond)
	defer cancel()
	_, err = cache.Start(brief, c, s.root)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorIs(t, err, lease.ErrUnavailable)

	require.NoError(t, c.Close())
	_, err = cache.Start(s.ctx, c, s.root)
	require.ErrorIs(t, err, framework.ErrClosed)
}

func TestOnlyCloseEndsACache(t *testing.T) {
	s := newSite(t, "/a")
	c := testkit.Client(t)
	starting, cancel := context.WithCancel(s.ctx)
	first, err := cache.Start(starting, c, s.root)
	require.NoError(t, err)
	second := s.start(c)
	cancel()
	s.put("/b", "1")
	s.requireEqual(first)

	lastError := func(ctx context.Context, mirror *cache.Cache) (last error) {
		for _, last = range mirror.Events(ctx) {
		}
		return last
	}
	require.ErrorIs(t, lastError(starting, first), context.Canceled)
	require.NoError(t, first.Err())
	require.NoError(t, first.Close())
	require.ErrorIs(t, lastError(s.ctx, first), cache.ErrClosed)
	require.ErrorIs(t, first.Sync(s.ctx), cache.ErrClosed)
	require.Equal(t, 3, first.Len())

	s.put("/a", "2")
	s.requireEqual(second) // which shared its watches with the first
	require.NoError(t, c.Close())
	require.ErrorIs(t, lastError(s.ctx, second), framework.ErrClosed)
}

func TestStalledLoopGetsMergedChanges(t *testing.T) {
	s := newSite(t, "/busy", "/reborn", "/gone/child")
	mirror := s.start(testkit.Client(t))
	next := s.events(mirror)
	next(6)
	step := func(do func()) {
		do()
		require.NoError(t, mirror.Sync(s.ctx))
	}
	for i := range 20 {
		step(func() { s.put("/busy", fmt.Sprint("v", i)); s.put(fmt.Sprint("/brief", i), "1") })
		step(func() { s.remove(fmt.Sprint("/brief", i)); s.remove("/reborn") })
		step(func() { s.put("/reborn", "2") })
	}
	step(func() { s.put("/gone", "2") })
	step(func() { s.remove("/gone") })
	step(func() { s.put("/end", "1") })
	require.Equal(t, []string{
		"changed /busy 1 v19", "deleted /reborn 1", "created /reborn 2", "deleted /gone/child 1", "deleted /gone", "created /end 1",
	}, next(6))
}

// mostInFlight returns the largest number of requests that were unanswered at once.
func mostInFlight(traffic zktest.Traffic) (most int) {
	now := 0
	for _, m := range traffic {
		switch m.Kind {
		case zktest.KindRequest:
			now++
		case zktest.KindReply:
			now--
		}
		most = max(most, now)
	}
	return most
}

func TestLoadIsPipelinedAndBounded(t *testing.T) {
	const leaves = 1500
	s := newSite(t)
	s.fill(leaves, []byte("small"), 500)
	c, relay := testkit.Relayed(t)
	relay.Delay(time.Millisecond)
	relay.Record()
	held, release := relay.HoldRequest(func(r zktest.Request) bool {
		return r.Op == zktest.OpGetChildren2 && strings.HasPrefix(r.Path, s.root+"/")
	})
	mirror := s.start(c)
	require.Equal(t, leaves+1, mirror.Len(), "the load needs no listing of a leaf")

	testkit.Receive(t, held)
	s.put("/7/early", "1") // before its parent has a watch
	release()
	require.NoError(t, mirror.Sync(s.ctx))
	require.Equal(t, leaves+2, mirror.Len())

	traffic := relay.Traffic().Under(s.root)
	assert.Equal(t, leaves+2, traffic.Count(zktest.OpGetData))
	assert.Equal(t, leaves+2, traffic.Count(zktest.OpGetChildren2))
	assert.Less(t, traffic.RoundTrips(), leaves/10)
	assert.LessOrEqual(t, mostInFlight(traffic), 256+1, "the window and the Sync")
}

func TestLargeNodesNarrowTheWindow(t *testing.T) {
	s := newSite(t)
	s.fill(40, make([]byte, 200<<10), 4)
	c, relay := testkit.Relayed(t)
	relay.Delay(time.Millisecond)
	relay.Record()
	require.Equal(t, 41, s.start(c, cache.WithDepth(1)).Len())
	assert.Less(t, mostInFlight(relay.Traffic().Under(s.root)), 25)
}
