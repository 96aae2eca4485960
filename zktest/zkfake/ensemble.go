package zkfake

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docent-go/docent/internal/zkmodel"
	"github.com/docent-go/docent/zktest"
)

// An Ensemble is one ZooKeeper service, of a single server or of several.
type Ensemble struct {
	driver   driver
	settings settings
	model    *zkmodel.Ensemble
	random   *rand.Rand
	members  []*Server
	direct   *Relay  // never has a fault
	conns    []*conn // that are open at both ends, or whose close is under way
}

// Start returns an ensemble whose servers all serve clients. It is closed when the test ends.
func Start(t testing.TB, opts ...Option) *Ensemble {
	t.Helper()
	e, err := Run(opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = e.Close() })
	return e
}

// Run is [Start] for use outside a test. The caller closes the ensemble.
func Run(opts ...Option) (*Ensemble, error) {
	s, err := configure(opts)
	if err != nil {
		return nil, err
	}
	e := &Ensemble{settings: s, random: rand.New(rand.NewPCG(0, 0))}
	e.direct = e.NewRelay()
	for i := range s.servers {
		e.members = append(e.members, &Server{ensemble: e, index: i})
	}
	e.driver.clock = zkmodel.NewClock(time.Now())
	e.driver.do(func() {
		e.model = zkmodel.New(e.driver.clock, zkmodel.Config{
			Servers: s.servers, Tick: s.tick, SyncLimit: s.syncLimit, ReapInterval: s.reapInterval,
			MaxSessionTimeout: max(time.Minute, 20*s.tick), Latency: e.latency,
		})
	})
	return e, nil
}

func (e *Ensemble) latency() time.Duration {
	spread := e.settings.mostLatency - e.settings.leastLatency
	return e.settings.leastLatency + time.Duration(e.random.Uint64N(uint64(spread)+1))
}

// Addr returns the connect string of all servers. Only the dialers of the ensemble and of its
// relays can reach these addresses.
func (e *Ensemble) Addr() string {
	var addrs []string
	for _, m := range e.members {
		addrs = append(addrs, m.Addr())
	}
	return strings.Join(addrs, ",")
}

// Dial connects to the server at address. It fits framework.WithDialer.
func (e *Ensemble) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return e.direct.Dial(ctx, network, address)
}

// DialTimeout is [Ensemble.Dial] in the form that go-zookeeper's zk.WithDialer takes.
func (e *Ensemble) DialTimeout(network, address string, timeout time.Duration) (net.Conn, error) {
	return e.direct.DialTimeout(network, address, timeout)
}

// Members returns the servers. The last one leads at the start.
func (e *Ensemble) Members() []*Server { return slices.Clone(e.members) }

// Expire ends a session without waiting for its timeout. When it returns, the leader has
// deleted the session's ephemeral nodes. That takes a quorum, so Expire waits while there is
// none. It fails with [zktest.ErrNoSession] if the session is not open.
func (e *Ensemble) Expire(ctx context.Context, sessionID int64) error {
	var wasOpen bool
	err := e.driver.await(ctx, func() bool {
		if !e.model.Alive(sessionID) {
			return true
		}
		wasOpen = true
		// This does nothing while the leader is at it, and tells the next if that one falls.
		e.model.Expire(sessionID)
		return false
	})
	if err == nil && !wasOpen {
		err = zktest.ErrNoSession
	}
	if err != nil {
		return fmt.Errorf("zkfake: expire session %#x: %w", sessionID, err)
	}
	return nil
}

// Close resets every connection, and stops the servers for good. The error is always nil.
func (e *Ensemble) Close() error {
	e.driver.mu.Lock()
	defer e.driver.mu.Unlock()
	e.driver.stop()
	for _, c := range slices.Clone(e.conns) {
		c.reset()
	}
	return nil
}
