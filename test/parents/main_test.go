// Package parents_test checks, across the framework and the recipes, that directories made
// as parents go when they are unused, and that values stored on them stay.
package parents_test

import (
	"context"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) { testkit.Main(m, zktest.WithReaperInterval(10*time.Millisecond)) }

// A scene is a test's own part of a server's tree.
type scene struct {
	*testing.T
	ctx    context.Context
	server string
	root   string
	// plain stands for a library that takes no care of parents, and shows the tree as it is.
	plain *zk.Conn
}

type silent struct{}

func (silent) Printf(string, ...any) {}

// newScene runs a parallel test on the shared server, which deletes containers at once.
func newScene(t *testing.T) scene { return sceneOn(t, testkit.Server(t)) }

func sceneOn(t *testing.T, server *zktest.Server) scene {
	t.Parallel()
	return serialScene(t, server)
}

func serialScene(t *testing.T, server *zktest.Server) scene {
	plain, _, err := zk.Connect([]string{server.Addr()}, time.Minute, zk.WithLogger(silent{}))
	require.NoError(t, err)
	t.Cleanup(plain.Close)
	return scene{t, testkit.Context(t), server.Addr(), testkit.Path(), plain}
}

// slowServer starts a server that deletes no container during the test.
func slowServer(t *testing.T) *zktest.Server {
	server, err := zktest.Run(testkit.Context(t), zktest.WithReaperInterval(time.Hour))
	require.NoError(t, err)
	t.Cleanup(func() { _ = server.Close() })
	return server
}

func (s scene) client(opts ...framework.Option) *framework.Client {
	return testkit.Connect(s, s.server, opts...)
}

func (s scene) lock(c *framework.Client, path string) *lease.Lease {
	s.Helper()
	held, err := mutex.New(c, path).Lock(s.ctx)
	require.NoError(s, err)
	return held
}

func (s scene) release(held *lease.Lease) {
	s.Helper()
	require.NoError(s, held.Release(s.ctx))
}

func (s scene) create(path, data string) {
	s.Helper()
	_, err := s.plain.Create(path, []byte(data), zk.FlagPersistent, zk.WorldACL(zk.PermAll))
	require.NoError(s, err)
}

func (s scene) container(path string) {
	s.Helper()
	_, err := s.plain.CreateContainer(path, []byte{}, zk.FlagContainer, zk.WorldACL(zk.PermAll))
	require.NoError(s, err)
}

func (s scene) delete(path string) {
	s.Helper()
	require.NoError(s, s.plain.Delete(path, -1))
}

func (s scene) exists(path string) bool {
	s.Helper()
	found, _, err := s.plain.Exists(path)
	require.NoError(s, err)
	return found
}

func (s scene) get(path string) (string, *zk.Stat) {
	s.Helper()
	data, stat, err := s.plain.Get(path)
	require.NoError(s, err, path)
	return string(data), stat
}

func (s scene) awaitGone(path string) {
	s.Helper()
	testkit.Until(s, path+" is gone", func() bool { return !s.exists(path) })
}

// awaitReaper returns once the server has deleted every container that is due. The second
// round begins after the first has ended.
func (s scene) awaitReaper() {
	s.Helper()
	for range 2 {
		canary := testkit.Path()
		s.container(canary)
		s.create(canary+"/child", "")
		s.delete(canary + "/child")
		s.awaitGone(canary)
	}
}

// closeAll closes clients, each of which removes what it can of the directories that it made.
func (s scene) closeAll(clients ...*framework.Client) {
	s.Helper()
	for _, c := range clients {
		require.NoError(s, c.Close())
	}
}

// awaitTidying returns once c has dealt with the directories that it is not using.
func (s scene) awaitTidying(c *framework.Client) {
	s.Helper()
	canary := testkit.Path()
	_, err := c.Create(s.ctx, canary+"/child", nil, framework.Parents())
	require.NoError(s, err)
	s.delete(canary + "/child")
	s.awaitGone(canary)
}
