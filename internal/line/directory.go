package line

// directories is what an engine knows of the directories that its lines have had to create.
type directories struct {
	// sparse is a directory under which the last lock had to be created, as happens
	// with a lock for each key. The next one there creates its own without asking first.
	sparse string
}

// forget drops a view that has no tickets left.
func (e *engine) forget(v *view) {
	if e.views[v.dir] == v {
		if delete(e.views, v.dir); len(e.views) == 0 {
			e.views = nil // A map never shrinks.
		}
	}
}
