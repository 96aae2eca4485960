// Package machine decides when a session's locks are granted. It is a state machine: it has
// no goroutine, mutex, clock or connection. Package line drives it in production, and the
// simulator drives the same code from a seed.
//
// # Driving it
//
// A session has one [Machine]. Its driver tells it one thing, such as [Machine.Join],
// [Machine.Reply] or [Machine.Event], and then calls [Machine.Advance] with the time. That
// returns an [Output]: notices for the callers, requests to send, and when to call Advance again.
//
// The driver owes the machine two things. Replies and events come in the order in which the
// server sent them. And the notices of an Output take effect before its requests are sent, so
// that a lease has ended before the request that lets others in.
//
// # The line
//
// An acquisition is a [Ticket]. It has one or more ephemeral sequential nodes in the lock's
// directory, and their numbers are its place in line. Package contender has the rule for who
// may hold, given who is ahead.
//
// New nodes get higher numbers, so the nodes ahead of a ticket can only leave. Any listing
// that shows the ticket is therefore an upper bound on who is ahead of it, however old the
// listing is and however far its server lags. The ticket is granted when the rule admits it
// behind that listing, less the nodes that are known to have gone. The whole safety of the
// line is this argument and its three exceptions:
//
//   - A downgrade puts a read node in a write node's place, so a writer that has gone may have
//     left a reader behind. See downgrade.go.
//   - A lock and a semaphore on one path stand in different directories. See rival.go.
//   - A node lasts only as long as its session. So nothing is granted unless [Session.Hold] says
//     that the session is sure to last, and the session ends every lease when that runs out.
//
// All the tickets of one directory share a view of it: one listing and one set of watches.
// Whatever keeps the first local waiter out keeps the later ones out too, so only that one
// needs a watch. A ticket or node is local if it is this session's, and otherwise remote.
//
// # Lost replies
//
// When a connection breaks, every watch is dropped and every request in flight is unanswered.
// The next listing shows what became of an unanswered create or downgrade, since the names of
// a ticket's nodes begin with its random id. An unanswered delete is sent again. For a write
// that lands later still, see orphan.go.
//
// # Recording and acting
//
// An input, a reply's handler or a timer only records what has been learnt, and marks tickets
// and views as changed. Advance then calls the act method of each that has changed, which
// sends whatever its state calls for and is not under way yet. No act method calls another.
// What concerns the whole session is also left to Advance: it sends the batch of deletes and the
// paced requests, and runs the timer for deadlocks. Nothing else sends a request or starts a timer.
// So the code that makes a first attempt also recovers from a fault, and nothing is re-entered.
//
// A ticket's state is a pair: its phase, which is what its caller sees, and the state of its
// nodes, which is what the server has. ticket.go draws both.
//
// # Checking it
//
// [Machine.CheckInvariants] states what is true after every Advance. Everything that serves only
// speed is an [Optimisation], which a test can switch off.
package machine
