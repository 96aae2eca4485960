package framework_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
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

var worldACL = zk.WorldACL(zk.PermAll)

// zkConn leaves the connection for the client's Close to end.
func zkConn(t *testing.T, c *framework.Client) (*zk.Conn, <-chan zk.Event) {
	t.Helper()
	conn, events, err := c.ZKConn()
	require.NoError(t, err)
	return conn, events
}

func zkCreate(t *testing.T, conn *zk.Conn, path string, flags int32) string {
	t.Helper()
	return testkit.Must(conn.Create(path, []byte("first"), flags, worldACL))(t)
}

// awaitZKState reads events up to one with this state, and returns those about nodes.
func awaitZKState(t *testing.T, events <-chan zk.Event, state zk.State) (aboutNodes []zk.Event) {
	t.Helper()
	for {
		event := testkit.Receive(t, events)
		require.NotZero(t, event, "the events ended before %v", state)
		if event.Type != zk.EventSession {
			aboutNodes = append(aboutNodes, event)
		} else if event.State == state {
			return aboutNodes
		}
	}
}

// requireSame requires the library's own error value, which its users compare with ==.
func requireSame(t *testing.T, want, got error) {
	t.Helper()
	require.Same(t, want, got)
}

func TestZKConnWorksBelowTheChrootAndNamespace(t *testing.T) {
	chroot := testkit.Path()
	outside := testkit.Client(t)
	c := testkit.Must(testkit.Connect(t, testkit.Server(t).Addr()+chroot).Namespace("/ns"))(t)
	conn, _ := zkConn(t, c)
	require.Equal(t, c.SessionID(), conn.SessionID())
	require.Equal(t, zk.StateHasSession, conn.State())

	_, _, err := conn.Get("/a")
	requireSame(t, zk.ErrNoNode, err)
	require.Equal(t, "/a", zkCreate(t, conn, "/a", 0))
	require.Equal(t, "/a/0000000000", zkCreate(t, conn, "/a/", zk.FlagSequence))
	require.Equal(t, "/0000000001", zkCreate(t, conn, "/", zk.FlagSequence))
	require.Equal(t, "/a", testkit.Must(conn.Sync("/a"))(t))
	data, stat, changed, err := conn.GetW("/a")
	require.NoError(t, err)
	want, wantStat := get(t, outside, chroot+"/ns/a")
	require.Equal(t, want, string(data))
	require.Equal(t, wantStat, stat)
	_, _, listed, err := conn.ChildrenW("/")
	require.NoError(t, err)

	results, err := conn.Multi(
		&zk.CheckVersionRequest{Path: "/a"},
		&zk.SetDataRequest{Path: "/a"},
		&zk.CreateRequest{Path: "/b", Acl: worldACL, Flags: zk.FlagContainer},
		&zk.DeleteRequest{Path: "/0000000001"})
	require.NoError(t, err)
	require.EqualValues(t, 1, results[1].Stat.Version)
	require.Equal(t, "/b", results[2].String)
	require.Len(t, changed, 1, "the event must come before the reply")
	require.Equal(t, zk.Event{Type: zk.EventNodeDataChanged, State: zk.StateSyncConnected, Path: "/a"}, <-changed)
	require.Equal(t, "/", testkit.Receive(t, listed).Path)

	results, err = conn.Multi(&zk.SetDataRequest{Path: "/a", Version: -1}, &zk.DeleteRequest{Path: "/c"}, &zk.DeleteRequest{Path: "/b"})
	requireSame(t, zk.ErrNoNode, err)
	require.NoError(t, results[0].Error)
	requireSame(t, zk.ErrNoNode, results[1].Error)
	require.EqualError(t, results[2].Error, "unknown error: -2")
	for _, path := range []string{"", "b", "/b/", "/../b"} {
		_, err = conn.Multi(&zk.DeleteRequest{Path: path})
		requireSame(t, zk.ErrBadArguments, err)
	}
	require.Empty(t, testkit.Must(conn.Multi())(t))

	readOnly := zk.WorldACL(zk.PermRead)
	testkit.Must(conn.SetACL("/b", readOnly, 0))(t)
	acl, _, err := conn.GetACL("/b")
	require.NoError(t, err)
	require.Equal(t, readOnly, acl)
	_, err = conn.Set("/b", nil, -1)
	requireSame(t, zk.ErrNoAuth, err)
}

