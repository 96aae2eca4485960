package main

import (
	"cmp"
	"time"

	"github.com/docent-go/docent/test/bench/worker"
)

// A workload is a job, who runs it beside Docent, and how the outcome is judged.
type workload struct {
	name, title string
	job         job // a count that is left out is 1, or for Workers that of the Clients
	peers       []worker.Contender
	figure      figure
	goal        goal

	stretch   int  // a run lasts this many times the usual
	addresses int  // by which a client knows the one server, if more than one
	local     bool // the network has no bearing on it
	once      bool // one run with no warm-up will do
	aside     bool // it must stay out of Docent's profile
}

type job = worker.Job

const hold = 2 * time.Millisecond

var (
	curator      = []worker.Contender{worker.Curator}
	curatorFloor = []worker.Contender{worker.Curator, worker.Floor}
	bare         = []worker.Contender{worker.ZK}
	both         = []worker.Contender{worker.Curator, worker.ZK}
	bothFloor    = []worker.Contender{worker.Curator, worker.ZK, worker.Floor}
	redsync      = []worker.Contender{worker.Redsync}
	etcd         = []worker.Contender{worker.Etcd}

	noLoss     = goal{far: 1, near: 1}
	double     = goal{far: 2, near: 2}
	tenPercent = goal{far: 1 / 1.1, near: 1 / 1.1}
)

