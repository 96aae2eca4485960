package session_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/cache"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/recipes/queue"
	"github.com/docent-go/docent/zktest"
)

// A listener is a Watcher that keeps its events.
type listener struct {
	session.Watcher
	events chan proto.Event
}

func newListener() *listener {
	l := &listener{events: make(chan proto.Event, 1000)}
	l.Notify = func(e proto.Event) { l.events <- e }
	return l
}

func (l *listener) watch(t testing.TB, s *session.Session, kind proto.Kind, path string) {
	call := &session.Call{Op: proto.Op{Kind: kind, Path: path}, Watch: kind != proto.WatchTree, Watcher: &l.Watcher}
	require.NoError(t, session.IgnoreMissing(s.Do(t.Context(), call)[0].Err))
}

func (l *listener) heard() (events []proto.Event) {
	for len(l.events) > 0 {
		events = append(events, <-l.events)
	}
	return events
}

func awaitWatchesOnServer(t *testing.T, server *zktest.Server, n int) {
	testkit.Until(t, fmt.Sprint("the server has ", n, " watches"), func() bool {
		figures, err := server.Command("mntr")
		require.NoError(t, err)
		return strings.Contains(figures, fmt.Sprintf("zk_watch_count\t%d\n", n))
	})
}

func TestWatchesThatNobodyWantsLeaveTheServer(t *testing.T) {
	t.Parallel()
	server := zktest.Start(t, zktest.WithOwnServer())
	ctx := testkit.Context(t)
	c := testkit.Connect(t, server.Addr())
	s := sessionOf(t, c)
	for i := range 200 {
		_, err := c.Create(ctx, fmt.Sprint("/tree/", i), nil, framework.PersistentParents())
		require.NoError(t, err)
	}
	_, err := mutex.New(testkit.Connect(t, server.Addr()), "/lock").Lock(ctx)
	require.NoError(t, err)
	awaitWatchesOnServer(t, server, 1) // The holder's, on its own node.

	kept := newListener()
	kept.watch(t, s, proto.Get, "/tree/7")
	mirror, err := cache.Start(ctx, c, "/tree")
	require.NoError(t, err)
	require.NoError(t, mirror.Close())
	tree := newListener()
	tree.watch(t, s, proto.WatchTree, "/tree")
	s.Unwatch(&tree.Watcher)
	brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	waiter := testkit.Go(t, func(context.Context) (bool, error) {
		_, err := mutex.New(c, "/lock").Lock(brief)
		return true, err
	})
	_, err = queue.New(c, "/no-such-queue").Take(brief)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	_, err = waiter.Result()
	require.ErrorIs(t, err, context.DeadlineExceeded)

	awaitWatchesOnServer(t, server, 2)
	_, err = c.Set(ctx, "/tree/7", nil)
	require.NoError(t, err)
	assert.Equal(t, proto.Event{Type: zk.EventNodeDataChanged, Path: "/tree/7"}, testkit.Receive(t, kept.events))
}

// On this server, as on all before 3.9, the data watch would take the recursive one's place.
func TestADataWatchDoesNotDestroyARecursiveOne(t *testing.T) {
	t.Parallel()
	c := testkit.Client(t)
	s := sessionOf(t, c)
	ctx := testkit.Context(t)
	path, err := c.Create(ctx, testkit.Path(), []byte("x"))
	require.NoError(t, err)
	tree := newListener()
	data := newListener()
	s.Do(ctx,
		&session.Call{Op: proto.Op{Kind: proto.WatchTree, Path: path}, Watcher: &tree.Watcher},
		&session.Call{Op: proto.Op{Kind: proto.Get, Path: path}, Watch: true, Watcher: &data.Watcher})
	for range 3 {
		_, err = c.Set(ctx, path, []byte("y"))
		require.NoError(t, err)
	}
	assert.Len(t, tree.heard(), 3)
	assert.Len(t, data.heard(), 1)
}

// Listeners set and give up watches of every kind on one path, at any point of the delay before a
// removal. Each must hear exactly what it has asked for.
func TestWatchesOnOnePathDoNotDisturbEachOther(t *testing.T) {
	kinds := []proto.Kind{proto.Get, proto.Exists, proto.Children, proto.WatchTree}
	type action struct {
		Listener, Choice int
		Pause            time.Duration
	}
	actions := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) action {
		return action{
			rapid.IntRange(0, 2).Draw(t, "listener"), rapid.IntRange(0, 7).Draw(t, "choice"),
			rapid.SampledFrom([]time.Duration{0, 0, 499900 * time.Microsecond, time.Second}).Draw(t, "pause"),
		}
	}), 30, 30)
	for seed := range 100 {
		simulate(t, func(sc *scene) {
			sc.create("/a/child", 1)
			s := sessionOf(sc.T, sc.client())
			listeners := []*listener{newListener(), newListener(), newListener()}
			wants := []map[proto.Kind]bool{{}, {}, {}}
			// change has the server apply ops, and requires each listener to hear the events that it wants.
			change := func(op proto.Op, usedUp []proto.Kind) {
				require.NoError(sc, s.Do(sc.Context(), session.Atomic(op))[0].Err)
				for i, l := range listeners {
					expected := 0
					if wants[i][proto.WatchTree] {
						expected++
					}
					fired := false
					for _, kind := range usedUp {
						fired = fired || wants[i][kind]
						delete(wants[i], kind)
					}
					if fired && (op.Kind == proto.Create || expected == 0) {
						expected++
					}
					require.Len(sc, l.heard(), expected, "seed %d", seed)
				}
			}
			for _, a := range actions.Example(seed) {
				time.Sleep(a.Pause)
				switch l := listeners[a.Listener]; a.Choice {
				case 0, 1, 2, 3:
					l.watch(sc, s, kinds[a.Choice], "/a")
					wants[a.Listener][kinds[a.Choice]] = true
					for i, other := range listeners {
						if kinds[a.Choice] == proto.WatchTree && wants[i][proto.Children] {
							require.Len(sc, other.heard(), 1, "its child watch has gone, so it is told to look again")
							other.watch(sc, s, proto.Children, "/a")
						}
					}
				case 4, 5:
					s.Unwatch(&l.Watcher)
					clear(wants[a.Listener])
				case 6:
					change(proto.Op{Kind: proto.Set, Path: "/a", Version: proto.AnyVersion}, kinds[:2])
				case 7:
					change(proto.Op{Kind: proto.Create, Path: "/a/n", ACL: zk.WorldACL(zk.PermAll), Flags: zk.FlagSequence}, kinds[2:3])
				}
			}
		})
	}
}

func TestAServerThatLacksTheRemovalOfWatchesIsNotAskedAgain(t *testing.T) {
	simulate(t, func(sc *scene) {
		s := sessionOf(sc.T, sc.client())
		asked := 0
		sc.editRequests(func(r zktest.Request, _ int) fate {
			if r.Op != zktest.OpRemoveWatches {
				return fate{}
			}
			asked++
			return fate{code: proto.Unimplemented}
		})
		for i := range 3 {
			l := newListener()
			l.watch(sc, s, proto.Exists, fmt.Sprint("/", i))
			s.Unwatch(&l.Watcher)
			time.Sleep(time.Second)
		}
		sc.editRequests(nil)
		assert.Equal(sc, 1, asked)
	})
}