func TestZKConnMakesContainersAndTTLNodes(t *testing.T) {
	c := testkit.Client(t)
	conn, _ := zkConn(t, c)
	plain := zkCreate(t, conn, testkit.Path(), zk.FlagContainer)
	container := testkit.Must(conn.CreateContainer(testkit.Path(), nil, zk.FlagContainer, worldACL))(t)
	for _, dir := range []string{plain, container} {
		require.NoError(t, conn.Delete(zkCreate(t, conn, dir+"/child", 0), -1))
	}
	awaitGone(t, c, container)
	awaitGone(t, c, testkit.Must(conn.CreateTTL(testkit.Path(), nil, zk.FlagTTL, worldACL, 100*time.Millisecond))(t))
	require.True(t, exists(t, c, plain), "a server never removes what a plain create has made")
}

func TestZKConnTellsNullFromEmptyData(t *testing.T) {
	own, _, err := zk.Connect([]string{testkit.Server(t).Addr()}, 10*time.Second, zk.WithLogInfo(false))
	require.NoError(t, err)
	defer own.Close()
	conn, _ := zkConn(t, testkit.Client(t))
	for _, want := range [][]byte{nil, {}} {
		data, _, err := conn.Get(testkit.Must(own.Create(testkit.Path(), want, 0, worldACL))(t))
		require.NoError(t, err)
		require.Equal(t, want, data)
	}
}

func TestZKConnOfACompressedView(t *testing.T) {
	c := testkit.Client(t)
	conn, _ := zkConn(t, c.Compressed())
	path := zkCreate(t, conn, testkit.Path(), 0)
	stored, _ := get(t, c.Compressed(), path)
	require.Equal(t, "first", stored)
	data, _, err := conn.Get(path)
	require.NoError(t, err)
	require.Equal(t, "first", string(data))
	_, _, err = conn.Get(create(t, c, testkit.Path(), "plain"))
	requireSame(t, zk.ErrAPIError, err)
}

func TestZKConnWatchesSurviveAnOutage(t *testing.T) {
	c, relay := testkit.Relayed(t)
	conn, events := zkConn(t, c)
	other, _ := zkConn(t, testkit.Client(t))
	dir := zkCreate(t, other, testkit.Path(), 0)
	for _, name := range []string{"/set", "/deleted", "/replaced", "/parent", "/quiet"} {
		zkCreate(t, other, dir+name, 0)
		_, _, _, err := conn.GetW(dir + name)
		require.NoError(t, err)
		_, _, _, err = conn.ChildrenW(dir + name)
		require.NoError(t, err)
	}
	_, _, created, err := conn.ExistsW(dir + "/created")
	require.NoError(t, err)
	_, _, missing, err := conn.ExistsW(dir + "/missing")
	require.NoError(t, err)
	_, _, quiet, err := conn.GetW(dir + "/quiet")
	require.NoError(t, err)

	relay.Refuse(true)
	awaitZKState(t, events, zk.StateDisconnected)
	_, _, err = conn.Get(dir)
	requireSame(t, zk.ErrNoServer, err)
	testkit.Must(other.Set(dir+"/set", nil, -1))(t)
	require.NoError(t, other.Delete(dir+"/deleted", -1))
	require.NoError(t, other.Delete(dir+"/replaced", -1))
	for _, name := range []string{"/replaced", "/parent/child", "/created"} {
		zkCreate(t, other, dir+name, 0)
	}
	relay.Heal()
	awaitZKState(t, events, zk.StateHasSession)
	testkit.Must(conn.Sync(dir))(t)
	require.Len(t, created, 1, "the event must come before any reply")

	relay.Reset()
	var fired []string
	for _, event := range awaitZKState(t, events, zk.StateHasSession) {
		fired = append(fired, fmt.Sprint(event.Type, " ", strings.TrimPrefix(event.Path, dir)))
	}
	require.ElementsMatch(t, []string{
		"EventNodeDataChanged /set", "EventNodeDeleted /deleted", "EventNodeDeleted /replaced",
		"EventNodeChildrenChanged /parent", "EventNodeCreated /created",
	}, fired)
	testkit.Must(conn.Sync(dir))(t)
	require.Empty(t, events, "each watch fires once")

	testkit.Must(other.Set(dir+"/quiet", nil, -1))(t)
	require.Equal(t, zk.EventNodeDataChanged, testkit.Receive(t, quiet).Type)
	zkCreate(t, other, dir+"/missing", 0)
	require.Equal(t, zk.EventNodeCreated, testkit.Receive(t, missing).Type)
	require.Equal(t, c.SessionID(), conn.SessionID())
}

