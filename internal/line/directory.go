package line

import (
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

func (l *Line) directory() session.Directory {
	persistent := l.options.Kazoo || l.options.PersistentDirectory
	return session.Directory{Path: l.dir, ACL: l.options.ACL, Persistent: persistent}
}

func (a *acquisition) Directories() []proto.Op {
	l := a.line
	// The recipe's own directories begin at its path, which for a semaphore is above the line's.
	top, _ := l.scope.ResolveShared(l.path)
	return l.scope.WithContainers(top).Creates(l.directory())
}

// occupyDirectory tells the pool that s has nodes in the line's directory.
func (l *Line) occupyDirectory(s *session.Session) {
	if l.directory().Persistent {
		l.scope.Pool().Disown(l.dir) // The client may have made it as another lock's parent.
		return
	}
	s.Occupy(l.dir)
}
