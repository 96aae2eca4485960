// Package liveness decides how long a ZooKeeper session is certain to last, and what to
// send to keep it so. It is a function of the events and times that it is told, and does no
// I/O. T below is the session timeout.
//
// The leader expires a session no sooner than T after it last heard of it. So the deadline
// rests on the latest request of which the true leader is known to have heard.
//
// An answer does not show that. A follower that is cut off goes on answering reads, and a
// deposed leader answers Sync. Even a committed write does not, because the leader takes no
// notice of the session behind a forwarded request. It hears of a follower's clients only in
// the follower's reply to its ping. It pings every half tick, which is at most T/4, but a
// ping can be delayed for any length of time. So waiting proves nothing by itself.
//
// The proof for a request R has three steps, all on one connection:
//
//  1. R is answered. The follower has now noted the session for its next report.
//  2. More than T/4 later a Sync or a write is sent, and the leader's answer comes back. The
//     leader sent a ping in between, on the same ordered link as that answer. So the follower
//     has replied to the ping, and R is reported.
//  3. After that a write is sent, and commits. It travelled behind the report, so the leader
//     has the report. It took a quorum, so no other leader had begun to count T before it.
//
// A handshake goes to the leader itself, and needs only the third step. So does any request
// on a connection to the leader, but a client cannot tell which server leads.
//
// The package's tests check this rule against a model of the servers.
package liveness
