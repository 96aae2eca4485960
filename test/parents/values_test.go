package parents_test

import (
	"context"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/barrier"
	"github.com/docent-go/docent/recipes/cache"
	"github.com/docent-go/docent/recipes/counter"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/recipes/node"
	"github.com/docent-go/docent/recipes/semaphore"
	"github.com/docent-go/docent/recipes/shared"
	"github.com/docent-go/docent/zktest"
)

// A writer stores data at a path whose node exists.
type writer struct {
	name  string
	data  string
	plain bool // it acts only on evidence of a container
	write func(ctx context.Context, c *framework.Client, path string) error
}

func second[T any](_ T, err error) error { return err }

var writers = []writer{
	{"add", "\x00\x00\x00\x07", false, func(ctx context.Context, c *framework.Client, path string) error {
		return second(counter.NewInt32(c, path).Add(ctx, 7))
	}},
	{"initialize", "", false, func(ctx context.Context, c *framework.Client, path string) error {
		return second(counter.NewInt32(c, path).Initialize(ctx, 7))
	}},
	{"seed", "", false, func(ctx context.Context, c *framework.Client, path string) error {
		return second(shared.StartValue(ctx, c, path, []byte("seed")))
	}},
	{"barrier", "", false, func(ctx context.Context, c *framework.Client, path string) error {
		return barrier.New(c, path).Set(ctx)
	}},
	{"node", "", false, func(ctx context.Context, c *framework.Client, path string) error {
		return second(node.Start(ctx, c, path, nil, node.WithPersistence()))
	}},
	{"set", "v", true, func(ctx context.Context, c *framework.Client, path string) error {
		return second(c.Set(ctx, path, []byte("v")))
	}},
	{"commit", "v", true, func(ctx context.Context, c *framework.Client, path string) error {
		return second(c.Commit(ctx, framework.CheckOp(path), framework.SetOp(path, []byte("v"))))
	}},
	{"or set", "v", true, func(ctx context.Context, c *framework.Client, path string) error {
		return second(c.Create(ctx, path, []byte("v"), framework.OrSetData()))
	}},
	{"idempotent", "", true, func(ctx context.Context, c *framework.Client, path string) error {
		return second(c.Create(ctx, path, nil, framework.Idempotent()))
	}},
}

// requireKept lets the clients and the server remove all that they will, and then reads the value.
func (s scene) requireKept(path, want string, clients ...*framework.Client) {
	s.Helper()
	s.closeAll(clients...)
	s.awaitReaper()
	data, _ := s.get(path)
	require.Equal(s, want, data)
}

func TestAValueOutlastsALockAtOrBelowIt(t *testing.T) {
	t.Parallel()
	places := map[string]func(s scene, c *framework.Client) *lease.Lease{
		"ancestor":  func(s scene, c *framework.Client) *lease.Lease { return s.lock(c, s.root+"/a/lock") },
		"directory": func(s scene, c *framework.Client) *lease.Lease { return s.lock(c, s.root) },
		"namespace": func(s scene, c *framework.Client) *lease.Lease {
			view, err := c.Namespace(s.root)
			require.NoError(s, err)
			return s.lock(view, "/")
		},
		"semaphore": func(s scene, c *framework.Client) *lease.Lease {
			return testkit.Go(s, semaphore.New(c, s.root, 2).Lock).Must(s)
		},
	}
	for place, lock := range places {
		for _, w := range writers {
			for _, by := range []string{"the maker", "another"} {
				if w.name == "idempotent" && by == "another" {
					continue // It has no data to keep, and cannot tell the node from an ordinary one.
				}
				t.Run(place+"/"+w.name+"/"+by, func(t *testing.T) {
					s := newScene(t)
					maker := s.client()
					author := maker
					if by == "another" {
						author = s.client()
					}
					held := lock(s, maker)
					require.NoError(t, w.write(s.ctx, author, s.root))
					s.release(held)
					s.requireKept(s.root, w.data, author, maker)
				})
			}
		}
	}
}

func TestARecipesValueOutlastsAnotherLibrarysContainer(t *testing.T) {
	t.Parallel()
	for _, w := range writers {
		if w.plain {
			continue
		}
		for _, child := range []string{"before", "after"} {
			t.Run(w.name+"/a child comes "+child, func(t *testing.T) {
				s := newScene(t)
				c := s.client()
				path := s.root + "/box"
				s.create(s.root, "")
				s.container(path)
				if child == "before" {
					s.create(path+"/child", "")
				}
				require.NoError(t, w.write(s.ctx, c, path))
				if child == "after" {
					require.NoError(t, c.Sync(s.ctx, path)) // It is answered after the receipt has gone.
					_, stat := s.get(path)
					assert.Zero(t, stat.NumChildren, "a node that can be replaced needs no pin")
					s.create(path+"/child", "")
				}
				s.delete(path + "/child")
				s.requireKept(path, w.data, c)
			})
		}
	}
}

