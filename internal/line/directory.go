package line

import "github.com/docent-go/docent/internal/wire"

// directories is what an engine knows of the directories that its lines have had to create.
type directories struct {
	// sparse is a directory under which the last lock had to be created, as happens
	// with a lock for each key. The next one there creates its own without asking first.
	sparse string
}

func (l *Line) directory() wire.Directory {
	persistent := l.options.Kazoo || l.options.PersistentDirectory
	return wire.Directory{Path: l.dir, ACL: l.options.ACL, Persistent: persistent}
}

// createDirectory sends the creates of the ticket's directory, if that is known or likely
// to be missing. Once they are answered, the function it returns says why they failed.
func (t *ticket) createDirectory() (failure func() error) {
	e := t.engine()
	parent := wire.Parent(t.view.dir)
	guess := !t.noDir && e.sparse == parent && len(t.view.tickets) == 1
	if !t.noDir && !guess {
		return func() error { return nil }
	}

	// The recipe's own directories begin at its path, which for a semaphore is above the line's.
	top, _ := t.line.scope.ResolveShared(t.line.path)
	scope := t.line.scope.WithContainers(top)
	dir := t.line.directory()
	creates := scope.Creates(dir)
	if guess {
		creates = creates[max(len(creates)-1, 0):]
	}
	var err error
	for _, create := range creates {
		e.send(create, func(r *wire.Reply) {
			if !guess {
				err = wire.DirectoryError(err, create.Path, r.Err)
			}
			switch {
			case create.Path != dir.Path:
			case r.Err == nil:
				e.sparse = parent
			case e.sparse == parent:
				e.sparse = ""
			}
		})
		scope.Track(dir, create)
	}
	return func() error { return err }
}

// occupyDirectory tells the pool that the ticket has nodes in its directory.
func (t *ticket) occupyDirectory() {
	dir := t.line.directory()
	if dir.Persistent {
		t.line.scope.Pool().Disown(dir.Path) // The client may have made it as another lock's parent.
		return
	}
	t.engine().session.Occupy(dir.Path)
}

// forget drops a view that has no tickets left.
func (e *engine) forget(v *view) {
	if e.views[v.dir] != v {
		return
	}
	delete(e.views, v.dir)
	if len(e.views) == 0 {
		e.views = nil // A map never shrinks.
	}
	e.session.Vacate(v.dir)
}
