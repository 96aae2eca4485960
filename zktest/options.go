package zktest

import (
	"fmt"
	"strconv"
	"time"

	"github.com/docent-go/docent/zktest/internal/launch"
)

// An Option configures a server, or every member of an ensemble. Later options
// win. An existing server cannot be configured, so any option means a server
// of the caller's own, whatever $ZKTEST_SERVER says.
type Option func(*launch.Config)

// WithOwnServer changes no setting. It is for a test that stops or pauses its
// server, and so cannot use the one at $ZKTEST_SERVER.
func WithOwnServer() Option { return func(*launch.Config) {} }

// WithTick sets the server's unit of time, 100 ms by default. Sessions expire
// on tick boundaries, and their timeouts range from two ticks to 60 s or 20
// ticks, whichever is more.
func WithTick(tick time.Duration) Option {
	return func(c *launch.Config) { c.Tick = tick }
}

// WithConfig adds lines such as "syncLimit=5" to zoo.cfg. They override the
// defaults.
func WithConfig(lines ...string) Option {
	return func(c *launch.Config) { c.Lines = append(c.Lines, lines...) }
}

// WithProperty sets a system property of the server's JVM.
func WithProperty(name, value string) Option {
	return func(c *launch.Config) { c.Properties = append(c.Properties, name+"="+value) }
}

// WithReaperInterval sets how often the server deletes empty container nodes
// and expired TTL nodes, by default once a minute. It also lifts the limit on
// how many it deletes.
func WithReaperInterval(interval time.Duration) Option {
	return func(c *launch.Config) {
		WithProperty("znode.container.checkIntervalMs", strconv.FormatInt(max(interval.Milliseconds(), 1), 10))(c)
		WithProperty("znode.container.maxPerMinute", "1000000")(c)
	}
}

// WithTTLNodes enables nodes with a time to live.
func WithTTLNodes() Option { return WithProperty("zookeeper.extendedTypesEnabled", "true") }

// WithProductionSettings gives a server fit for benchmarks: it syncs its log to
// disk, has the JVM's usual compilers and collector, and ticks every 2 s.
func WithProductionSettings() Option {
	return func(c *launch.Config) { c.Production, c.Tick = true, 2*time.Second }
}

// WithSequence starts the server from a snapshot in which path and its parents
// exist, as empty persistent nodes open to all, and the next sequential child of
// path gets the number next.
func WithSequence(path string, next int32) Option {
	return func(c *launch.Config) { c.Sequences[path] = next }
}

func configure(opts []Option) (*launch.Config, error) {
	c := &launch.Config{Tick: 100 * time.Millisecond, Sequences: map[string]int32{}}
	for _, opt := range opts {
		opt(c)
	}
	if c.Tick < time.Millisecond {
		return nil, fmt.Errorf("zktest: a tick of %v is under ZooKeeper's minimum of 1ms", c.Tick)
	}
	return c, nil
}