func TestACounterThatAnotherLibraryBeganOnAContainerIsKept(t *testing.T) {
	s := newScene(t)
	c := s.client()
	s.container(s.root)
	s.create(s.root+"/child", "")
	require.NoError(t, second(s.plain.Set(s.root, []byte{0, 0, 0, 1}, -1)))
	require.NoError(t, second(counter.NewInt32(c, s.root).Add(s.ctx, 1)))
	s.delete(s.root + "/child")
	s.requireKept(s.root, "\x00\x00\x00\x02", c)
}

func TestAnotherLibrarysValueOutlastsALockBelowItsChroot(t *testing.T) {
	s := newScene(t)
	c := testkit.Connect(t, s.server+s.root)
	held := s.lock(c, "/lock")
	require.NoError(t, second(s.plain.Set(s.root, []byte("v"), 0)))
	s.release(held)
	s.requireKept(s.root, "v", c)
}

func TestAnyRequestOrReplyOfKeepingMayBeLost(t *testing.T) {
	s := newScene(t)
	c, relay := testkit.Relayed(t)
	for _, drop := range []func(func(zktest.Request) bool) <-chan struct{}{relay.DropRequest, relay.DropReply} {
		for step := range 6 {
			path := testkit.Path()
			s.container(path)
			left := step
			dropped := drop(func(r zktest.Request) bool {
				if strings.HasPrefix(r.Path, path) {
					left--
				}
				return left < 0
			})
			require.NoError(t, second(counter.NewInt32(c, path).Add(s.ctx, 1)))
			testkit.Receive(t, dropped)
			s.requireKept(path, "\x00\x00\x00\x01")
		}
	}
}

func TestAPlainWriteWhoseReplyIsLostIsStillKept(t *testing.T) {
	t.Parallel()
	for name, write := range map[string]func(s scene, c *framework.Client) error{
		"set": func(s scene, c *framework.Client) error {
			return second(c.Set(s.ctx, s.root, []byte("v"), framework.Idempotent()))
		},
		"or set": func(s scene, c *framework.Client) error {
			return second(c.Create(s.ctx, s.root, []byte("v"), framework.OrSetData(), framework.Idempotent()))
		},
		"commit": func(s scene, c *framework.Client) error {
			witness := framework.CreateOp(testkit.Path(), nil, framework.Ephemeral(), framework.Protected())
			return second(c.Commit(s.ctx, framework.SetOp(s.root, []byte("v")), witness))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			c, relay := testkit.Relayed(t)
			held := s.lock(s.client(), s.root)
			dropped := relay.DropReply(func(r zktest.Request) bool { return r.Op == zktest.OpSetData || len(r.Ops) > 1 })
			require.NoError(t, write(s, c))
			testkit.Receive(t, dropped)
			s.release(held)
			s.requireKept(s.root, "v")
		})
	}
}

func TestClientsThatKeepOneContainerAtOnceLoseNoAdd(t *testing.T) {
	s := newScene(t)
	clients := []*framework.Client{s.client(), s.client(), s.client(), s.client()}
	for range 10 {
		path := testkit.Path()
		s.container(path)
		var adds []*testkit.Future[int32]
		for _, c := range clients {
			adds = append(adds, testkit.Go(t, func(ctx context.Context) (int32, error) { return counter.NewInt32(c, path).Add(ctx, 1) }))
		}
		for _, add := range adds {
			add.Must(t)
		}
		s.requireKept(path, "\x00\x00\x00\x04")
	}
}

func TestAReplacedContainerKeepsItsACL(t *testing.T) {
	t.Parallel()
	for name, perms := range map[string]int32{"readable": zk.PermAll, "hidden hash": zk.PermAll &^ zk.PermAdmin} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			acl := append(zk.WorldACL(perms), zk.DigestACL(zk.PermAll, "owner", "secret")...)
			require.NoError(t, second(s.plain.CreateContainer(s.root, []byte{}, zk.FlagContainer, acl)))
			require.NoError(t, second(counter.NewInt32(s.client(), s.root).Add(s.ctx, 1)))
			s.requireKept(s.root, "\x00\x00\x00\x01")
			now, _, err := s.client(framework.WithDigestAuth("owner", "secret")).GetACL(s.ctx, s.root)
			require.NoError(t, err)
			assert.ElementsMatch(t, acl, now)
		})
	}
}

