package main

import (
	"context"
	"io"
	"os"
	"slices"
	"time"

	"github.com/docent-go/docent/internal/storetest"
	"github.com/docent-go/docent/test/bench/worker"
	"github.com/docent-go/docent/test/internal/peer"
	"github.com/docent-go/docent/zktest"
)

// A network is what lies between the clients and the servers.
type network string

const (
	loopback network = "loopback"
	zones    network = "2ms"

	roundTrip = 2 * time.Millisecond // between zones
)

var networks = []network{loopback, zones}

var contenderNames = map[worker.Contender]string{
	worker.Docent: "Docent", worker.Curator: "Curator", worker.ZK: "go-zookeeper", worker.Floor: "Floor",
	worker.Redsync: "redsync", worker.Etcd: "etcd Mutex",
}

// A lab starts servers and workers when they are first needed, and keeps them.
type lab struct {
	settings
	stores  map[worker.Store][]string
	servers []io.Closer
	workers map[worker.Contender]*peer.Peer
	seeder  seeder
	trials  int
}

func newLab(s settings) *lab {
	return &lab{settings: s, stores: map[worker.Store][]string{}, workers: map[worker.Contender]*peer.Peer{}}
}

func (l *lab) close() {
	for _, p := range l.workers {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		_, _ = p.Ask(ctx, worker.Quit) // returns once the worker has written its profile and gone
		cancel()
		p.Close()
	}
	l.seeder.close()
	for _, server := range l.servers {
		_ = server.Close()
	}
}

// field returns the chosen contenders of w.
func (l *lab) field(w workload) []worker.Contender {
	return slices.DeleteFunc(append([]worker.Contender{worker.Docent}, w.peers...), func(c worker.Contender) bool {
		return !slices.Contains(l.contenders, c)
	})
}

// networksOf returns the chosen networks of w.
func (l *lab) networksOf(w workload) []network {
	return slices.DeleteFunc(slices.Clone(l.networks), func(n network) bool { return w.local && n != loopback })
}

func (l *lab) worker(ctx context.Context, c worker.Contender) (_ *peer.Peer, err error) {
	if p := l.workers[c]; p != nil {
		return p, nil
	}
	self, err := os.Executable()
	program := peer.Program{self, workerFlag}
	if c == worker.Curator {
		// A heap that never has to grow, and the collector with the best throughput.
		program, err = peer.Java(ctx, "Curator", worker.Java, "-Xms1g", "-XX:+UseParallelGC")
	} else if c == worker.Docent && l.profile != "" {
		program = append(program, l.profile)
	}
	if err != nil {
		return nil, err
	}
	p, err := program.Start()
	if err == nil {
		l.workers[c] = p
	}
	return p, err
}

// addresses returns those of the store's servers, which are running and warm.
func (l *lab) addresses(ctx context.Context, store worker.Store) ([]string, error) {
	if addrs := l.stores[store]; addrs != nil {
		return addrs, nil
	}
	addrs, err := l.start(ctx, store)
	if err != nil {
		return nil, err
	}
	l.stores[store] = addrs
	if store == worker.OnZooKeeper || store == worker.OnEnsemble {
		err = l.warm(ctx, store)
	}
	return addrs, err
}

func (l *lab) start(ctx context.Context, store worker.Store) (addrs []string, err error) {
	type server interface {
		io.Closer
		Addr() string
	}
	keep := func(s server, failure error) {
		if err = failure; err == nil {
			l.servers, addrs = append(l.servers, s), append(addrs, s.Addr())
		}
	}
	// The reaper would delete one contender's empty directories during another's run.
	options := []zktest.Option{zktest.WithProductionSettings(), zktest.WithReaperInterval(24 * time.Hour)}
	switch store {
	case worker.OnZooKeeper:
		keep(zktest.Run(ctx, options...))
	case worker.OnEtcd:
		keep(storetest.RunEtcd(ctx))
	case worker.OnRedis:
		keep(storetest.RunRedis(ctx))
	case worker.OnRedlock:
		for len(addrs) < 3 && err == nil {
			keep(storetest.RunRedis(ctx))
		}
	case worker.OnEnsemble:
		return l.startEnsemble(ctx, options)
	}
	return addrs, err
}

// startEnsemble lists the followers first, so a lone client of any contender gets the same one.
func (l *lab) startEnsemble(ctx context.Context, options []zktest.Option) ([]string, error) {
	ensemble, err := zktest.RunEnsemble(ctx, options...)
	if err != nil {
		return nil, err
	}
	l.servers = append(l.servers, ensemble)
	followers, err := ensemble.Followers(ctx)
	if err != nil {
		return nil, err
	}
	leader, err := ensemble.Leader(ctx)
	if err != nil {
		return nil, err
	}
	return []string{followers[0].Addr(), followers[1].Addr(), leader.Addr()}, nil
}

// warm gives most of the time to Curator, whose runs warm client and server alike.
func (l *lab) warm(ctx context.Context, store worker.Store) error {
	each := l.warmUp / time.Duration(len(warmUps))
	if each <= 0 {
		return nil
	}
	shares := map[worker.Contender]time.Duration{worker.Docent: each}
	if slices.Contains(l.contenders, worker.Curator) {
		shares = map[worker.Contender]time.Duration{worker.Docent: each / 5, worker.Curator: each * 4 / 5}
	}
	for _, j := range warmUps {
		j.Store = store
		for c, share := range shares {
			if _, err := l.runOnce(ctx, workload{job: j, aside: true}, c, share); err != nil {
				return err
			}
		}
	}
	return nil
}
