package parents_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/barrier"
	"github.com/docent-go/docent/recipes/discovery"
	"github.com/docent-go/docent/recipes/election"
	"github.com/docent-go/docent/recipes/group"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/recipes/queue"
	"github.com/docent-go/docent/recipes/rwlock"
	"github.com/docent-go/docent/recipes/semaphore"
	"github.com/docent-go/docent/zktest"
)

func TestCloseRemovesParentsWithoutWaitingForTheServer(t *testing.T) {
	server := slowServer(t)
	for name, use := range map[string]func(scene, *framework.Client, string){
		"released": func(s scene, c *framework.Client, path string) { s.release(s.lock(c, path)) },
		"held":     func(s scene, c *framework.Client, path string) { s.lock(c, path) },
		"semaphore": func(s scene, c *framework.Client, path string) {
			testkit.Go(s, semaphore.New(c, path, 2).Lock).Must(s)
		},
		"ephemeral": func(s scene, c *framework.Client, path string) {
			require.NoError(s, second(c.Create(s.ctx, path, nil, framework.Ephemeral(), framework.Parents())))
		},
	} {
		// Close has only a second, so nothing else runs meanwhile.
		t.Run(name, func(t *testing.T) {
			s := serialScene(t, server)
			c := s.client()
			use(s, c, s.root+"/a/b/c")
			s.closeAll(c)
			assert.False(t, s.exists(s.root))
		})
	}
}

func TestCloseDoesNotWaitLongForASilentServer(t *testing.T) {
	s := serialScene(t, testkit.Server(t))
	c, relay := testkit.Relayed(t)
	s.lock(c, s.root+"/lock")
	held, release := relay.HoldReply(zktest.Is(zktest.OpExists))
	defer release()
	start := time.Now()
	s.closeAll(c)
	assert.Less(t, time.Since(start), 3*time.Second)
	testkit.Receive(t, held)
}

func TestOnlyWhatTheClientMadeAndNobodyTouchedIsRemoved(t *testing.T) {
	s := newScene(t)
	c := s.client()
	s.create(s.root, "")
	s.create(s.root+"/found", "")
	touches := map[string]func(dir string){
		"found":   func(string) {},
		"written": func(dir string) { require.NoError(t, second(s.plain.Set(dir, []byte{}, 0))) },
		"acl":     func(dir string) { require.NoError(t, second(s.plain.SetACL(dir, zk.WorldACL(zk.PermAll), 0))) },
		"anew": func(dir string) {
			require.NoError(t, second(s.plain.Multi(
				&zk.DeleteRequest{Path: dir + "/leaf"},
				&zk.DeleteRequest{Path: dir},
				&zk.CreateRequest{Path: dir, Data: []byte{}, Acl: zk.WorldACL(zk.PermAll)},
				&zk.CreateRequest{Path: dir + "/leaf", Data: []byte{}, Acl: zk.WorldACL(zk.PermAll)})))
		},
	}
	for name, touch := range touches {
		dir := s.root + "/" + name
		require.NoError(t, second(c.Create(s.ctx, dir+"/leaf", nil, framework.Parents())))
		touch(dir)
		require.NoError(t, c.Delete(s.ctx, dir+"/leaf"))
	}
	s.awaitTidying(c)
	s.closeAll(c)
	for name := range touches {
		assert.True(t, s.exists(s.root+"/"+name), name)
	}
}

func TestAWriteThatOvertakesTheRemovalIsKept(t *testing.T) {
	s := newScene(t)
	c, relay := testkit.Relayed(t)
	s.create(s.root, "")
	removing, pass := relay.HoldRequest(func(r zktest.Request) bool { return r.Op == zktest.OpDelete || len(r.Ops) > 1 })
	for _, dir := range []string{"/a", "/b"} {
		require.NoError(t, second(c.Create(s.ctx, s.root+dir+"/leaf", nil, framework.Parents())))
		s.delete(s.root + dir + "/leaf")
	}
	testkit.Receive(t, removing)
	require.NoError(t, second(s.plain.Set(s.root+"/a", []byte("v"), 0)))
	pass()
	s.awaitGone(s.root + "/b")
	s.requireKept(s.root+"/a", "v", c)
}

func TestTheMakerWaitsForTheLastUser(t *testing.T) {
	s := newScene(t)
	maker := s.client()
	first := s.lock(maker, s.root+"/a/1")
	last := s.lock(s.client(), s.root+"/a/2")
	s.release(first)
	s.awaitTidying(maker)
	s.release(last)
	s.awaitGone(s.root)
}

func TestParentsGoAfterTheSessionThatMadeThem(t *testing.T) {
	s := newScene(t)
	c := s.client()
	s.lock(c, s.root+"/a/lock")
	testkit.Expire(t, c)
	s.awaitGone(s.root)
}