func TestZKConnShowsNoChangeBeforeItsEvent(t *testing.T) {
	c, relay := testkit.Relayed(t)
	conn, _ := zkConn(t, c)
	other, _ := zkConn(t, testkit.Client(t))
	path := zkCreate(t, other, testkit.Path(), 0)
	read := func() (stat *zk.Stat, changed <-chan zk.Event) {
		testkit.Until(t, "a read succeeds", func() bool {
			var err error
			_, stat, changed, err = conn.GetW(path)
			return err == nil
		})
		return stat, changed
	}
	for range 20 {
		before, changed := read()
		relay.Reset()
		testkit.Must(other.Set(path, nil, -1))(t)
		after, _ := read()
		require.Greater(t, after.Version, before.Version)
		require.Len(t, changed, 1)
	}
}

func TestZKConnRepeatsNoRequest(t *testing.T) {
	c, relay := testkit.Relayed(t)
	conn, _ := zkConn(t, c)
	path := zkCreate(t, conn, testkit.Path(), 0)
	relay.DropReply(zktest.Is(zktest.OpSetData))
	_, err := conn.Set(path, nil, -1)
	requireSame(t, zk.ErrConnectionClosed, err)
	_, stat, err := conn.Get(path)
	require.NoError(t, err)
	require.EqualValues(t, 1, stat.Version)
}

func TestZKConnHearsOfALostSession(t *testing.T) {
	c, relay := testkit.Relayed(t)
	conn, events := zkConn(t, c)
	lost := conn.SessionID()
	path := testkit.Path()
	_, _, watch, err := conn.ExistsW(path)
	require.NoError(t, err)

	held, release := relay.HoldRequest(zktest.Is(zktest.OpHandshake))
	relay.Reset()
	testkit.Receive(t, held)
	awaitZKState(t, events, zk.StateDisconnected)
	queued := testkit.Go(t, func(context.Context) (string, error) { return conn.Create(path, nil, zk.FlagEphemeral, worldACL) })
	require.NoError(t, testkit.Server(t).Expire(lost))
	release()

	awaitZKState(t, events, zk.StateExpired)
	event := testkit.Receive(t, watch)
	require.Equal(t, zk.EventNotWatching, event.Type)
	requireSame(t, zk.ErrSessionExpired, event.Err)
	_, err = queued.Result()
	requireSame(t, zk.ErrNoServer, err)
	awaitZKState(t, events, zk.StateHasSession)
	require.NotEqual(t, lost, conn.SessionID())
	require.Equal(t, c.SessionID(), conn.SessionID())
	zkCreate(t, conn, path, zk.FlagEphemeral)
}

