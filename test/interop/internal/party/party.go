// Package party puts the locks and elections of Docent, Curator, kazoo and go-zookeeper
// behind one interface, so that a test can set any of them against any other.
package party

import (
	"context"
	"strings"
	"testing"
	"time"
)

// sessionTimeout is so long that only a test ends a session, never a busy machine.
const sessionTimeout = time.Minute

// A Recipe is a lock or an election, by the name that docs/interop.md gives it.
type Recipe string

// The recipes. Each begins with the name of its library, except Docent's.
const (
	Mutex            Recipe = "mutex"
	Write            Recipe = "write lock"
	Read             Recipe = "read lock"
	Election         Recipe = "election"
	SelectorElection Recipe = "election, selector layout"
	Semaphore        Recipe = "semaphore"

	CuratorMutex          Recipe = "Curator InterProcessMutex"
	CuratorWrite          Recipe = "Curator write lock"
	CuratorRead           Recipe = "Curator read lock"
	CuratorLatch          Recipe = "Curator LeaderLatch"
	CuratorSelector       Recipe = "Curator LeaderSelector"
	CuratorSemaphore      Recipe = "Curator InterProcessSemaphoreV2"
	CuratorSemaphoreMutex Recipe = "Curator InterProcessSemaphoreMutex"

	KazooLock     Recipe = "kazoo Lock"
	KazooWrite    Recipe = "kazoo WriteLock"
	KazooRead     Recipe = "kazoo ReadLock"
	KazooElection Recipe = "kazoo Election"

	ZKLock Recipe = "go-zookeeper zk.Lock"
)

// Kazoo reports whether the recipe is kazoo's.
func (r Recipe) Kazoo() bool { return strings.HasPrefix(string(r), "kazoo ") }

// Shared reports whether the recipe is a read lock.
func (r Recipe) Shared() bool { return r == Read || r == CuratorRead || r == KazooRead }

// A Spec describes one contender.
type Spec struct {
	Recipe    Recipe
	Path      string
	ID        string // its identity or data, where the recipe has one
	Limit     int    // of a semaphore; 0 means 1
	WithKazoo bool   // for Docent's recipes
}

// A Contender can hold its lock once at a time, and takes one call at a time.
type Contender interface {
	Acquire(ctx context.Context) error
	Release(ctx context.Context) error
	// Increment adds one to the decimal number in a znode, by a read and an
	// unconditional write of the contender's own, which only a lock makes safe.
	Increment(ctx context.Context, path string) error
}

// A Session is one client of one library. It ends with the test that connected it.
type Session interface {
	ID() int64
	// Open takes a recipe of the session's library.
	Open(t testing.TB, spec Spec) Contender
}

// Hosts are the JVM and the Python process of a test, each started on first use.
type Hosts struct {
	curator, kazoo func() (*host, error)
}

// Start returns hosts that are killed when the test ends.
func Start(t testing.TB) *Hosts {
	return &Hosts{curator: onDemand(t, curatorProgram), kazoo: onDemand(t, kazooProgram)}
}

// Connect returns a new session of the library that recipe belongs to.
func (h *Hosts) Connect(t testing.TB, recipe Recipe, servers string) Session {
	t.Helper()
	switch {
	case strings.HasPrefix(string(recipe), "Curator "):
		return connectRemote(t, h.curator, servers)
	case recipe.Kazoo():
		return connectRemote(t, h.kazoo, servers)
	case recipe == ZKLock:
		return zkSession{Dial(t, servers)}
	}
	return connectDocent(t, servers)
}

// KillJVM ends the JVM as a crash would, and leaves its sessions to expire.
func (h *Hosts) KillJVM() {
	if jvm, err := h.curator(); err == nil {
		jvm.kill()
	}
}