func TestALockCancelledWhileItsDirectoriesAreMadeLeavesNothing(t *testing.T) {
	t.Parallel()
	for _, lost := range []string{"", "/a", "/a/lock"} {
		t.Run("lost reply at "+lost, func(t *testing.T) {
			s := newScene(t)
			c, relay := testkit.Relayed(t)
			creating, _ := relay.HoldReply(func(r zktest.Request) bool { return r.Write && r.Path == s.root+lost })
			// The contender's second create is held up, so the container never has a child.
			attempts := 0
			joining, _ := relay.HoldRequest(func(r zktest.Request) bool {
				if r.Write && len(r.Path) > len(s.root+"/a/lock") {
					attempts++
				}
				return attempts == 2
			})
			ctx, cancel := context.WithCancel(s.ctx)
			waiter := testkit.Go(t, func(context.Context) (*lease.Lease, error) { return mutex.New(c, s.root+"/a/lock").Lock(ctx) })
			testkit.Receive(t, creating)
			testkit.Receive(t, joining)
			testkit.Until(t, "the directory exists", func() bool { return s.exists(s.root + "/a/lock") })
			cancel()
			require.ErrorIs(t, second(waiter.Result()), context.Canceled)
			relay.Reset()
			s.awaitGone(s.root)
		})
	}
}

func TestALockInUseCostsNoRequestForItsDirectories(t *testing.T) {
	t.Parallel()
	server := slowServer(t)
	t.Run("held and idle", func(t *testing.T) {
		s := sceneOn(t, server)
		relay := zktest.NewRelay(t, server.Addr())
		c := testkit.Connect(t, relay.Addr())
		held := s.lock(c, s.root+"/lock")
		relay.Record()
		s.awaitTidying(c)
		assert.Zero(t, relay.Traffic().Under(s.root).Count(zktest.OpExists))

		s.release(held)
		s.awaitTidying(c)
		relay.Record()
		s.lock(c, s.root+"/lock")
		assert.Equal(t, 1, relay.Traffic().Under(s.root).Count(zktest.OpCreate))
	})
	t.Run("keys below a parent that exists", func(t *testing.T) {
		s := sceneOn(t, server)
		relay := zktest.NewRelay(t, server.Addr())
		c := testkit.Connect(t, relay.Addr())
		s.create(s.root, "")
		for i := range 10 {
			s.release(s.lock(c, fmt.Sprint(s.root, "/", i)))
		}
		relay.Record()
		attempts := relay.Attempts()
		s.closeAll(c)
		assert.Zero(t, relay.Traffic().Under(s.root).Count())
		assert.Equal(t, attempts, relay.Attempts())
	})
}

func TestAMembersDirectoryGoesThoughItsMakerLeftFirst(t *testing.T) {
	t.Parallel()
	for name, join := range map[string]func(s scene, c *framework.Client, id string) error{
		"group": func(s scene, c *framework.Client, id string) error {
			return second(group.Join(s.ctx, c, s.root+"/dir", id, nil))
		},
		"service": func(s scene, c *framework.Client, id string) error {
			return second(discovery.New(c, s.root).Register(s.ctx, discovery.Instance{Name: "dir", ID: id, Address: "host"}))
		},
		"semaphore": func(s scene, c *framework.Client, _ string) error {
			return second(semaphore.New(c, s.root+"/dir", 2).Lock(s.ctx))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			first := s.client()
			last := s.client()
			require.NoError(t, join(s, first, "first"))
			require.NoError(t, join(s, last, "last"))
			s.closeAll(first, last)
			s.awaitGone(s.root + "/dir")
		})
	}
}

func TestAPersistentDirectoryStays(t *testing.T) {
	t.Parallel()
	for name, use := range map[string]func(ctx context.Context, c *framework.Client, path string) error{
		"mutex": func(ctx context.Context, c *framework.Client, path string) error {
			return second(mutex.New(c, path, mutex.WithPersistentDirectory()).Lock(ctx))
		},
		"mutex on a parent": func(ctx context.Context, c *framework.Client, path string) error {
			if err := second(mutex.New(c, path+"/below").Lock(ctx)); err != nil {
				return err
			}
			return second(mutex.New(c, path, mutex.WithPersistentDirectory()).Lock(ctx))
		},
		"rwlock": func(ctx context.Context, c *framework.Client, path string) error {
			return second(rwlock.New(c, path, rwlock.WithPersistentDirectory()).RLock(ctx))
		},
		"semaphore": func(ctx context.Context, c *framework.Client, path string) error {
			return second(semaphore.New(c, path, 2, semaphore.WithPersistentDirectory()).Lock(ctx))
		},
		"election": func(ctx context.Context, c *framework.Client, path string) error {
			return second(election.New(c, path, "id", election.WithPersistentDirectory()).Campaign(ctx))
		},
		"double barrier": func(ctx context.Context, c *framework.Client, path string) error {
			member, err := barrier.NewDouble(c, path, 1, barrier.WithPersistentDirectory()).Enter(ctx)
			if err != nil {
				return err
			}
			return member.Leave(ctx)
		},
		"simple queue": func(ctx context.Context, c *framework.Client, path string) error {
			q := queue.NewSimple(c, path, queue.WithPersistentDirectory(), queue.WithAtMostOnce())
			if err := q.Put(ctx, []byte("item")); err != nil {
				return err
			}
			return second(q.Take(ctx))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			c := s.client()
			require.NoError(t, use(s.ctx, c, s.root+"/dir"))
			s.requireKept(s.root+"/dir", "", c)
		})
	}
}
