package proto

// A Feature is a part of the protocol that some servers lack.
type Feature uint8

// The features. Of those that can meet in a Multi, a server that has a later one has the earlier.
const (
	// Basic is all that ZooKeeper 3.4 has.
	Basic Feature = iota
	Containers
	TTLNodes
	WatchRemoval
	BatchedReads
	RecursiveWatches
	EphemeralListing
	// Features is how many there are.
	Features
)

// String names the feature, and the first release of ZooKeeper that has it.
func (f Feature) String() string {
	return [Features]string{
		"basic requests", "container nodes (ZooKeeper 3.5)", "TTL nodes (ZooKeeper 3.5, with extendedTypesEnabled)",
		"watch removal (ZooKeeper 3.5)", "batched reads (ZooKeeper 3.6)", "recursive watches (ZooKeeper 3.6)",
		"the listing of ephemeral nodes (ZooKeeper 3.6)",
	}[f]
}

// Needs returns the feature that a server must have for the request. Of several, it returns
// the last, since a server that refuses the request is sure to lack that one.
func (r *Request) Needs() Feature {
	if r.Kind != Multi {
		return r.needs()
	}
	needed := Basic
	for i := range r.Ops {
		needed = max(needed, r.Ops[i].needs())
	}
	return needed
}

func (op *Op) needs() Feature {
	switch {
	case op.container():
		return Containers
	case op.expiring():
		return TTLNodes
	case op.Kind == RemoveWatches:
		return WatchRemoval
	case op.Kind == MultiRead:
		return BatchedReads
	case op.Kind == WatchTree:
		return RecursiveWatches
	case op.Kind == Ephemerals:
		return EphemeralListing
	}
	return Basic
}
