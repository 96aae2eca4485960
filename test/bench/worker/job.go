// Package worker is the contenders' side of the benchmarks. Each contender runs in a
// process of its own, apart from the relays, and answers one [Request] a line with one
// [Reply] a line, in JSON. [Serve] does so for the Go contenders, and [Java] for Curator.
package worker

import (
	_ "embed"
	"time"
)

// Java is the source of class Curator, which mirrors this package shape for shape.
//
//go:embed Curator.java
var Java string

// A Request opens a job, runs the open job once, or, if empty, closes it.
type Request struct {
	Open *Job          `json:",omitempty"`
	Run  time.Duration `json:",omitempty"` // how long to go on starting operations
	// ResetAt is when the connections were reset, in microseconds since 1970.
	ResetAt int64 `json:",omitempty"`
}

// Quit is the line that makes a worker exit.
const Quit = "null"

// A Reply holds the measurements of one run.
type Reply struct {
	Error   string
	Count   int             // operations or items
	Elapsed time.Duration   // for all of them
	Samples []time.Duration // what the shape times, once for each operation

	// Only Go contenders report memory.
	Allocations, Allocated uint64 // objects and bytes, during the run
	Retained               int64  // bytes of heap and stack
}

// A Job is one workload for one contender.
type Job struct {
	Contender Contender
	Store     Store
	Servers   []string // connect strings, which the clients take in turn
	Path      string

	Shape    Shape
	Kind     Kind
	Clients  int           // sessions
	Workers  int           // goroutines or threads, dealt out to the clients
	Paths    int           // locks, dealt out to the workers
	Limit    int           // how many may hold a lock at once
	Standing int           // further permits of a semaphore, held throughout
	Size     int           // paths, nodes or items
	Rest     time.Duration // before each acquire
	Hold     time.Duration // after each grant
}

// A Contender is a library.
type Contender string

// The contenders.
const (
	Docent  Contender = "docent"
	Curator Contender = "curator"
	ZK      Contender = "zk"    // go-zookeeper and its zk.Lock
	Floor   Contender = "floor" // one bare create in place of an acquire
	Etcd    Contender = "etcd"  // concurrency.Mutex
	Redsync Contender = "redsync"
)

// A Store is a set of servers.
type Store string

// The stores.
const (
	OnZooKeeper Store = "zookeeper"
	OnEnsemble  Store = "ensemble"
	OnRedis     Store = "redis"
	OnRedlock   Store = "redlock"
	OnEtcd      Store = "etcd"
)

// A Shape is what the workers do.
type Shape string

// The shapes.
const (
	Cycle   Shape = "cycle"   // acquire and release, timing each acquire
	Fresh   Shape = "fresh"   // the same on up to Size paths that do not exist yet
	Handoff Shape = "handoff" // pass a lock down a full line, timing each release to the next grant
	Reset   Shape = "reset"   // time a connection reset to the next grant
	Try     Shape = "try"     // fail to take a lock that another client holds
	Get     Shape = "get"     // read a node
	Set     Shape = "set"     // write a node
	Count   Shape = "count"   // add to one counter
	Load    Shape = "load"    // load a cache of Size nodes
	Drain   Shape = "drain"   // consume a queue of Size items
	Idle    Shape = "idle"    // weigh Size clients
	Held    Shape = "held"    // weigh Size held locks
)

// A Kind is a kind of lock.
type Kind string

// The kinds.
const (
	Mutex     Kind = "mutex"
	Read      Kind = "read"
	Write     Kind = "write"
	Mixed     Kind = "mixed" // one write to four reads
	Semaphore Kind = "semaphore"
	Leader    Kind = "leader"
)

// PayloadSize is the size of every node, value and item.
const PayloadSize = 100

// Settle is long enough for a client to have set the watches that it sets late.
const Settle = 300 * time.Millisecond

const sessionTimeout = 15 * time.Second
