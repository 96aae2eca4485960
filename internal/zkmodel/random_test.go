package zkmodel_test

import (
	"fmt"
	"hash"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/zkmodel"
)

// A schedule is a random run of clients and faults.
type schedule struct {
	*zkmodel.Ensemble
	clock   *zkmodel.Clock
	random  *rand.Rand
	trace   hash.Hash64 // nil in a benchmark
	history []*zkmodel.Txn
	// acknowledged are the writes that clients have had replies to.
	acknowledged []*zkmodel.Reply
	events       int
}

// A roamer is a client that sends random requests, and moves on when it is hung up on.
type roamer struct {
	*schedule
	conn      *zkmodel.Conn
	handshake zkmodel.Handshake
}

var randomRequests = func() []*zkmodel.Request {
	requests := []*zkmodel.Request{syncRoot(), {Op: zkmodel.OpGetChildren2, Path: "/", Watch: true}}
	for _, path := range []string{"/a", "/b", "/a/c"} {
		requests = append(requests, create(path, 0), create(path, zk.FlagEphemeral), remove(path),
			&zkmodel.Request{Op: zkmodel.OpExists, Path: path, Watch: true},
			&zkmodel.Request{Op: zkmodel.OpGetData, Path: path, Watch: true},
			&zkmodel.Request{Op: zkmodel.OpMulti, Ops: []zkmodel.Request{*remove(path), *create("/b", 0)}})
	}
	return requests
}()

func (r *roamer) connect() { r.conn = r.Connect(r.random.IntN(r.Servers()), r.handshake, r) }

func (r *roamer) send() {
	r.conn.Send(randomRequests[r.random.IntN(len(randomRequests))])
	r.clock.After(r.upTo(time.Second), r.send)
}

func (r *roamer) Greeted(g zkmodel.Greeting) {
	r.handshake.SessionID = g.SessionID
	r.handshake.Password = g.Password
}

func (r *roamer) Replied(reply *zkmodel.Reply) {
	r.handshake.LastZxid = reply.Zxid
	if reply.Op == zkmodel.OpCreate || reply.Op == zkmodel.OpDelete {
		r.acknowledged = append(r.acknowledged, reply)
	}
	if r.trace != nil {
		fmt.Fprintln(r.trace, r.clock.Elapsed(), reply.Zxid, reply.Code, reply.Stat, reply.Children)
	}
}

func (r *roamer) Notified(e zkmodel.Event) {
	if r.trace != nil {
		fmt.Fprintln(r.trace, r.clock.Elapsed(), r.handshake.SessionID, e)
	}
}

func (r *roamer) HungUp() { r.clock.After(r.upTo(time.Second), r.connect) }

func (s *schedule) upTo(d time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(d)))
}

func (s *schedule) fault() {
	a := s.random.IntN(s.Servers())
	b := (a + 1 + s.random.IntN(s.Servers()-1)) % s.Servers()
	switch s.random.IntN(9) {
	case 0, 1:
		s.Stall(a, b)
	case 2:
		s.Unstall(a, b)
	case 3, 4:
		s.Break(a, b)
	case 5:
		s.Stop(a)
	case 6, 7:
		s.Restart(a)
	default:
		s.Heal()
	}
}

// runSchedule plays a minute of faults, and then lets the ensemble recover.
func runSchedule(seed uint64, trace hash.Hash64) *schedule {
	s := &schedule{clock: zkmodel.NewClock(start), random: rand.New(rand.NewPCG(seed, 0)), trace: trace}
	delay := func() time.Duration { return s.upTo(100 * time.Millisecond) }
	s.Ensemble = zkmodel.New(s.clock, zkmodel.Config{
		Servers: 3 + 2*int(seed%2), Latency: delay, QueueTime: delay,
		Committed: func(txn *zkmodel.Txn) { s.history = append(s.history, txn) },
	})
	for range 5 {
		r := &roamer{schedule: s, handshake: zkmodel.Handshake{Timeout: 4 * time.Second}}
		r.connect()
		r.send()
	}
	for range 40 {
		s.clock.After(s.upTo(time.Minute), s.fault)
	}
	s.clock.After(time.Minute, func() {
		s.Heal()
		for server := range s.Servers() {
			if !s.Serving(server) {
				s.Restart(server)
			}
		}
	})
	for s.clock.Elapsed() < time.Minute+2*syncTimeout {
		s.clock.Step()
		s.events++
	}
	return s
}

func TestTheSameSeedGivesTheSameRun(t *testing.T) {
	digest := func(seed uint64) uint64 {
		trace := fnv.New64()
		runSchedule(seed, trace)
		return trace.Sum64()
	}
	for seed := range uint64(8) {
		first := digest(seed)
		require.Equal(t, first, digest(seed), "seed %d", seed)
	}
	require.NotEqual(t, digest(0), digest(2))
}

func TestRandomFaultsLoseNoAcknowledgedWriteAndEndInAQuorum(t *testing.T) {
	for seed := range uint64(60) {
		s := runSchedule(seed, nil)
		committed := map[int64]*zkmodel.Txn{}
		nodes := map[string]bool{}
		var last int64
		for _, txn := range s.history {
			if txn.Zxid != last+1 {
				require.Greater(t, txn.Zxid>>32, last>>32, "seed %d: a gap within an epoch", seed)
			}
			last = txn.Zxid
			committed[txn.Zxid] = txn
			for _, change := range txn.Changes {
				require.Equal(t, change.Kind == zkmodel.Deleted, nodes[change.Path], "seed %d", seed)
				nodes[change.Path] = change.Kind == zkmodel.Created
			}
		}
		for _, reply := range s.acknowledged {
			require.NotNil(t, committed[reply.Zxid], "seed %d", seed)
			require.Same(t, reply.Request, committed[reply.Zxid].Request, "seed %d", seed)
		}
		require.Equal(t, nodes["/a"], slices.Contains(s.Children("/"), "a"), "seed %d", seed)
		for server := range s.Servers() {
			require.True(t, s.InQuorum(server), "seed %d", seed)
		}
	}
}

func BenchmarkSchedule(b *testing.B) {
	var seed uint64
	var events int
	for b.Loop() {
		events += runSchedule(seed, nil).events
		seed++
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(events), "ns/event")
	b.ReportMetric(float64(events)/float64(b.N), "events/op")
}

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		zkmodel.New(zkmodel.NewClock(start), zkmodel.Config{Servers: 3})
	}
}
