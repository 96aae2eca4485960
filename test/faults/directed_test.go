package faults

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

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/election"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/recipes/rwlock"
	"github.com/docent-go/docent/recipes/semaphore"
	"github.com/docent-go/docent/test/internal/history"
	"github.com/docent-go/docent/test/internal/workload"
	"github.com/docent-go/docent/zktest"
)

// TestEnsemble plays one fault at a time. Its members never give up on a silent link by
// themselves, so one that is cut off keeps answering for as long as a test needs.
func TestEnsemble(t *testing.T) {
	t.Parallel()
	ensemble := startEnsemble(t, 2*testkit.Patience)
	for _, test := range []struct {
		name string
		run  func(*testing.T, quorum)
	}{
		{"HolderOnIsolatedFollowerIsToldFirst", func(t *testing.T, q quorum) { toldFirst(t, q, q.followers[0], zktest.Silently) }},
		{"HolderOnDeposedLeaderIsToldFirst", func(t *testing.T, q quorum) { toldFirst(t, q, q.leader, zktest.OneSided) }},
		{"LockTakenInShortStallIsToldFirst", func(t *testing.T, q quorum) { toldFirstAfterStall(t, q, shortStall) }},
		{"LockTakenInLongStallIsToldFirst", func(t *testing.T, q quorum) { toldFirstAfterStall(t, q, longStall) }},
		{"LossOfQuorumSuspendsAndThenLoses", lossOfQuorumSuspendsAndThenLoses},
		{"OneLeaderThroughRepeatedLossOfQuorum", oneLeaderThroughRepeatedLossOfQuorum},
		{"RollingRestartCostsNothing", rollingRestartCostsNothing},
		{"SemaphoreResumesAfterFullStop", semaphoreResumesAfterFullStop},
	} {
		t.Run(test.name, func(t *testing.T) {
			defer ensemble.Heal()
			test.run(t, testkit.Must(settled(testkit.Context(t), ensemble))(t))
		})
	}
}

func connect(t *testing.T, timeout time.Duration, members ...*zktest.Server) *framework.Client {
	var addrs []string
	for _, m := range members {
		addrs = append(addrs, m.Addr())
	}
	return testkit.Connect(t, strings.Join(addrs, ","), framework.WithSessionTimeout(timeout))
}

func toldFirst(t *testing.T, q quorum, member *zktest.Server, how zktest.Isolation) {
	ctx, path, h := testkit.Context(t), testkit.Path(), record(t, 0, q.Ensemble)
	line := h.Line(path, 1)
	lock := func(name string, c *framework.Client) *lease.Lease {
		a := line.Call(name, "mutex", 1)
		held := testkit.Must(mutex.New(c, path).Lock(ctx))(t)
		line.Grant(a, held, workload.SessionOf(c))
		return held
	}
	rival, bystander := connect(t, longTimeout, q.others(member)...), connect(t, longTimeout, member)

	held := lock("holder", connect(t, timeout, member))
	require.NoError(t, q.Isolate(member, how))
	func() {
		defer h.CutOff("holder")()
		lock("rival", rival)
	}()
	workload.Judge(t, h)
	testkit.Receive(t, held.Context().Done())
	assert.ErrorIs(t, context.Cause(held.Context()), lease.ErrLost)

	marker := testkit.Must(rival.Create(ctx, testkit.Path(), nil))(t)
	exists, _, err := bystander.Exists(ctx, marker)
	require.NoError(t, err, "the member should still answer, or the holder had an easy warning")
	assert.False(t, exists, "the member should be cut off")
	q.Heal() // so that the clients can close their sessions
}

// Curator's TestWithCluster.testSplitBrain.
func lossOfQuorumSuspendsAndThenLoses(t *testing.T, q quorum) {
	c := connect(t, timeout, q.leader)
	ctx, session := testkit.Context(t), c.SessionID()
	states := c.States(ctx)
	require.NoError(t, q.breakQuorum())
	var seen []framework.State
	for state := range states {
		if seen = append(seen, state); state == framework.Lost {
			break
		}
	}
	require.GreaterOrEqual(t, len(seen), 2)
	assert.Equal(t, []framework.State{framework.Suspended, framework.Lost}, seen[len(seen)-2:])

	q.Heal()
	testkit.Until(t, "the client has a new session", func() bool { return c.SessionID() != 0 && c.SessionID() != session })
}

