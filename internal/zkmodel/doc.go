// Package zkmodel is a model of a ZooKeeper ensemble, for simulations and for the in-memory
// servers of package zkfake. It has no goroutines, no real time and no bytes on a wire. All
// that happens is an event on a [Clock], so the same calls always give the same results.
// Nothing here is safe for concurrent use.
//
// A write takes the way that it takes in ZooKeeper. The client's server forwards it to the
// leader. The leader checks it against the tree as earlier proposals will leave it, and
// proposes the outcome as a transaction, even if that is a failure. Once a quorum has logged
// the transaction, the leader commits it. Each server applies it to a tree of its own when
// the commit arrives, and the client's server then replies. A read is answered from the tree
// of the client's server, however far behind that is.
//
// Only the leader expires sessions. A follower notes which of its clients it has heard from,
// and reports them only in reply to the leader's ping.
//
// An election is a single event, in which a majority of servers that can reach each other
// take over the longest of their logs. A server that joins a leader also catches up at once.
//
// Where versions differ, the model follows 3.8 with TTL nodes enabled. Names in brackets are
// the classes of ZooKeeper's source that do the same job.
package zkmodel
