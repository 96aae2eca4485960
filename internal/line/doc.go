// Package line is the waiting line behind the mutex, the read-write lock, the
// semaphore and the election.
//
// The decisions are made by package machine, whose comment teaches the design, from the names
// and the rule in package contender. This package is the machine's driver. An engine connects
// it to a session and a clock, and an acquisition connects one of its tickets to a goroutine
// and a lease. What is left here is what outlasts a session, such as joining again after a loss,
// and the calls that only read a line.
package line