var tables = []table{
	comparison("targets", bothFloor, []workload{
		{name: "acquire/mutex", title: "Uncontended mutex", job: job{},
			peers: bothFloor, figure: medianTime, goal: goal{floor: true, near: 1.4}},
		{name: "acquire/read", title: "Uncontended read lock", job: job{Kind: worker.Read},
			peers: curatorFloor, figure: medianTime, goal: goal{floor: true, near: 1.4}},
		{name: "handoff/8", title: "Hand-off, 8 clients", job: job{Shape: worker.Handoff, Clients: 8, Hold: hold},
			peers: bothFloor, figure: medianTime, goal: goal{floor: true, near: 1.7}},
		{name: "handoff/500", title: "Hand-off, 500 clients", job: job{Shape: worker.Handoff, Clients: 500, Hold: hold},
			peers: bothFloor, figure: medianTime, goal: goal{floor: true, near: 2}},
		{name: "resign/8", title: "Leader resigns, 8 clients", job: job{Shape: worker.Handoff, Kind: worker.Leader, Clients: 8, Hold: hold},
			peers: curatorFloor, figure: medianTime, goal: goal{floor: true, near: 1.7}},
		{name: "resign/500", title: "Leader resigns, 500 clients", job: job{Shape: worker.Handoff, Kind: worker.Leader, Clients: 500, Hold: hold},
			peers: curatorFloor, figure: medianTime, goal: goal{floor: true, near: 2}},
		{name: "goroutines/64", title: "64 goroutines on one client", job: job{Workers: 64},
			peers: both, figure: rate, goal: goal{far: 30, near: 7}, stretch: 2},
		{name: "semaphore/acquire", title: "Uncontended semaphore", job: job{Kind: worker.Semaphore, Limit: 16},
			peers: curator, figure: medianTime, goal: goal{far: 4, near: 3}},
		{name: "semaphore/16", title: "Semaphore of 16, 64 clients", job: job{Kind: worker.Semaphore, Limit: 16, Clients: 64, Hold: hold},
			peers: curator, figure: rate, goal: goal{far: 12, near: 4}, stretch: 2},
		{name: "reset/single", title: "Connection reset to next grant", job: job{Shape: worker.Reset},
			peers: both, figure: medianTime, goal: goal{far: 10, near: 10}},
	}),
	comparison("wide", both, []workload{
		{name: "paths/fresh", title: "A new path for each lock, 8 goroutines", job: job{Shape: worker.Fresh, Workers: 8, Size: 10_000},
			peers: both, figure: rate, goal: double, stretch: 2},
		{name: "paths/1000", title: "1,000 goroutines on distinct paths", job: job{Workers: 1000, Paths: 1000},
			peers: both, figure: rate, goal: noLoss, stretch: 3},
		{name: "trylock", title: "Failed TryLock", job: job{Shape: worker.Try},
			peers: curator, figure: medianTime, goal: noLoss},
		{name: "mixed", title: "Four reads to a write, 16 clients", job: job{Kind: worker.Mixed, Clients: 16, Limit: 16, Hold: hold},
			peers: curator, figure: rate, goal: noLoss},
		{name: "waiters/5000", title: "Hand-off, 5,000 waiters on 50 clients", job: job{Shape: worker.Handoff, Clients: 50, Workers: 5000, Hold: hold},
			peers: both, figure: medianTime, goal: noLoss},
		{name: "semaphore/1000", title: "Last 16 permits of 1,000, 32 clients", job: job{Kind: worker.Semaphore, Limit: 16, Standing: 984, Clients: 32, Hold: hold},
			peers: curator, figure: rate, goal: noLoss},
		{name: "goroutines/8x16", title: "8 clients of 16 goroutines", job: job{Clients: 8, Workers: 128},
			peers: both, figure: rate, goal: noLoss, stretch: 2},
		{name: "reset/spare", title: "Connection reset, three addresses", job: job{Shape: worker.Reset},
			peers: both, figure: medianTime, goal: noLoss, addresses: 3},
		{name: "ensemble/acquire", title: "Three servers: uncontended mutex", job: job{Store: worker.OnEnsemble},
			peers: both, figure: medianTime, goal: noLoss},
		{name: "ensemble/handoff", title: "Three servers: hand-off, 8 clients", job: job{Store: worker.OnEnsemble, Shape: worker.Handoff, Clients: 8, Hold: hold},
			peers: both, figure: medianTime, goal: noLoss},
		{name: "plain/get", title: "Read a node", job: job{Shape: worker.Get},
			peers: bare, figure: medianTime, goal: tenPercent},
		{name: "plain/set", title: "Write a node", job: job{Shape: worker.Set},
			peers: bare, figure: medianTime, goal: tenPercent},
		{name: "plain/get-64", title: "Read a node, 64 goroutines", job: job{Shape: worker.Get, Workers: 64},
			peers: bare, figure: rate, goal: tenPercent, stretch: 2},
		{name: "plain/set-64", title: "Write a node, 64 goroutines", job: job{Shape: worker.Set, Workers: 64},
			peers: bare, figure: rate, goal: tenPercent, stretch: 2},
	}),
	comparison("stores", []worker.Contender{worker.Redsync, worker.Etcd}, []workload{
		{name: "redis/acquire", title: "Redis: uncontended", job: job{Store: worker.OnRedis},
			peers: redsync, figure: medianTime, goal: noLoss},
		{name: "redlock/acquire", title: "Redlock: uncontended", job: job{Store: worker.OnRedlock},
			peers: redsync, figure: medianTime, goal: noLoss},
		{name: "etcd/acquire", title: "etcd: uncontended", job: job{Store: worker.OnEtcd},
			peers: etcd, figure: medianTime, goal: noLoss},
		{name: "redis/wait", title: "Redis: p99 wait, 8 clients", job: contended(worker.OnRedis),
			peers: redsync, figure: p99Time, goal: double, stretch: 2},
		{name: "redlock/wait", title: "Redlock: p99 wait, 8 clients", job: contended(worker.OnRedlock),
			peers: redsync, figure: p99Time, goal: double, stretch: 2},
		{name: "etcd/wait", title: "etcd: p99 wait, 8 clients", job: contended(worker.OnEtcd),
			peers: etcd, figure: p99Time, stretch: 2},
		{name: "zookeeper/wait", title: "ZooKeeper: p99 wait, 8 clients", job: contended(worker.OnZooKeeper),
			figure: p99Time, stretch: 2},
		{name: "redis/rate", title: "Redis: 64 goroutines on one client", job: job{Store: worker.OnRedis, Workers: 64},
			peers: redsync, figure: rate},
		{name: "etcd/rate", title: "etcd: 64 goroutines on one client", job: job{Store: worker.OnEtcd, Workers: 64},
			peers: etcd, figure: rate},
	}),
	comparison("memory", bare, []workload{
		{name: "memory/client", title: "An idle client", job: job{Shape: worker.Idle, Size: 50},
			peers: bare, figure: retained, goal: goal{under: 100}, local: true, once: true},
		{name: "memory/lease", title: "A held lock", job: job{Shape: worker.Held, Size: 1000},
			peers: bare, figure: retained, goal: goal{under: 4}, local: true, once: true},
		{name: "memory/allocations", title: "Allocations of an acquire and its release", job: job{},
			peers: bare, figure: allocations, local: true, once: true},
	}),
	{name: "background", columns: backgroundColumns, measure: background, workloads: []workload{
		{name: "background", title: "Requests a second (of them writes)", job: job{Shape: worker.Handoff, Clients: 4, Workers: 3},
			peers: both, stretch: 60, local: true},
	}},
	// These come last, since the trees that they leave make the server's snapshots dear.
	comparison("recipes", curator, []workload{
		{name: "counter", title: "Add to a counter, 64 goroutines", job: job{Shape: worker.Count, Workers: 64},
			peers: curator, figure: rate, goal: double},
		{name: "queue", title: "Drain 10,000 items, 8 consumers", job: job{Shape: worker.Drain, Clients: 8, Size: 10_000},
			peers: curator, figure: rate, goal: double, stretch: 4},
		{name: "cache", title: "Load a cache of 50,000 nodes", job: job{Shape: worker.Load, Size: 50_000},
			peers: curator, figure: totalTime, goal: double},
	}),
	{name: "growth", columns: growthColumns, measure: growth, workloads: []workload{
		{name: "growth/counter", title: "Counter, by goroutines", job: job{Shape: worker.Count, Workers: 64}, local: true},
		{name: "growth/queue", title: "Queue, by items", job: job{Shape: worker.Drain, Clients: 8, Size: 10_000}, stretch: 100, local: true},
		{name: "growth/cache", title: "Cache, by nodes", job: job{Shape: worker.Load, Size: 50_000}, local: true},
	}},
}

