package line

import "github.com/docent-go/docent/internal/wire"

func (l *Line) directory() wire.Directory {
	persistent := l.options.Kazoo || l.options.PersistentDirectory
	return wire.Directory{Path: l.dir, ACL: l.options.ACL, Persistent: persistent}
}

func (a *acquisition) Directories() []wire.Op {
	l := a.line
	// The recipe's own directories begin at its path, which for a semaphore is above the line's.
	top, _ := l.scope.ResolveShared(l.path)
	return l.scope.WithContainers(top).Creates(l.directory())
}

// occupyDirectory tells the pool that s has nodes in the line's directory.
func (l *Line) occupyDirectory(s *wire.Session) {
	if l.directory().Persistent {
		l.scope.Pool().Disown(l.dir) // The client may have made it as another lock's parent.
		return
	}
	s.Occupy(l.dir)
}
