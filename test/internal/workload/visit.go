package workload

import (
	"github.com/docent-go/docent/test/internal/history"
)

// A Visit is one turn that a holder in another process takes at a mutex of [Locks]. That
// holder updates the guarded store itself, and the visit updates the other store for it.
type Visit struct {
	// Path is the mutex's, and Counter that of its guarded store.
	Path, Counter string

	lane  *lane
	from  history.Time
	token int64
	read  int64
}

// NewVisit must be called before the holder asks for the mutex.
func (w *Locks) NewVisit() *Visit {
	return &Visit{Path: w.visited.Path, Counter: w.visited.counter, lane: w.visited, from: w.history.Now()}
}

// Begin reads the store that checks tokens, with the holder's token.
func (v *Visit) Begin(token int64) {
	v.token = token
	v.read = v.lane.store.read(token)
}

// Superseded reports whether a later holder has read that store since.
func (v *Visit) Superseded() bool { return v.lane.store.superseded(v.token) }

// Finish writes that store. It records this update and the holder's own of the guarded store.
func (v *Visit) Finish(guardedRead int64, guarded history.Outcome) {
	v.lane.Update(tokenStore, v.from, v.read, v.lane.store.write(v.token, v.read+1))
	v.lane.Update(guardedStore, v.from, guardedRead, guarded)
}