func TestZKConnRefusalsLeaveTheSessionAlone(t *testing.T) {
	var log journal
	c, relay := testkit.Relayed(t, log.option(), framework.WithMaxRequestSize(80<<10), framework.WithDigestAuth("ann", "secret"))
	conn, _ := zkConn(t, c)
	dir := zkCreate(t, conn, testkit.Path(), 0)

	_, err := conn.Set(dir, make([]byte, 100<<10), -1)
	requireSame(t, zk.ErrBadArguments, err)
	require.True(t, log.has("request too large"))

	long := dir + "/" + strings.Repeat("x", 50<<10)
	first := zkCreate(t, conn, long, zk.FlagEphemeralSequential)
	_, err = conn.Create(long, nil, zk.FlagEphemeralSequential, worldACL)
	requireSame(t, zk.ErrBadArguments, err)
	_, err = c.Create(testkit.Context(t), long, nil, framework.Ephemeral())
	require.ErrorIs(t, err, framework.ErrEphemeralLimit)
	require.NoError(t, testkit.Client(t).Delete(testkit.Context(t), first))
	zkCreate(t, conn, long, zk.FlagEphemeralSequential)

	require.NoError(t, conn.AddAuth("digest", []byte("ann:secret")))
	requireSame(t, zk.ErrAuthFailed, conn.AddAuth("digest", []byte("bob:hush")))
	require.True(t, log.has("WithDigestAuth"))
	require.False(t, log.has("hush"))
	_, err = conn.Reconfig([]string{"server.1=localhost:1:2"}, -1)
	requireSame(t, zk.ErrReconfigDisabled, err)
	require.Equal(t, 1, relay.Attempts())

	// The library presents its credential again on the next connection.
	relay.Reset()
	testkit.Until(t, "it reconnects", func() bool {
		_, err := conn.Sync(dir)
		return err == nil
	})
}

func TestClosingAZKConnRemovesOnlyItsOwnNodesAndWatches(t *testing.T) {
	c, relay := testkit.Relayed(t)
	conn, events := zkConn(t, c)
	second, _ := zkConn(t, c)
	dir := zkCreate(t, conn, testkit.Path(), 0)
	zkCreate(t, conn, dir+"/alone", zk.FlagEphemeral)
	testkit.Must(conn.Multi(&zk.CreateRequest{Path: dir + "/n-", Acl: worldACL, Flags: zk.FlagEphemeralSequential}))(t)
	seconds := zkCreate(t, second, dir+"/n-", zk.FlagEphemeralSequential)
	require.NoError(t, second.Delete(zkCreate(t, conn, dir+"/reused", zk.FlagEphemeral), -1))
	create(t, c, dir+"/reused", "", framework.Ephemeral())
	for _, flags := range []int32{zk.FlagEphemeral, zk.FlagEphemeralSequential} {
		relay.DropReply(zktest.Is(zktest.OpCreate))
		_, err := conn.Create(dir+"/n-", nil, flags, worldACL)
		requireSame(t, zk.ErrConnectionClosed, err)
		testkit.Must(conn.Sync(dir))(t)
	}
	_, _, watch, err := conn.GetW(dir)
	require.NoError(t, err)

	relay.Record()
	conn.Close()
	children, _, err := second.Children(dir)
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"reused", strings.TrimPrefix(seconds, dir+"/")}, children)
	requireSame(t, zk.ErrClosing, testkit.Receive(t, watch).Err)
	testkit.Until(t, "the events end", func() bool { return testkit.Receive(t, events) == zk.Event{} })
	testkit.Until(t, "the watch is removed", func() bool { return relay.Traffic().Count(zktest.OpRemoveWatches) > 0 })
	require.Equal(t, conn.SessionID(), c.SessionID())
}

func TestAZKConnClosedOfflineStillGivesUpItsLock(t *testing.T) {
	c, relay := testkit.Relayed(t)
	conn, events := zkConn(t, c)
	path := testkit.Path()
	require.NoError(t, zk.NewLock(conn, path, worldACL).Lock())
	m := mutex.New(testkit.Client(t), path)
	_, err := m.TryLock(testkit.Context(t))
	require.Error(t, err)

	relay.Refuse(true)
	awaitZKState(t, events, zk.StateDisconnected)
	conn.Close()
	relay.Heal()
	testkit.Must(m.Lock(testkit.Context(t)))(t)
	require.NoError(t, c.Await(testkit.Context(t)))
	require.Equal(t, conn.SessionID(), c.SessionID())
}

