package machine

import "fmt"

// An Optimisation saves requests or round trips. With any of them off, the machine keeps the same promises.
type Optimisation uint8

const (
	// ListBehindCreate sends a listing without waiting for the reply to the create before it,
	// so that a join takes one round trip.
	ListBehindCreate Optimisation = iota
	// ShareListings puts off the listing for new waiters while enough older ones know their places.
	ShareListings
	// KeepHeadOfLine keeps only as much of a listing as the first local waiters need.
	KeepHeadOfLine
	// GrantOnEvent grants when the last blocker is deleted, without listing again.
	GrantOnEvent
	// WatchSecondNearest wakes a waiter one turn early, so that its listing is not part of the hand-over.
	WatchSecondNearest
	// WatchWaiters lets a semaphore's later waiters watch an earlier one, in place of the directory.
	WatchWaiters
	// SkipAnnouncement spares a permit its announcement if nobody can have seen it wait.
	SkipAnnouncement
	// HandOverLocally grants a local waiter without waiting for the delete of the local holder's nodes.
	HandOverLocally
	// RefuseLocally answers a try without a request while a local ticket holds exclusively.
	RefuseLocally
	// DelaySelfWatch spares short holds a watch on their own nodes.
	DelaySelfWatch
	// BatchDeletes lets the deletes of a busy session share transactions.
	BatchDeletes
	// GuessDirectory creates a lock's directory without trying first, if the last lock beside it had none.
	GuessDirectory
	// RememberNoLocks keeps a watch on a semaphore's path, which spares its permits the check for rivals.
	RememberNoLocks

	// Optimisations is how many there are.
	Optimisations
)

func (o Optimisation) String() string {
	if o >= Optimisations {
		return fmt.Sprintf("Optimisation(%d)", uint8(o))
	}
	return [Optimisations]string{
		"ListBehindCreate", "ShareListings", "KeepHeadOfLine", "GrantOnEvent", "WatchSecondNearest", "WatchWaiters",
		"SkipAnnouncement", "HandOverLocally", "RefuseLocally", "DelaySelfWatch", "BatchDeletes", "GuessDirectory", "RememberNoLocks",
	}[o]
}

// Tuning has the choices that affect only speed. Tests lower its numbers, so that short lines
// take the paths of long ones.
type Tuning struct {
	Off [Optimisations]bool
	// ListAhead is how many local waiters with a known place are enough for ShareListings. It is at least 1.
	ListAhead int
	// HeadOfLine is how many numbers beyond the first local waiter KeepHeadOfLine keeps.
	HeadOfLine int64
	// DirectoryWatchers is how many of a semaphore's waiters watch its directory at most. It is from 1 to 12.
	DirectoryWatchers int
}

// DefaultTuning returns the tuning for production.
func DefaultTuning() Tuning {
	return Tuning{ListAhead: 8, HeadOfLine: 256, DirectoryWatchers: mostDirectoryWatchers}
}

func (m *Machine) uses(o Optimisation) bool { return !m.config.Tuning.Off[o] }
