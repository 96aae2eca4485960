package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/test/internal/dice"
	"github.com/docent-go/docent/test/internal/history"
	"github.com/docent-go/docent/test/internal/workload"
	"github.com/docent-go/docent/zktest"
)

const (
	timeout     = workload.Timeout
	longTimeout = workload.LongTimeout
	// syncLimit is above timeout, so that a member which is cut off goes on answering
	// after its clients' sessions have expired.
	syncLimit = 7 * timeout / 4
	tick      = 100 * time.Millisecond

	// patience bounds one fault. A rolling restart is three waits in a row.
	patience = 3 * testkit.Patience

	siteCount = 8

	// A round keeps the workloads other than its locks below this.
	workloadsDir = "/workloads/"
)

// A pace is how hard a round works.
type pace struct {
	workload.Pace
	calm time.Duration // between faults of the ensemble
}

var (
	brief     = pace{Pace: workload.Pace{Pause: 2 * time.Second, Think: 1500 * time.Millisecond, Throng: 12, ThrongHold: 150 * time.Millisecond}}
	sustained = pace{Pace: workload.Pace{Pause: 2 * time.Second, Think: 500 * time.Millisecond, Throng: 40}, calm: 3 * timeout}
)

func startEnsemble(t *testing.T, syncLimit time.Duration) *zktest.Ensemble {
	return zktest.StartEnsemble(t, zktest.WithTick(tick), zktest.WithReaperInterval(10*time.Millisecond),
		// With these two, each restart replays a short log and purges the old ones.
		zktest.WithConfig("snapCount=20000", "autopurge.purgeInterval=1", fmt.Sprint("syncLimit=", int(syncLimit/tick))),
		// Three servers share few cores, on which pools of workers only add hand-offs.
		zktest.WithProperty("zookeeper.nio.numWorkerThreads", "0"),
		zktest.WithProperty("zookeeper.commitProcessor.numWorkerThreads", "0"),
		zktest.WithProperty("zookeeper.digest.enabled", "false"),
	)
}

// A site is a client and its own ways to the servers.
type site struct {
	name    string
	client  *framework.Client
	members []*zktest.Server
	relays  []*zktest.Relay // one to each member
}

func newSite(t *testing.T, name string, members ...*zktest.Server) *site {
	s := &site{name: name, members: members}
	for _, m := range members {
		s.relays = append(s.relays, zktest.NewRelay(t, m.Addr()))
	}
	s.client = testkit.Connect(t, strings.Join(s.addrs(), ","), framework.WithSessionTimeout(timeout))
	return s
}

func clientsOf(sites []*site) (clients []*framework.Client) {
	for _, s := range sites {
		clients = append(clients, s.client)
	}
	return clients
}

func (s *site) addrs() (addrs []string) {
	for _, r := range s.relays {
		addrs = append(addrs, r.Addr())
	}
	return addrs
}

func (s *site) each(do func(*zktest.Relay)) {
	for _, r := range s.relays {
		do(r)
	}
}

// A round plays every fault at least once against fresh clients, and judges the result.
type round struct {
	t        *testing.T
	pace     pace
	root     string
	ensemble *zktest.Ensemble
	observer *framework.Client
	sites    []*site
	// idle sites do nothing but hold one lease. Only the ensemble's faults reach them.
	idle    []*site
	history *history.History
	locks   *workload.Locks
	control *control
}

func playRound(t *testing.T, ensemble *zktest.Ensemble, seed uint64, pace pace, sum *totals) {
	t.Logf("seed %d", seed)
	r := &round{t: t, pace: pace, root: testkit.Path(), ensemble: ensemble}
	r.history = record(t, seed, ensemble)
	r.observer = testkit.Connect(t, ensemble.Addr(), framework.WithSessionTimeout(longTimeout))
	for i, m := range ensemble.Members() { // These cannot flee from their member's faults.
		r.sites = append(r.sites, newSite(t, workload.ClientName(i), m))
		r.idle = append(r.idle, newSite(t, workload.IdleName(i), m))
	}
	for i := len(r.sites); i < siteCount; i++ {
		r.sites = append(r.sites, newSite(t, workload.ClientName(i), ensemble.Members()...))
	}

	d := dice.New(seed)
	stage := workload.Stage{Clients: clientsOf(r.sites), Observer: r.observer, Root: r.root, Seed: d.Uint64(), Pace: pace.Pace}
	r.locks = workload.NewLocks(t, stage, clientsOf(r.idle), r.history)
	r.control = newControl(r)
	runs := []func(context.Context){r.locks.Run, r.control.run}
	checks := []func(context.Context){r.locks.Verify}
	for i, name := range slices.Sorted(maps.Keys(workload.All)) {
		stage.Root = r.create(t.Context(), r.root+workloadsDir+name, "")
		stage.Seed = seed + uint64(i) // or the workloads would write in step
		run, verify := workload.All[name](t, stage)
		runs, checks = append(runs, run), append(checks, verify)
	}

	var running sync.WaitGroup
	faulty, healed := context.WithCancel(t.Context())
	for _, run := range runs {
		running.Go(func() { run(faulty) })
	}
	r.injectFaults(d.Fork())
	healed()
	running.Wait()

	// What was recorded is judged even if a check gives up.
	defer func() {
		verdict := workload.Judge(t, r.history)
		assert.Positive(t, verdict.Ordered, "grants whose order could be judged")
		caught := r.control.overlaps()
		assert.Positive(t, caught, "overlaps found in zk.Lock, without which the judges prove nothing")
		sum.add(r.history, verdict, caught)
	}()
	for _, verify := range checks {
		verify(testkit.Context(t))
	}
	require.NoError(t, r.observer.Delete(testkit.Context(t), r.root, framework.Recursive()))
}

// tiedTo returns the names of the sites that know no other member.
func (r *round) tiedTo(member *zktest.Server) (names []string) {
	for _, s := range slices.Concat(r.sites, r.idle) {
		if len(s.members) == 1 && s.members[0] == member {
			names = append(names, s.name)
		}
	}
	return names
}

func (r *round) create(ctx context.Context, path, data string) string {
	return testkit.Must(r.observer.Create(ctx, path, []byte(data), framework.PersistentParents(), framework.Idempotent()))(r.t)
}

// record starts a history that is kept, with the servers' logs, if the test fails.
// seed is 0 for a test that has none.
func record(t *testing.T, seed uint64, ensemble *zktest.Ensemble) *history.History {
	h := history.New()
	t.Cleanup(func() {
		if h.Close(); !t.Failed() && !*keepFlag {
			return
		}
		dir := testkit.Must(os.MkdirTemp("", fmt.Sprintf("docent-faults-%d-", seed)))(t)
		err := os.WriteFile(filepath.Join(dir, "history.json"), testkit.Must(json.MarshalIndent(h, "", " "))(t), 0o600)
		for i, m := range ensemble.Members() {
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, fmt.Sprintf("server-%d.log", i+1)), []byte(m.Log()), 0o600))
		}
		assert.NoError(t, err)
		t.Logf("the history is in %s", dir)
		if seed != 0 {
			t.Logf("to replay the schedule, add -seed=%d", seed)
		}
	})
	return h
}
