package framework

import (
	"errors"
	"strconv"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

var (
	// ErrOutcomeUnknown means that a write was sent, no reply came, and the tree does
	// not show whether it was applied. It was not repeated. Any other error from a
	// write means that it was not applied.
	ErrOutcomeUnknown = errors.New("outcome unknown")
	// ErrSessionLost means that the operation's session ended. It also matches
	// zk.ErrSessionExpired. The client has already begun a new one.
	ErrSessionLost = session.ErrSessionLost
	// ErrClosed means that the client was closed.
	ErrClosed = session.ErrClosed
	// ErrTooLarge means that a request is too large for the client's limit or the server's, or that it or
	// its reply takes too long on the link. See [WithMaxRequestSize].
	ErrTooLarge = session.ErrTooLarge
	// ErrQuota means that a write would take a subtree past the hard quota that the servers keep for it.
	ErrQuota = proto.ErrQuota
	// ErrEphemeralLimit means that ephemeral nodes were not created, because the paths of all
	// of a session's must fit in one request; see [WithMaxRequestSize]. With many more, the
	// end of the session would stop the servers.
	ErrEphemeralLimit = session.ErrEphemeralLimit
)

// noAuthAdvice explains zk.ErrNoAuth, whose own text is only "not authenticated".
const noAuthAdvice = ": an ACL does not admit this client; nodes created with a login are private to it, " +
	"so check the user and password or the certificate, or have their creator admit others by the WithACL option"

// An Error is the failure of an operation or a recipe.
type Error struct {
	Op   string
	Path string // as the caller gave it
	Err  error
}

func (e *Error) Error() string {
	text := "docent: " + e.Op + " " + strconv.Quote(e.Path) + ": " + e.Err.Error()
	// A recipe's error may wrap an operation's, which has the advice already.
	if errors.Is(e.Err, zk.ErrNoAuth) && !strings.Contains(text, noAuthAdvice) {
		text += noAuthAdvice
	}
	return text
}

func (e *Error) Unwrap() error { return e.Err }

func opError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &Error{op, path, err}
}
