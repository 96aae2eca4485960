package node_test

import (
	"context"
	"errors"
	"iter"
	"path"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/node"
	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) {
	testkit.Main(m, zktest.WithTTLNodes(), zktest.WithReaperInterval(50*time.Millisecond))
}

// A site is a directory of a test's own, a keeper's client behind a relay, and another client.
type site struct {
	t         *testing.T
	ctx       context.Context
	c, other  *framework.Client
	relay     *zktest.Relay
	dir, path string
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{t: t, ctx: testkit.Context(t), other: testkit.Client(t), dir: testkit.Path()}
	s.c, s.relay = testkit.Relayed(t)
	s.path = s.dir + "/n"
	s.create(s.dir, "")
	return s
}

func (s *site) create(p, data string, opts ...framework.WriteOption) {
	s.t.Helper()
	_, err := s.other.Create(s.ctx, p, []byte(data), opts...)
	require.NoError(s.t, err)
}

func (s *site) start(opts ...node.Option) *node.Node {
	s.t.Helper()
	n, err := node.Start(s.ctx, s.c, s.path, []byte("first"), opts...)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = n.Close() })
	return n
}

// starting calls Start in the background.
func (s *site) starting(ctx context.Context, opts ...node.Option) *testkit.Future[*node.Node] {
	return testkit.Go(s.t, func(context.Context) (*node.Node, error) {
		return node.Start(ctx, s.c, s.path, []byte("first"), opts...)
	})
}

func (s *site) requireNode(p, data string, owner int64) *zk.Stat {
	s.t.Helper()
	found, stat, err := s.other.Get(s.ctx, p)
	require.NoError(s.t, err)
	require.Equal(s.t, data, string(found))
	require.Equal(s.t, owner, stat.EphemeralOwner)
	return stat
}

func (s *site) children() []string {
	s.t.Helper()
	names, _, err := s.other.Children(s.ctx, s.dir)
	require.NoError(s.t, err)
	return names
}

// creations returns a function that waits until the node has been made again.
func (s *site) creations(n *node.Node) func() string {
	next, stop := iter.Pull2(n.Creations(s.ctx))
	s.t.Cleanup(stop)
	again := func() string {
		s.t.Helper()
		p, err, _ := next()
		require.NoError(s.t, err)
		return p
	}
	again()
	return again
}

func (s *site) untilErr(n *node.Node, want error) {
	s.t.Helper()
	testkit.Until(s.t, "the node reports "+want.Error(), func() bool { return errors.Is(n.Err(), want) })
}

// cutOff begins an outage, and waits until the client knows.
func (s *site) cutOff() {
	s.relay.Refuse(true)
	testkit.Until(s.t, "the client notices", func() bool { return s.c.State() == framework.Suspended })
}

type mode struct {
	opts      []node.Option
	ephemeral bool
	name      string // a pattern
}

var modes = map[string]mode{
	"ephemeral":  {nil, true, `^n$`},
	"protected":  {[]node.Option{node.WithProtection()}, true, `^_c_[0-9a-f-]{36}-n$`},
	"sequential": {[]node.Option{node.WithSequence()}, true, `^n\d{10}$`},
	"persistent": {[]node.Option{node.WithPersistence()}, false, `^n$`},
	"persistent sequential": {
		[]node.Option{node.WithPersistence(), node.WithSequence(), node.WithProtection()}, false, `^_c_[0-9a-f-]{36}-n\d{10}$`,
	},
}

func inEachMode(t *testing.T, test func(*testing.T, *site, mode)) {
	t.Parallel()
	for name, m := range modes {
		t.Run(name, func(t *testing.T) { test(t, newSite(t), m) })
	}
}

// requireOnly checks that the directory holds n's node and no other.
func (s *site) requireOnly(n *node.Node, m mode, data string) {
	s.t.Helper()
	owner := int64(0)
	if m.ephemeral {
		owner = s.c.SessionID()
	}
	require.Equal(s.t, []string{path.Base(n.Path())}, s.children())
	require.Regexp(s.t, m.name, path.Base(n.Path()))
	s.requireNode(n.Path(), data, owner)
}

