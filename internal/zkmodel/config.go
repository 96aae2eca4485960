package zkmodel

import (
	"cmp"
	"strconv"
	"time"
)

// MaxServers is the size of the largest ensemble.
const MaxServers = 63

// A Config describes an ensemble. A zero field means its default.
type Config struct {
	Servers           int           // 1, which is a standalone server; at most MaxServers
	Tick              time.Duration // 2 s
	SyncLimit         int           // 5 ticks
	MinSessionTimeout time.Duration // 2 ticks
	MaxSessionTimeout time.Duration // 20 ticks
	ReapInterval      time.Duration // a minute
	// ElectionTime is how long a server looks for a leader before it can serve again: 200 ms.
	ElectionTime time.Duration

	// Latency is called for each message between servers. By default there is none.
	Latency func() time.Duration
	// QueueTime is called for each forwarded request, expiry and delete by the reaper, and
	// tells how long that waits in the leader's queue. By default it waits only for the
	// events that are due at the same moment.
	QueueTime func() time.Duration

	// Committed is called once for each transaction, in order, when it commits and before any
	// client is told. It may inspect the ensemble, which shows the transaction, but must not
	// act on it or change the transaction.
	Committed func(*Txn)
}

func (c Config) withDefaults() Config {
	c.Servers = cmp.Or(c.Servers, 1)
	c.Tick = cmp.Or(c.Tick, 2*time.Second)
	c.SyncLimit = cmp.Or(c.SyncLimit, 5)
	c.MinSessionTimeout = cmp.Or(c.MinSessionTimeout, 2*c.Tick)
	c.MaxSessionTimeout = cmp.Or(c.MaxSessionTimeout, 20*c.Tick)
	c.ReapInterval = cmp.Or(c.ReapInterval, time.Minute)
	c.ElectionTime = cmp.Or(c.ElectionTime, 200*time.Millisecond)
	return c
}

func (c *Config) quorum() int { return c.Servers/2 + 1 }

func (c *Config) syncTimeout() time.Duration { return time.Duration(c.SyncLimit) * c.Tick }

// Address returns the host:port under which /zookeeper/config lists a server. It is in a
// range that is reserved for documentation, so no real server has it.
func Address(server int) string { return host(server) + ":2181" }

func host(server int) string { return "192.0.2." + strconv.Itoa(server+1) }

// membership returns the data of /zookeeper/config. Its version of 0 says that the ensemble
// has never been reconfigured.
func (c *Config) membership() []byte {
	if c.Servers == 1 {
		return []byte{}
	}
	var text []byte
	for i := range c.Servers {
		text = append(text, "server."+strconv.Itoa(i+1)+"="+host(i)+":2888:3888:participant;"+Address(i)+"\n"...)
	}
	return append(text, "version=0"...)
}
