package whole

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/test/internal/dice"
	"github.com/docent-go/docent/test/internal/history"
	"github.com/docent-go/docent/test/internal/workload"
	"github.com/docent-go/docent/zktest/zkfake"
)

const (
	timeout = workload.Timeout
	tick    = 100 * time.Millisecond
	// syncLimit is above timeout, so that a server which is cut off goes on answering
	// after its clients' sessions have expired.
	syncLimit = 7 * timeout / 4

	serverCount = 3
	siteCount   = 6

	// locksName stands for [workload.Locks] among the names of [workload.All].
	locksName = "locks"
)

var (
	pace = workload.Pace{Pause: 400 * time.Millisecond, Think: time.Second, Throng: 12, ThrongHold: 150 * time.Millisecond}

	// latencies are the longest that a message takes, one for each round. On a slow network more
	// requests are under way when a fault comes. A handshake and a write must still fit in T/12.
	latencies = []time.Duration{time.Millisecond, 4 * time.Millisecond, 12 * time.Millisecond}
)

// A site is a client and its own way to the servers.
type site struct {
	name   string
	client *framework.Client
	relay  *zkfake.Relay
	only   *zkfake.Server // the one server that it knows, or nil if it knows all
}

func clientsOf(sites []*site) (clients []*framework.Client) {
	for _, s := range sites {
		clients = append(clients, s.client)
	}
	return clients
}

// A round is a fresh ensemble and its clients, under one schedule of faults.
type round struct {
	t        *testing.T
	ensemble *zkfake.Ensemble
	observer *framework.Client
	sites    []*site
	// idle sites do nothing but hold one lease. Only the ensemble's faults reach them.
	idle    []*site
	history *history.History
	locks   *workload.Locks // nil unless they take part
}

func newRound(t *testing.T, d dice.Dice) *round {
	latency := dice.Pick(d, latencies)
	r := &round{t: t, history: history.New()}
	t.Cleanup(r.history.Close)
	r.ensemble = zkfake.Start(t, zkfake.WithServers(serverCount), zkfake.WithLatency(latency/10, latency),
		zkfake.WithTick(tick), zkfake.WithSyncLimit(int(syncLimit/tick)), zkfake.WithReaperInterval(tick/2))
	r.observer = testkit.Connect(t, r.ensemble.Addr(),
		framework.WithDialer(r.ensemble.Dial), framework.WithSessionTimeout(workload.LongTimeout))
	for i, server := range r.ensemble.Members() { // These cannot flee from their server's faults.
		r.sites = append(r.sites, r.newSite(workload.ClientName(i), server))
	}
	for i := serverCount; i < siteCount; i++ {
		r.sites = append(r.sites, r.newSite(workload.ClientName(i), nil))
	}
	return r
}

func (r *round) newSite(name string, only *zkfake.Server) *site {
	servers := r.ensemble.Addr()
	if only != nil {
		servers = only.Addr()
	}
	relay := r.ensemble.NewRelay()
	client := testkit.Connect(r.t, servers, framework.WithDialer(relay.Dial), framework.WithSessionTimeout(timeout))
	return &site{name: name, client: client, relay: relay, only: only}
}

// start prepares the workload of that name.
func (r *round) start(name string, seed uint64) (run, verify func(context.Context)) {
	root := testkit.Must(r.observer.Create(r.t.Context(), "/"+name, nil))(r.t)
	stage := workload.Stage{Clients: clientsOf(r.sites), Observer: r.observer, Root: root, Seed: seed, Pace: pace}
	if name != locksName {
		return workload.All[name](r.t, stage)
	}
	for i, server := range r.ensemble.Members() {
		r.idle = append(r.idle, r.newSite(workload.IdleName(i), server))
	}
	r.locks = workload.NewLocks(r.t, stage, clientsOf(r.idle), r.history)
	return r.locks.Run, r.locks.Verify
}

// playRound runs the named workloads through the faults of one seed, and judges them.
func playRound(t *testing.T, seed uint64, names []string, injected *tally) {
	d := dice.New(seed)
	r := newRound(t, d)
	schedule := d.Fork()
	var runs, checks []func(context.Context)
	for _, name := range names {
		run, verify := r.start(name, d.Uint64())
		runs = append(runs, run)
		checks = append(checks, verify)
	}

	var running sync.WaitGroup
	faulty, healed := context.WithCancel(t.Context())
	for _, run := range runs {
		running.Go(func() { run(faulty) })
	}
	r.injectFaults(schedule)
	healed()
	running.Wait()

	// What was recorded is judged even if a check gives up.
	defer func() {
		verdict := workload.Judge(t, r.history)
		assert.Zero(t, verdict.Starved, "overlaps excused by a stall, which simulated time cannot have")
		if r.locks != nil {
			assert.Positive(t, verdict.Ordered, "grants whose order could be judged")
		}
		injected.add(r.history.Faults)
	}()
	for _, verify := range checks {
		verify(testkit.Context(t))
	}
}