func TestNodeReturnsWithItsLatestData(t *testing.T) {
	inEachMode(t, func(t *testing.T, s *site, m mode) {
		n := s.start(m.opts...)
		s.requireOnly(n, m, "first")
		again := s.creations(n)
		require.NoError(t, n.Set(s.ctx, []byte("second")))
		s.requireOnly(n, m, "second")

		_, err := s.other.Commit(s.ctx, framework.DeleteOp(n.Path()), framework.DeleteOp(s.dir))
		require.NoError(t, err)
		again()
		s.requireOnly(n, m, "second")
		require.NoError(t, n.Err())

		require.NoError(t, n.Close())
		exists, _, err := s.other.Exists(s.ctx, n.Path())
		require.NoError(t, err)
		require.False(t, exists)
		require.ErrorIs(t, n.Err(), node.ErrClosed)
		require.ErrorIs(t, n.Set(s.ctx, nil), node.ErrClosed)
		require.ErrorIs(t, n.Await(s.ctx), node.ErrClosed)
		require.NoError(t, n.Close())
	})
}

func TestAnotherSessionsNodeIsAwaitedAndNeverTouched(t *testing.T) {
	s := newSite(t)
	owner := testkit.Client(t)
	_, err := owner.Create(s.ctx, s.path, []byte("theirs"), framework.Ephemeral())
	require.NoError(t, err)

	s.relay.Record()
	impatient, cancel := context.WithCancel(s.ctx)
	first := s.starting(impatient)
	testkit.Until(t, "the node has been read", func() bool { return len(s.relay.Traffic().Under(s.path)) >= 2 })
	cancel()
	_, err = first.Result()
	require.ErrorIs(t, err, context.Canceled)

	second := s.starting(s.ctx)
	testkit.Until(t, "it has been read again", func() bool { return len(s.relay.Traffic().Under(s.path)) >= 4 })
	assert.Zero(t, s.requireNode(s.path, "theirs", owner.SessionID()).Version)
	require.False(t, second.Done())
	testkit.Expire(t, owner)
	defer second.Must(t).Close()
	s.requireNode(s.path, "first", s.c.SessionID())
}

func TestUsurperIsReportedAndOutlivesClose(t *testing.T) {
	s := newSite(t)
	n := s.start()
	_, err := s.other.Commit(s.ctx, framework.DeleteOp(s.path), framework.CreateOp(s.path, []byte("theirs"), framework.Ephemeral()))
	require.NoError(t, err)
	s.untilErr(n, node.ErrTaken)

	brief, cancel := context.WithTimeout(s.ctx, 20*time.Millisecond)
	defer cancel()
	err = n.Await(brief)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorIs(t, err, node.ErrTaken)
	require.NoError(t, n.Close())
	s.requireNode(s.path, "theirs", s.other.SessionID())
}

func TestOneClientsNodesTakeTurns(t *testing.T) {
	s := newSite(t)
	n := s.start()
	brief, cancel := context.WithTimeout(s.ctx, 50*time.Millisecond)
	defer cancel()
	_, err := node.Start(brief, s.c, s.path, []byte("rival"))
	require.ErrorIs(t, err, context.DeadlineExceeded)
	old := s.requireNode(s.path, "first", s.c.SessionID())

	// The successor must not be hit by a delete that is still to come.
	s.cutOff()
	require.NoError(t, n.Close())
	next := s.starting(s.ctx)
	s.relay.Heal()
	defer next.Must(t).Close()
	require.Greater(t, s.requireNode(s.path, "first", s.c.SessionID()).Czxid, old.Czxid)
}

func TestReusedNumberIsNotMistakenForOurs(t *testing.T) {
	s := newSite(t)
	n := s.start(node.WithSequence())
	old, again := n.Path(), s.creations(n)
	_, err := s.c.Commit(s.ctx, framework.DeleteOp(old), framework.CreateOp(old, []byte("theirs"), framework.Ephemeral()))
	require.NoError(t, err)
	require.NotEqual(t, old, again())
	s.requireNode(old, "theirs", s.c.SessionID())
}

func TestOutsideEdits(t *testing.T) {
	for want, opts := range map[string][]node.Option{"first": nil, "edited": {node.WithOutsideEdits()}} {
		t.Run(want, func(t *testing.T) {
			s := newSite(t)
			n := s.start(opts...)
			again := s.creations(n)
			s.relay.Record()
			_, err := s.other.Set(s.ctx, s.path, []byte("edited"))
			require.NoError(t, err)
			testkit.Until(t, "the edit has been read", func() bool {
				return len(s.relay.Traffic().Under(s.path)) >= 3 && string(n.Data()) == want
			})
			require.NoError(t, s.other.Delete(s.ctx, s.path, framework.IfVersion(1)), "the edit is not undone")
			again()
			s.requireNode(s.path, want, s.c.SessionID())
		})
	}
}