func TestAValueThatCannotBeKeptIsRefusedWithTheCause(t *testing.T) {
	s := newScene(t)
	c := s.client()
	s.container(s.root)
	s.create(s.root+"/child", "")
	require.NoError(t, second(s.plain.SetACL(s.root, zk.WorldACL(zk.PermAll&^zk.PermCreate), -1)))
	for _, err := range []error{barrier.New(c, s.root).Set(s.ctx), counter.NewInt32(c, s.root).Set(s.ctx, 1)} {
		assert.ErrorIs(t, err, zk.ErrNoAuth)
		assert.ErrorContains(t, err, "container")
	}
	assert.NoError(t, second(shared.StartValue(s.ctx, c, s.root, nil)), "following needs only the right to read")
}

func TestAPinIsInNobodysWay(t *testing.T) {
	s := newScene(t)
	c := s.client()
	pin := func() {
		held := s.lock(s.client(), s.root)
		require.NoError(t, barrier.New(c, s.root).Set(s.ctx))
		s.release(held)
		_, stat := s.get(s.root)
		require.EqualValues(t, 1, stat.NumChildren)
	}
	pin()
	theirs := zk.NewLock(s.plain, s.root, zk.WorldACL(zk.PermAll))
	require.NoError(t, theirs.Lock())
	require.NoError(t, theirs.Unlock())
	s.release(testkit.Go(t, mutex.New(c, s.root).TryLock).Must(t))
	children, _, err := c.Children(s.ctx, s.root)
	require.NoError(t, err)
	assert.Empty(t, children)
	tree, err := cache.Start(s.ctx, c, s.root)
	require.NoError(t, err)
	assert.Empty(t, tree.Children(s.root))
	require.NoError(t, tree.Close())

	for _, remove := range []func() error{
		func() error { return barrier.New(c, s.root).Remove(s.ctx) },
		func() error { return c.Delete(s.ctx, s.root) },
		func() error {
			results, err := c.Commit(s.ctx, framework.DeleteOp(s.root), framework.CheckOp("/"))
			assert.Equal(t, []framework.Result{{Path: s.root}, {Path: "/"}}, results)
			return err
		},
		func() error {
			kept, err := node.Start(s.ctx, c, s.root, []byte("v"), node.WithPersistence())
			require.NoError(t, err)
			return kept.Close()
		},
	} {
		s.create(s.root+"/child", "")
		require.ErrorIs(t, c.Delete(s.ctx, s.root), zk.ErrNotEmpty)
		s.delete(s.root + "/child")
		require.NoError(t, remove())
		require.False(t, s.exists(s.root))
		pin()
	}
}

func TestPlainWritesLeaveOrdinaryNodesAsTheyAre(t *testing.T) {
	s := newScene(t)
	c, relay := testkit.Relayed(t)
	for _, w := range writers {
		if !w.plain {
			continue
		}
		path := testkit.Path()
		s.create(path, "")
		s.create(path+"/child", "")
		require.NoError(t, w.write(s.ctx, c, path))
		_, stat := s.get(path)
		assert.EqualValues(t, 1, stat.Cversion, w.name)

		require.NoError(t, second(c.Set(s.ctx, path, []byte("written"))))
		relay.Record()
		require.NoError(t, second(c.Set(s.ctx, path, []byte("again"))))
		assert.Equal(t, 1, relay.Traffic().Under(path).Count(), w.name)
	}
}

func TestMakingSureThatADirectoryExistsLeavesItAsItIs(t *testing.T) {
	s := newScene(t)
	s.create(s.root, "")
	s.create(s.root+"/member", "")
	s.delete(s.root + "/member")
	_, before := s.get(s.root)
	require.NoError(t, second(s.client().Create(s.ctx, s.root, nil, framework.Idempotent())))
	_, after := s.get(s.root)
	assert.Equal(t, before, after)
}

func TestATransactionDeletesSeveralPinnedNodesAndNamesItsRealObstacle(t *testing.T) {
	s := newScene(t)
	c := s.client()
	a, b, other := s.root+"/a", s.root+"/b", s.root+"/other"
	for _, path := range []string{a, b} {
		held := s.lock(c, path)
		require.NoError(t, second(c.Set(s.ctx, path, []byte("v"))))
		s.release(held)
	}
	_, err := c.Commit(s.ctx, framework.DeleteOp(a), framework.DeleteOp(b), framework.CheckOp(other))
	assert.ErrorIs(t, err, zk.ErrNoNode)
	assert.ErrorContains(t, err, other)

	results, err := c.Commit(s.ctx, framework.DeleteOp(a), framework.CreateOp(other+"/new", nil, framework.Parents()), framework.DeleteOp(b))
	require.NoError(t, err)
	assert.Equal(t, []framework.Result{{Path: a}, {Path: other + "/new"}, {Path: b}}, results)
}

