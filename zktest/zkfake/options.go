package zkfake

import (
	"fmt"
	"time"

	"github.com/docent-go/docent/internal/zkmodel"
)

// An Option configures an ensemble. Later options win.
type Option func(*settings)

type settings struct {
	servers      int
	tick         time.Duration
	syncLimit    int // zero until the tick is known
	reapInterval time.Duration
	leastLatency time.Duration
	mostLatency  time.Duration
}

// WithServers sets the number of servers. The default of 1 is a standalone server.
func WithServers(n int) Option { return func(s *settings) { s.servers = n } }

// WithTick sets the servers' unit of time, 100 ms by default. Sessions expire on tick
// boundaries, and their timeouts range from two ticks to 60 s or 20 ticks, whichever is more.
func WithTick(tick time.Duration) Option { return func(s *settings) { s.tick = tick } }

// WithSyncLimit sets after how many ticks of silence a leader and a follower give up on each
// other. The default is 5 ticks or 2 s, whichever is more.
func WithSyncLimit(ticks int) Option { return func(s *settings) { s.syncLimit = ticks } }

// WithReaperInterval sets how often empty container nodes and expired TTL nodes are deleted,
// by default once a minute.
func WithReaperInterval(interval time.Duration) Option {
	return func(s *settings) { s.reapInterval = interval }
}

// WithLatency makes each message take a random time between least and most, whether it passes
// between servers or to or from a client. Each connection keeps its order.
//
// The default is 100 µs. With none at all, a client that keeps sending requests would stop
// the clock of a synctest bubble.
func WithLatency(least, most time.Duration) Option {
	return func(s *settings) {
		s.leastLatency = least
		s.mostLatency = most
	}
}

func configure(opts []Option) (settings, error) {
	s := settings{
		servers: 1, tick: 100 * time.Millisecond, reapInterval: time.Minute,
		leastLatency: 100 * time.Microsecond, mostLatency: 100 * time.Microsecond,
	}
	for _, opt := range opts {
		opt(&s)
	}
	switch {
	case s.servers < 1 || s.servers > zkmodel.MaxServers:
		return s, fmt.Errorf("zkfake: an ensemble has 1 to %d servers, not %d", zkmodel.MaxServers, s.servers)
	case s.tick < time.Millisecond:
		return s, fmt.Errorf("zkfake: a tick of %v is under ZooKeeper's minimum of 1ms", s.tick)
	case s.reapInterval < time.Millisecond:
		return s, fmt.Errorf("zkfake: a reaper interval of %v is under ZooKeeper's minimum of 1ms", s.reapInterval)
	case s.syncLimit < 0:
		return s, fmt.Errorf("zkfake: a syncLimit of %d is negative", s.syncLimit)
	case s.leastLatency < 0 || s.mostLatency < s.leastLatency:
		return s, fmt.Errorf("zkfake: %v to %v is no range of latencies", s.leastLatency, s.mostLatency)
	}
	if s.syncLimit == 0 {
		s.syncLimit = max(5, int(2*time.Second/s.tick))
	}
	return s, nil
}