// contended rests between turns. Without that, whoever releases an unfair lock takes it
// again at once, and the waits of the others all but vanish among its own.
func contended(store worker.Store) job { return job{Store: store, Clients: 8, Hold: hold, Rest: hold} }

// warmUps bring the server's and Curator's code to the JIT compiler. Two workers share
// each lock, so that waiting is compiled too.
var warmUps = []job{
	{Kind: worker.Mutex, Clients: 4, Workers: 16, Paths: 8},
	{Kind: worker.Mixed, Clients: 4, Workers: 16, Paths: 8, Limit: 2},
	{Kind: worker.Semaphore, Clients: 4, Workers: 16, Paths: 8},
	{Kind: worker.Leader, Clients: 4, Workers: 16, Paths: 8},
	{Shape: worker.Count, Workers: 4},
}

// capped returns the workload with no count above most, unless that is 0.
func (w workload) capped(most int) workload {
	for _, n := range []*int{&w.job.Clients, &w.job.Workers, &w.job.Paths, &w.job.Standing, &w.job.Size} {
		*n = min(*n, cmp.Or(most, *n))
	}
	return w
}

// jobFor fills in the defaults of the job as contender c does it.
func (w workload) jobFor(c worker.Contender) job {
	j := w.job
	if c == worker.Floor {
		// The write that a hand-off waits for follows a hold, and a machine that has rested is slower.
		j = job{Store: j.Store, Rest: j.Hold}
	}
	j.Contender = c
	j.Store, j.Shape, j.Kind = cmp.Or(j.Store, worker.OnZooKeeper), cmp.Or(j.Shape, worker.Cycle), cmp.Or(j.Kind, worker.Mutex)
	j.Clients, j.Paths, j.Limit = max(j.Clients, 1), max(j.Paths, 1), max(j.Limit, 1)
	j.Workers = cmp.Or(j.Workers, j.Clients)
	return j
}