// inBackground runs fn until the function that it returns is called, or the test ends.
func inBackground(t *testing.T, fn func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { fn(ctx) })
	t.Cleanup(running.Wait)
	return func() {
		cancel()
		running.Wait()
	}
}

// stand runs for election, and leads for as long as it may. It tells onTerm of each term.
func stand(t *testing.T, c *framework.Client, path, id string, onTerm func(*lease.Lease)) {
	inBackground(t, func(ctx context.Context) {
		err := election.New(c, path, id).Run(ctx, func(ctx context.Context) error {
			term, _ := lease.FromContext(ctx)
			onTerm(term)
			<-ctx.Done()
			return nil
		})
		assert.ErrorIs(t, err, context.Canceled)
	})
}

func oneLeaderThroughRepeatedLossOfQuorum(t *testing.T, q quorum) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	path, h := testkit.Path(), record(t, 0, q.Ensemble)
	line, ids := h.Line(path, 1), []string{"a", "b", "c", "d", "e", "f"}
	var mu sync.Mutex
	var terms []*lease.Lease
	for _, id := range ids {
		c := connect(t, timeout, q.Members()...)
		stand(t, c, path, id, func(term *lease.Lease) {
			line.Grant(line.Call(id, "election", 1), term, workload.SessionOf(c))
			mu.Lock()
			defer mu.Unlock()
			terms = append(terms, term)
		})
	}
	observer := connect(t, longTimeout, q.Members()...)
	awaitLeader := func() (term *lease.Lease) {
		testkit.Until(t, "one leads, and each of the six has one node", func() bool {
			all, _ := election.New(observer, path, "").Participants(ctx)
			var standing []string
			for _, p := range all {
				standing = append(standing, string(p.Data))
			}
			slices.Sort(standing)
			mu.Lock()
			defer mu.Unlock()
			i := slices.IndexFunc(terms, func(l *lease.Lease) bool { return l.Context().Err() == nil })
			if i >= 0 {
				term = terms[i]
			}
			return i >= 0 && slices.Equal(standing, ids)
		})
		return term
	}
	for _, long := range []bool{false, true, false, true} {
		term := awaitLeader()
		require.NoError(t, q.breakQuorum())
		testkit.Until(t, "the ensemble has no leader", func() bool {
			return !strings.Contains(testkit.Must(q.leader.Command("srvr"))(t), "Mode: leader")
		})
		if long {
			testkit.Receive(t, term.Context().Done())
		}
		q.Heal()
		q = testkit.Must(settled(ctx, q.Ensemble))(t)
	}
	awaitLeader()
	testkit.Children(t, observer, path, len(ids))
	workload.Judge(t, h)
}

