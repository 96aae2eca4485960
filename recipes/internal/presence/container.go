package presence

import (
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/session"
)

// InContainer returns a view of c that creates dir, when it is a missing parent, as a
// container. Members come and go in any order, so only the server can see the last one leave.
func InContainer(c *framework.Client, dir string) *framework.Client {
	scope := session.ScopeOf(c)
	full, err := scope.Resolve(dir)
	if err != nil {
		return c // Its first use reports the error.
	}
	return framework.FromScope(scope.WithContainers(full))
}
