package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docent-go/docent/test/bench/worker"
	"github.com/docent-go/docent/test/internal/peer"
	"github.com/docent-go/docent/zktest"
)

// patience is how long a worker may take beyond its run before it counts as stuck.
const patience = 2 * time.Minute

// A trial is a job that a worker has set up, with relays of its own.
type trial struct {
	lab    *lab
	host   worker.Contender // whose process runs it
	job    job
	worker *peer.Peer
	relays []*zktest.TCPRelay
}

// open sets w up for contender c. If via is not empty, the clients connect there.
func (l *lab) open(ctx context.Context, w workload, c worker.Contender, n network, via string) (_ *trial, err error) {
	t := &trial{lab: l, host: c, job: w.jobFor(c)}
	if w.aside && c == worker.Docent {
		t.host = "warm-up"
	}
	defer func() {
		if err != nil {
			t.close(ctx)
		}
	}()
	addrs, err := l.addresses(ctx, t.job.Store)
	if err != nil {
		return nil, err
	}
	addrs = slices.Repeat(addrs, max(w.addresses, 1))
	if via != "" {
		addrs = []string{via}
	} else if n == zones || t.job.Shape == worker.Reset {
		for i, addr := range addrs {
			relay, err := zktest.RunTCPRelay(addr)
			if err != nil {
				return nil, err
			}
			t.relays, addrs[i] = append(t.relays, relay), relay.Addr()
		}
	}
	// A client of the ensemble keeps to one member. Elsewhere it knows every address.
	if t.job.Servers = addrs; t.job.Store != worker.OnEnsemble {
		t.job.Servers = []string{strings.Join(addrs, ",")}
	}
	// Paths are short, since zk.Lock and Curator pay for each level of a new one.
	l.trials++
	t.job.Path = fmt.Sprint("/", l.trials)
	if seeded(t.job) {
		t.job.Path = fmt.Sprint("/", t.job.Shape, t.job.Size)
	}

	if t.worker, err = l.worker(ctx, t.host); err != nil {
		return nil, err
	}
	if _, err := t.ask(ctx, worker.Request{Open: &t.job}); err != nil {
		return nil, err
	}
	if n == zones { // only now, to save time in setting up
		for _, relay := range t.relays {
			relay.Delay(roundTrip / 2)
		}
	}
	return t, nil
}

func (t *trial) run(ctx context.Context, d time.Duration) (worker.Reply, error) {
	if seeded(t.job) {
		if err := t.lab.seeder.seed(ctx, t.lab.stores[t.job.Store][0], t.job); err != nil {
			return worker.Reply{}, fmt.Errorf("seed %s: %w", t.job.Path, err)
		}
	}
	request := worker.Request{Run: d}
	if t.job.Shape == worker.Reset {
		time.Sleep(d / 3) // so that it is not taken for a connection that keeps failing
		request.ResetAt = time.Now().UnixMicro()
		for _, relay := range t.relays {
			relay.Reset()
		}
	}
	return t.ask(ctx, request)
}

func (t *trial) close(ctx context.Context) {
	if t.worker != nil {
		_, _ = t.ask(ctx, worker.Request{}) // a worker that fails here is replaced
	}
	for _, relay := range t.relays {
		_ = relay.Close()
	}
}

func (t *trial) ask(ctx context.Context, request worker.Request) (reply worker.Reply, err error) {
	ctx, cancel := context.WithTimeout(ctx, request.Run+patience)
	defer cancel()
	question, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	answer, err := t.worker.Ask(ctx, string(question))
	if err != nil { // Ask has killed it
		delete(t.lab.workers, t.host)
	} else if err = json.Unmarshal([]byte(answer), &reply); err == nil && reply.Error != "" {
		err = errors.New(reply.Error)
	}
	if err != nil {
		return reply, fmt.Errorf("%s: %w", t.job.Contender, err)
	}
	return reply, nil
}

// runOnce is a whole trial of one run, on loopback.
func (l *lab) runOnce(ctx context.Context, w workload, c worker.Contender, d time.Duration) (worker.Reply, error) {
	t, err := l.open(ctx, w, c, loopback, "")
	if err != nil {
		return worker.Reply{}, err
	}
	defer t.close(ctx)
	return t.run(ctx, d)
}

func (l *lab) lengthOf(w workload) time.Duration {
	return l.duration * time.Duration(max(w.stretch, 1))
}

// interleave runs the contenders in turn and returns the figure of each run. All stay
// connected throughout, so each has the same background, and each round begins with
// another, so none always follows the same one.
func (l *lab) interleave(ctx context.Context, w workload, n network) (map[worker.Contender][]float64, error) {
	var trials []*trial
	for _, c := range l.field(w) {
		t, err := l.open(ctx, w, c, n, "")
		if err != nil {
			return nil, err
		}
		defer t.close(ctx)
		trials = append(trials, t)
	}
	first, last := 0, l.runs // round 0 warms up
	if w.once {
		first, last = 1, 1
	}
	figures := map[worker.Contender][]float64{}
	for round := first; round <= last; round++ {
		for i := range trials {
			t, d := trials[(round+i)%len(trials)], l.lengthOf(w)
			if round == 0 {
				d /= 2
			}
			reply, err := t.run(ctx, d)
			if err != nil {
				return nil, err
			}
			if round > 0 && reply.Count == 0 {
				return nil, fmt.Errorf("%s finished nothing in %v; raise -duration", t.job.Contender, d)
			}
			if round > 0 {
				figures[t.job.Contender] = append(figures[t.job.Contender], w.figure.of(reply))
			}
		}
	}
	return figures, nil
}