// It covers Curator's TestWithCluster.testSessionSurvives, by the plain ephemeral node.
func rollingRestartCostsNothing(t *testing.T, q quorum) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	root := testkit.Path()
	holder, waiter := connect(t, longTimeout, q.Members()...), connect(t, longTimeout, q.Members()...)
	session, states := holder.SessionID(), holder.States(ctx)
	ephemeral := testkit.Must(holder.Create(ctx, root+"/ephemeral", nil, framework.Ephemeral(), framework.Parents()))(t)

	type duel struct {
		dir   string
		held  *lease.Lease
		next  *testkit.Future[*lease.Lease]
		nodes []string
	}
	var duels []duel
	queue := func(first, second lease.NamedLocker, nodes int) {
		held := testkit.Must(first.Lock(ctx))(t)
		next := testkit.Go(t, func(context.Context) (*lease.Lease, error) { return second.Lock(ctx) })
		duels = append(duels, duel{first.Name(), held, next, testkit.Children(t, waiter, first.Name(), nodes)})
	}
	queue(mutex.New(holder, root+"/m"), mutex.New(waiter, root+"/m"), 2)
	queue(rwlock.New(holder, root+"/r").RLocker(), rwlock.New(waiter, root+"/r"), 2)
	queue(rwlock.New(holder, root+"/w"), rwlock.New(waiter, root+"/w").RLocker(), 2)
	queue(semaphore.New(holder, root+"/s", 3).Locker(2), semaphore.New(waiter, root+"/s", 3).Locker(2), 4)

	var terms atomic.Int32
	var leader atomic.Pointer[lease.Lease]
	for i, c := range []*framework.Client{holder, waiter} {
		stand(t, c, root+"/e", fmt.Sprint(i), func(term *lease.Lease) {
			leader.Store(term)
			terms.Add(1)
		})
		testkit.Children(t, c, root+"/e", i+1)
	}
	testkit.Until(t, "one leads", func() bool { return terms.Load() > 0 })

	require.NoError(t, q.roll(ctx, append(q.followers, q.leader)))
	for state := range states {
		if state == framework.Reconnected {
			break
		}
	}
	require.NoError(t, ctx.Err(), "the holder should have had to reconnect")

	_, stat, err := holder.Get(ctx, ephemeral)
	require.NoError(t, err)
	assert.Equal(t, session, stat.EphemeralOwner)
	testkit.Must(holder.Commit(ctx, framework.Guard(leader.Load())))(t)
	assert.EqualValues(t, 1, terms.Load(), "terms begun")
	for _, d := range duels {
		testkit.Must(holder.Commit(ctx, framework.Guard(d.held)))(t)
		assert.Equal(t, d.nodes, testkit.Children(t, holder, d.dir, len(d.nodes)), "places in line")
		assert.False(t, d.next.Done(), d.dir)
		assert.NoError(t, d.held.Release(ctx))
		d.next.Must(t)
	}
}

// Curator's TestInterProcessSemaphoreCluster.testCluster.
func semaphoreResumesAfterFullStop(t *testing.T, q quorum) {
	const clients, permits = 20, 3
	path, h := testkit.Path(), record(t, 0, q.Ensemble)
	line := h.Line(path, permits)
	var lastGrant [clients]atomic.Int64 // when each client's latest granted attempt was called
	var all []*framework.Client
	var stops []func()
	for i := range clients {
		c := connect(t, timeout, q.Members()...)
		all, stops = append(all, c), append(stops, inBackground(t, func(ctx context.Context) {
			for testkit.Rest(ctx, tick) {
				a := line.Call(fmt.Sprint("client ", i), "semaphore", 1)
				held, err := semaphore.New(c, path, permits).Acquire(ctx, 1)
				if err != nil {
					assert.ErrorIs(t, err, context.Canceled)
					return
				}
				line.Grant(a, held, workload.SessionOf(c))
				lastGrant[i].Store(int64(a.Called))
				testkit.Rest(held.Context(), tick/4)
				if err := held.Release(ctx); !errors.Is(err, lease.ErrLost) {
					assert.NoError(t, err)
				}
			}
		}))
	}
	servedSince := func(since history.Time) (n int) {
		for i := range lastGrant {
			if lastGrant[i].Load() > int64(since) {
				n++
			}
		}
		return n
	}
	testkit.Until(t, "every client has been served", func() bool { return servedSince(0) == clients })

	require.NoError(t, together((*zktest.Server).Stop, q.Members()...))
	stopped := h.Now()
	for _, c := range all {
		testkit.Until(t, "the client has given up its session", func() bool { return c.SessionID() == 0 })
	}
	assert.Zero(t, servedSince(stopped), "clients served with no server running")

	require.NoError(t, together((*zktest.Server).Restart, q.Members()...))
	testkit.Until(t, "every client has been served again", func() bool { return servedSince(stopped) == clients })
	for _, stop := range stops {
		stop()
	}
	testkit.Children(t, all[0], path+"/leases", 0)
	workload.Judge(t, h)
}
