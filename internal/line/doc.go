// Package line is the waiting line behind the mutex, the read-write lock, the
// semaphore and the election.
//
// Each acquisition is a ticket: one or more ephemeral sequential nodes in the lock's
// directory. The nodes ahead of a ticket can only leave, so any listing that shows the
// ticket is an upper bound on who is ahead of it, for good. The ticket holds when
// every blocker in that listing is known to be gone. Hence a join takes one round
// trip, with the listing sent right behind the create, and a hand-over takes no read.
//
// A session has one engine, and the engine has one view of each directory in use,
// shared by all its goroutines. Everything runs under the engine's mutex, driven by
// replies and events in wire order. Handlers only record what they learnt;
// ticket.drive and view.advance then work out what is left to do, so the same code
// serves a first attempt and a recovery.
//
// A session may have only so many ephemeral nodes, so a ticket first gets room for its
// own, and waits in memory until there is some; see backlog.go.
package line
