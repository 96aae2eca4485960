package zkmodel_test

import (
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/internal/zkmodel"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The ensembles here have ZooKeeper's usual settings.
const (
	tick        = 2 * time.Second
	syncTimeout = 5 * tick
	latency     = time.Millisecond
	// moment is enough for any request that nothing holds up.
	moment = 20 * latency

	followerA, followerB, firstLeader = 0, 1, 2
)

var (
	start   = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	openACL = zk.WorldACL(zk.PermAll)
)

// A world is an ensemble with its clock and the transactions that it has committed.
type world struct {
	*zkmodel.Ensemble
	*zkmodel.Clock
	t       *testing.T
	history []*zkmodel.Txn
}

func newWorld(t *testing.T, servers int) *world {
	w := &world{Clock: zkmodel.NewClock(start), t: t}
	w.Ensemble = zkmodel.New(w.Clock, zkmodel.Config{
		Servers:   servers,
		Latency:   func() time.Duration { return latency },
		Committed: func(txn *zkmodel.Txn) { w.history = append(w.history, txn) },
	})
	return w
}

// until runs the world until done, and returns how long that took.
func (w *world) until(done func() bool) time.Duration {
	w.t.Helper()
	began := w.Elapsed()
	for !done() {
		require.True(w.t, w.Step())
		require.Less(w.t, w.Elapsed()-began, time.Hour, "the condition never held")
	}
	return w.Elapsed() - began
}

func (w *world) exists(path string) bool {
	_, _, ok := w.Node(path)
	return ok
}

// A client keeps what it receives on one connection.
type client struct {
	*zkmodel.Conn
	world    *world
	greeting *zkmodel.Greeting
	replies  []*zkmodel.Reply
	events   []zkmodel.Event
	hungUp   bool
}

func (c *client) Greeted(g zkmodel.Greeting) { c.greeting = &g }
func (c *client) Replied(r *zkmodel.Reply)   { c.replies = append(c.replies, r) }
func (c *client) Notified(e zkmodel.Event)   { c.events = append(c.events, e) }
func (c *client) HungUp()                    { c.hungUp = true }

func (w *world) dial(server int, h zkmodel.Handshake) *client {
	c := &client{world: w}
	c.Conn = w.Connect(server, h, c)
	w.Advance(moment)
	return c
}

func (w *world) open(server int, timeout time.Duration) *client {
	w.t.Helper()
	c := w.dial(server, zkmodel.Handshake{Timeout: timeout})
	require.NotNil(w.t, c.greeting)
	return c
}

// resume opens another connection for the client's session.
func (c *client) resume(server int) *client {
	g := c.greeting
	return c.world.dial(server, zkmodel.Handshake{SessionID: g.SessionID, Password: g.Password, Timeout: g.Timeout})
}

func (c *client) alive() bool { return c.world.Alive(c.greeting.SessionID) }

// try returns the reply to a request, or nil if none comes in a moment.
func (c *client) try(r *zkmodel.Request) *zkmodel.Reply {
	c.Send(r)
	c.world.Advance(moment)
	for _, reply := range c.replies {
		if reply.Request == r {
			return reply
		}
	}
	return nil
}

// must returns the reply to a request that has to succeed.
func (c *client) must(r *zkmodel.Request) *zkmodel.Reply {
	c.world.t.Helper()
	reply := c.try(r)
	require.NotNil(c.world.t, reply)
	require.Equal(c.world.t, zkmodel.OK, reply.Code)
	return reply
}

// keepSending sends a request five times a second until the server hangs up.
func (c *client) keepSending(r *zkmodel.Request) {
	if !c.hungUp {
		c.Send(r)
		c.world.After(200*time.Millisecond, func() { c.keepSending(r) })
	}
}

func create(path string, flags int32) *zkmodel.Request {
	return &zkmodel.Request{Op: zkmodel.OpCreate, Path: path, Flags: flags, ACL: openACL}
}

func remove(path string) *zkmodel.Request {
	return &zkmodel.Request{Op: zkmodel.OpDelete, Path: path, Version: zkmodel.AnyVersion}
}

func exists(path string) *zkmodel.Request { return &zkmodel.Request{Op: zkmodel.OpExists, Path: path} }

func syncRoot() *zkmodel.Request { return &zkmodel.Request{Op: zkmodel.OpSync, Path: "/"} }