func TestABarrierIsNotTakenForTheParentOfAnUnansweredCreate(t *testing.T) {
	s := newScene(t)
	c, relay := testkit.Relayed(t)
	creating, _ := relay.HoldRequest(func(r zktest.Request) bool { return r.Write && r.Path == s.root })
	waiter := testkit.Go(t, mutex.New(c, s.root+"/lock").Lock)
	testkit.Receive(t, creating)
	require.NoError(t, barrier.New(s.client(), s.root).Set(s.ctx))
	relay.Disarm()
	relay.Reset()
	s.release(waiter.Must(t))
	s.closeAll(c)
	assert.True(t, s.exists(s.root))
}

func TestAnIdempotentCreateLeavesTheDataOfAContainer(t *testing.T) {
	s := newScene(t)
	c := s.client()
	require.NoError(t, second(c.Create(s.ctx, s.root, []byte("v"), framework.Container())))
	require.NoError(t, second(c.Create(s.ctx, s.root, []byte("v"), framework.Idempotent())))
	data, _ := s.get(s.root)
	assert.Equal(t, "v", data)
}

func TestABarriersSetThatIsCancelledOnAParentMayHaveTakenEffect(t *testing.T) {
	s := newScene(t)
	c, relay := testkit.Relayed(t)
	s.lock(s.client(), s.root)
	pinning, release := relay.HoldReply(zktest.Is(zktest.OpGetACL))
	defer release()
	ctx, cancel := context.WithCancel(s.ctx)
	set := testkit.Go(t, func(context.Context) (any, error) { return nil, barrier.New(c, s.root).Set(ctx) })
	testkit.Receive(t, pinning)
	cancel()
	assert.ErrorIs(t, second(set.Result()), framework.ErrOutcomeUnknown)
}

func TestSettingABarrierThatIsUpLeavesItsNode(t *testing.T) {
	s := newScene(t)
	require.NoError(t, barrier.New(s.client(), s.root).Set(s.ctx))
	_, before := s.get(s.root)
	require.NoError(t, barrier.New(s.client(), s.root).Set(s.ctx))
	_, after := s.get(s.root)
	assert.Equal(t, before.Czxid, after.Czxid)
	assert.Zero(t, after.Cversion)
}

func TestReplacingABarriersContainerLetsNoWaiterThrough(t *testing.T) {
	s := newScene(t)
	c, relay := testkit.Relayed(t)
	path := s.root + "/barrier"
	s.create(s.root, "")
	s.container(path)
	relay.Record()
	waiter := testkit.Go(t, func(ctx context.Context) (any, error) { return nil, barrier.New(c, path).Wait(ctx) })
	reads := func(n int) {
		testkit.Until(t, "the waiter has read", func() bool { return relay.Traffic().Under(path).Count(zktest.OpGetData) >= n })
		require.NoError(t, c.Sync(s.ctx, "/"))
	}
	reads(1)
	gate := barrier.New(s.client(), path)
	require.NoError(t, gate.Set(s.ctx))
	reads(2)
	s.awaitReaper()
	require.False(t, waiter.Done())
	require.NoError(t, gate.Remove(s.ctx))
	waiter.Must(t)
}

func TestAValueOnAContainerThatHasEmptiedIsKept(t *testing.T) {
	t.Parallel()
	server := slowServer(t)
	for _, w := range writers {
		t.Run(w.name, func(t *testing.T) {
			s := sceneOn(t, server)
			maker := s.client()
			author := s.client()
			if w.name == "set" || w.name == "commit" || w.name == "idempotent" {
				author = maker // Nobody else can tell.
			}
			s.release(s.lock(maker, s.root))
			_, before := s.get(s.root)
			require.NoError(t, w.write(s.ctx, author, s.root))
			s.closeAll(author, maker)
			data, after := s.get(s.root)
			assert.Equal(t, w.data, data)
			// The server may have listed the container already, and would then delete a replacement.
			assert.Equal(t, before.Czxid, after.Czxid)
			assert.EqualValues(t, 1, after.NumChildren)
		})
	}
}