func TestPersistentNodeInTheWay(t *testing.T) {
	s := newSite(t)
	s.create(s.path, "theirs")
	_, err := node.Start(s.ctx, s.c, s.path, nil)
	require.ErrorIs(t, err, node.ErrTaken)
	s.requireNode(s.path, "theirs", 0)

	s.start(node.WithPersistence())
	s.requireNode(s.path, "first", 0)
}

func TestRefusals(t *testing.T) {
	s := newSite(t)
	for want, opts := range map[string][]node.Option{
		"needs WithProtection": {node.WithPersistence(), node.WithSequence()},
		"cannot go with":       {node.WithPersistence(), node.WithTTL(time.Hour)},
		"under a millisecond":  {node.WithTTL(0)},
		"has a slash":          {node.WithTTL(time.Hour), node.WithTouchName("a/b")},
		"does not exist":       {node.WithoutParents()},
	} {
		_, err := node.Start(s.ctx, s.c, s.path+"/deeper", nil, opts...)
		assert.ErrorContains(t, err, want)
	}
	for _, bad := range []string{"/", "n", ""} {
		_, err := node.Start(s.ctx, s.c, bad, nil)
		assert.ErrorIs(t, err, zk.ErrInvalidPath)
	}
	require.Empty(t, s.children())

	n := s.start(node.WithACL(zk.WorldACL(zk.PermRead)...))
	require.ErrorIs(t, n.Set(s.ctx, make([]byte, 1<<20)), framework.ErrTooLarge)
	require.ErrorIs(t, n.Set(s.ctx, []byte("forbidden")), zk.ErrNoAuth)
	require.NoError(t, n.Await(s.ctx))
	require.Equal(t, "first", string(n.Data()))
}

func TestKeeperOutlastsARefusal(t *testing.T) {
	s := newSite(t)
	n := s.start()
	allow := func(rights int32) {
		_, err := s.other.SetACL(s.ctx, s.dir, zk.WorldACL(rights))
		require.NoError(t, err)
	}
	allow(zk.PermAll &^ zk.PermCreate)
	require.NoError(t, s.other.Delete(s.ctx, s.path))
	s.untilErr(n, zk.ErrNoAuth)
	allow(zk.PermAll)
	require.NoError(t, n.Await(s.ctx))
	s.requireNode(s.path, "first", s.c.SessionID())
}

func TestNamespacedAndCompressed(t *testing.T) {
	s := newSite(t)
	view, err := s.c.Compressed().Namespace(s.dir)
	require.NoError(t, err)
	n, err := node.Start(s.ctx, view, "/", []byte("first"), node.WithSequence())
	require.NoError(t, err)
	defer n.Close()
	require.NoError(t, n.Set(s.ctx, []byte("second")))
	require.Equal(t, "/0000000000", n.Path())
	data, stat, err := s.other.Compressed().Get(s.ctx, s.dir+n.Path())
	require.NoError(t, err)
	require.Equal(t, "second", string(data))
	require.EqualValues(t, 1, stat.Version)
}

func TestTTLNodeIsTouchedWhileKeptAndThenExpires(t *testing.T) {
	s := newSite(t)
	n := s.start(node.WithTTL(600 * time.Millisecond))
	for touch, err := range s.other.Watch(s.ctx, s.path+"/touch") {
		require.NoError(t, err)
		if touch.Stat != nil && touch.Stat.Version >= 4 {
			break
		}
	}
	require.NoError(t, n.Close())
	testkit.Children(t, s.other, s.dir, 0)
}

func TestTTLNodeOutlivesItsSessionAndItsKeeper(t *testing.T) {
	s := newSite(t)
	opts := []node.Option{node.WithTTL(time.Hour), node.WithTouchName("alive")}
	n := s.start(opts...)
	made := s.requireNode(s.path, "first", 0)
	testkit.Expire(t, s.c)
	require.NoError(t, n.Set(s.ctx, []byte("first")))
	require.NoError(t, n.Close())
	s.start(opts...)
	require.Equal(t, made, s.requireNode(s.path, "first", 0), "neither made again nor written")
	require.Positive(t, s.requireNode(s.path+"/alive", "", 0).Version)
}