func TestZKLockAndMutexTakeTurnsInOneSession(t *testing.T) {
	c := testkit.Client(t)
	conn, _ := zkConn(t, c) // Nobody reads its events, of which there are more than fit.
	path := create(t, c, testkit.Path(), "")
	const turns = 100
	var inside sync.Mutex
	work := func(context.Context) error {
		if !inside.TryLock() {
			return fmt.Errorf("two holders of %s", path)
		}
		defer inside.Unlock()
		_, err := conn.Sync(path)
		return err
	}
	docent := testkit.Go(t, func(ctx context.Context) (n int, err error) {
		for ; n < turns && err == nil; n++ {
			err = lease.Do(ctx, mutex.New(c, path), work)
		}
		return n, err
	})
	lock := zk.NewLock(conn, path, worldACL)
	for range turns {
		require.NoError(t, lock.Lock())
		require.NoError(t, work(t.Context()))
		require.NoError(t, lock.Unlock())
	}
	docent.Must(t)
}

// A logger that blocks stops the library's reader, and so the whole zk.Conn.
func TestAStuckZKConnHoldsUpNobodyElse(t *testing.T) {
	stuck := &stuckWriter{entered: make(chan struct{}), released: make(chan struct{})}
	defer close(stuck.released)
	c := testkit.Client(t, stuck.option())
	conn, _ := zkConn(t, c)
	path := create(t, c, testkit.Path(), "")
	_, _, _, err := conn.ChildrenW(path)
	require.NoError(t, err)
	testkit.Go(t, func(context.Context) (bool, error) { return true, conn.AddAuth("digest", nil) })
	testkit.Receive(t, stuck.entered)
	require.NoError(t, lease.Do(testkit.Context(t), mutex.New(c, path), func(context.Context) error { return nil }))
}

type stuckWriter struct{ entered, released chan struct{} }

func (w *stuckWriter) option() framework.Option {
	return framework.WithLogger(slog.New(slog.NewTextHandler(w, nil)))
}

func (w *stuckWriter) Write(p []byte) (int, error) {
	if strings.Contains(string(p), "AddAuth") {
		close(w.entered)
		<-w.released
	}
	return len(p), nil
}

func TestZKConnKeepsDirectoriesThatItReliesOn(t *testing.T) {
	c := testkit.Client(t)
	conn, _ := zkConn(t, c)
	written, adopted, unused := testkit.Path(), testkit.Path(), testkit.Path()
	for _, dir := range []string{written, adopted, unused} {
		held := testkit.Must(mutex.New(c, dir+"/lock").Lock(testkit.Context(t)))(t)
		switch dir {
		case written:
			testkit.Must(conn.Set(dir, []byte("parent"), -1))(t)
			testkit.Must(conn.Set(dir+"/lock", []byte("container"), -1))(t)
		case adopted:
			_, err := conn.Create(dir, nil, 0, worldACL)
			requireSame(t, zk.ErrNodeExists, err)
		}
		require.NoError(t, held.Release(testkit.Context(t)))
	}
	other := testkit.Client(t)
	awaitGone(t, other, unused)
	require.NoError(t, c.Close())
	data, _ := get(t, other, written+"/lock")
	require.Equal(t, "container", data)
	require.True(t, exists(t, other, adopted))
}

func TestClosingTheClientEndsItsZKConns(t *testing.T) {
	for _, offline := range []bool{false, true} {
		c, relay := testkit.Relayed(t)
		conn, events := zkConn(t, c)
		_, _, watch, err := conn.ExistsW(testkit.Path())
		require.NoError(t, err)
		if offline {
			relay.Refuse(true)
			awaitZKState(t, events, zk.StateDisconnected)
			late, _ := zkConn(t, c)
			require.NotEqual(t, zk.StateHasSession, late.State())
		}
		began := time.Now()
		require.NoError(t, c.Close())
		if !offline {
			require.Less(t, time.Since(began), time.Second, "the library's Close went unanswered")
		}
		require.Len(t, watch, 1)
		requireSame(t, zk.ErrClosing, (<-watch).Err)
		for range events {
			// The channel must be closed.
		}
		_, _, err = conn.Get("/")
		requireSame(t, zk.ErrConnectionClosed, err)
		_, _, err = c.ZKConn()
		require.ErrorIs(t, err, framework.ErrClosed)
	}
}
