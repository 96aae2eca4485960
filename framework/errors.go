package framework

import (
	"errors"
	"strconv"

	"github.com/docent-go/docent/internal/wire"
)

var (
	// ErrOutcomeUnknown means that a write was sent, no reply came, and the tree does
	// not show whether it was applied. It was not repeated. Any other error from a
	// write means that it was not applied.
	ErrOutcomeUnknown = errors.New("outcome unknown")
	// ErrSessionLost means that the operation's session ended. It also matches
	// zk.ErrSessionExpired. The client has already begun a new one.
	ErrSessionLost = wire.ErrSessionLost
	// ErrClosed means that the client was closed.
	ErrClosed = wire.ErrClosed
	// ErrTooLarge means that a request was refused unsent; see [WithMaxRequestSize].
	ErrTooLarge = wire.ErrTooLarge
)

// An Error is the failure of an operation or a recipe.
type Error struct {
	Op   string
	Path string // as the caller gave it
	Err  error
}

func (e *Error) Error() string {
	return "docent: " + e.Op + " " + strconv.Quote(e.Path) + ": " + e.Err.Error()
}
func (e *Error) Unwrap() error { return e.Err }

func opError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &Error{op, path, err}
}
