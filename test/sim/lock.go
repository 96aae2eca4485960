package main

import (
	"strconv"

	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/internal/line/machine"
)

// A recipe is a way in which callers use one path.
type recipe int

const (
	mutex recipe = iota
	readWriteLock
	semaphore
	// sharedSemaphore has a limit that changes, and a few callers with a fixed one.
	sharedSemaphore
	// lockPerKey is many mutexes under one parent.
	lockPerKey
	// mixedLocks has kinds of lock that refuse each other in one directory.
	mixedLocks
	// lockAndSemaphore has rivals.
	lockAndSemaphore
	recipes
)

func (r recipe) String() string {
	return [recipes]string{"mutex", "read-write", "semaphore", "shared-semaphore", "lock-per-key", "mixed-locks", "lock-and-semaphore"}[r]
}

// A lock is a path that callers contend for.
type lock struct {
	world  *world
	recipe recipe
	path   string
	kazoo  bool
	// limit is a semaphore's. With limitsDiffer some callers have one more, as during a deployment.
	limit        int
	limitsDiffer bool
}

func (w *world) newLock(r recipe, path string) *lock {
	l := &lock{world: w, recipe: r, path: path, limit: 1 + w.random.IntN(3)}
	l.kazoo = (r == mutex || r == readWriteLock) && w.oneIn(4)
	l.limitsDiffer = w.others == 0 && w.oneIn(4) // Curator must be given the same limit as everyone.
	if r == sharedSemaphore {
		w.planLimitChanges()
	}
	return l
}

// mixed reports whether callers may be refused as incompatible.
func (l *lock) mixed() bool { return l.recipe == mixedLocks || l.recipe == lockAndSemaphore }

// claim returns what a caller asks for in its next turn.
func (l *lock) claim() machine.Claim {
	w := l.world
	claim := machine.Claim{Dir: l.path, Kind: contender.Mutex, Kazoo: l.kazoo, Try: w.oneIn(8)}
	switch l.recipe {
	case readWriteLock:
		claim.Kind = pick(w.random, contender.Reader, contender.Writer)
	case lockPerKey:
		claim.Dir += "/key" + strconv.Itoa(w.random.IntN(12))
	case mixedLocks:
		claim.Kind = pick(w.random, contender.Mutex, contender.Mutex, contender.Latch, contender.Writer, contender.Writer, contender.Reader)
	case lockAndSemaphore:
		claim.Kind = pick(w.random, contender.Writer, contender.Reader, contender.Permit, contender.Permit)
	case semaphore, sharedSemaphore:
		claim.Kind = contender.Permit
	case mutex, recipes:
	}
	if claim.Kind == contender.Permit {
		l.askForPermits(&claim)
	}
	return claim
}

func (l *lock) askForPermits(claim *machine.Claim) {
	w := l.world
	claim.Dir = l.permitsDir()
	claim.Gate = l.gateDir()
	claim.Limit = l.limit
	if l.limitsDiffer && w.oneIn(2) {
		claim.Limit++
	}
	claim.Permits = pick(w.random, 1, 1, 1+w.random.IntN(claim.Limit))
	if l.recipe == sharedSemaphore && !w.oneIn(8) {
		claim.Limit = 0
	}
}

func (l *lock) permitsDir() string { return l.path + "/" + contender.PermitsDir }
func (l *lock) gateDir() string    { return l.path + "/locks" }
