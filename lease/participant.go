package lease

import "time"

// A Participant is a holder of a lock or a waiter for it, as the store showed it at
// one moment.
type Participant struct {
	// Node is the name of its znode, or of the first if it has several.
	Node string
	// Data is what it stored there: an election's id, or by default "host=H pid=N".
	Data []byte
	// Revoked is set once it has been asked to let go, which erases Data.
	Revoked bool
	// Holding tells holders from waiters.
	Holding bool
	// Shared is set for a reader.
	Shared bool
	// Permits is how many it has or wants of a semaphore, and 0 for other locks.
	Permits int
	// Token is the fencing token that it has or will get, or 0 if it is not exclusive.
	Token int64
	// Since is when it joined the line, by the server's clock.
	Since time.Time
}
