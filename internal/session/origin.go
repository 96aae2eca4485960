package session

import "sync"

// An Origin is what a pool knows of a node. A Stat does not say whether a node is a
// container, so only its maker can be sure.
type Origin uint8

const (
	// UnknownOrigin is for another client's node, or one that the pool has forgotten.
	UnknownOrigin Origin = iota
	// Lasting is for a node that needs nothing more in order to stay as long as it should.
	Lasting
	// OwnParent is for an ordinary node that the pool made, and removes unless it is written.
	OwnParent
	// OwnContainer is for a recipe's directory that the pool made as a container.
	OwnContainer
	// UsersContainer is for a container that the user asked for.
	UsersContainer
)

const originSlots = 4096

// origins is a cache of fixed size, keyed by the zxid that created a node. Unlike a path,
// that does not pass to a node made later. An entry stays until another needs its slot.
type origins struct {
	mu     sync.Mutex
	czxids []int64 // nil until first needed
	values []Origin
}

// SetOrigin notes the origin of the nodes that the transaction czxid created.
func (p *Pool) SetOrigin(czxid int64, origin Origin) {
	o := &p.origins
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.czxids == nil {
		o.czxids = make([]int64, originSlots)
		o.values = make([]Origin, originSlots)
	}
	slot := uint64(czxid) % originSlots
	o.czxids[slot] = czxid
	o.values[slot] = origin
}

// Origin returns what was last noted for czxid, if that is still known.
func (p *Pool) Origin(czxid int64) Origin {
	o := &p.origins
	o.mu.Lock()
	defer o.mu.Unlock()
	slot := uint64(czxid) % originSlots
	if o.czxids == nil || o.czxids[slot] != czxid {
		return UnknownOrigin
	}
	return o.values[slot]
}
