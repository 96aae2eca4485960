package wire

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/lease"
)

// Failures that do not come from a server. Each also matches its nearest
// go-zookeeper error.
var (
	// ErrOffline is for a request that was not sent for want of a connection.
	ErrOffline = alias("not connected", zk.ErrNoServer, lease.ErrUnavailable)
	// ErrInterrupted is for a request whose connection broke before the reply.
	ErrInterrupted = alias("connection lost", zk.ErrConnectionClosed, lease.ErrUnavailable)
	ErrSessionLost = alias("session lost", zk.ErrSessionExpired, lease.ErrUnavailable)
	ErrClosed      = alias("client closed", zk.ErrClosing)
	ErrTooLarge    = alias("request too large", zk.ErrBadArguments)
)

// ErrEphemeralLimit is for ephemeral nodes that do not fit in the session's budget.
var ErrEphemeralLimit = errors.New("too many ephemeral nodes in one session")

// The ways in which a session is lost.
var (
	errExpired      = fmt.Errorf("%w: ZooKeeper expired it", ErrSessionLost)
	errOtherSession = fmt.Errorf("%w: the server answered with another session in its place", ErrSessionLost)
	errUnconfirmed  = fmt.Errorf("%w: ZooKeeper did not confirm it in time", ErrSessionLost)
	errSuspended    = fmt.Errorf("%w: this machine was suspended", ErrSessionLost)
)

type aliasError struct {
	text    string
	matches []error
}

func alias(text string, matches ...error) error { return &aliasError{text, matches} }

func (e *aliasError) Error() string   { return e.text }
func (e *aliasError) Unwrap() []error { return e.matches }

// Transient reports whether err is the failure of a connection, after which the
// session may carry on.
func Transient(err error) bool {
	return (errors.Is(err, ErrOffline) || errors.Is(err, ErrInterrupted)) && !errors.Is(err, zk.ErrAuthFailed)
}

// IgnoreMissing returns err, unless it is zk.ErrNoNode.
func IgnoreMissing(err error) error {
	if errors.Is(err, zk.ErrNoNode) {
		return nil
	}
	return err
}

// Server error codes that the library does not name, or that we read from a header.
const (
	codeSkipped        = -2
	codeConnectionLoss = -4
	codeUnimplemented  = -6
	codeTimeout        = -7
	codeUnknownSession = -12
	codeNoNode         = -101
	codeNoAuth         = -102
	codeExpired        = -112
	codeAuthFailed     = -115
	codeMoved          = -118
	codeReadOnly       = -119
	codeLocalSession   = -120
	codeRequestTimeout = -122
	codeNeedsAuth      = -124
	codeQuota          = -125
	codeThrottled      = -127
)

var unnamedErrors = map[int32]error{
	codeSkipped:       errors.New("zk: skipped after an earlier operation failed"),
	codeUnimplemented: alias("zk: not implemented by the server (TTL nodes need extendedTypesEnabled)", errors.ErrUnsupported),
	codeNoNode:        zk.ErrNoNode,
	codeNoAuth:        zk.ErrNoAuth,
	codeAuthFailed:    alias("the server rejected the credentials", zk.ErrAuthFailed),
	codeLocalSession:  errors.New("zk: ephemeral node on a local session (the server needs localSessionsUpgradingEnabled)"),
	codeNeedsAuth:     alias("the server requires authentication, usually SASL, and was given no valid credentials", zk.ErrAuthFailed),
	codeQuota:         errors.New("zk: quota exceeded"),
}

// A serverError is a code with no name of its own.
type serverError int32

func (code serverError) Error() string { return fmt.Sprint("zk: server error ", int32(code)) }

// spoilsLink reports whether a reply's code says that this server cannot serve
// the session now. Such a reply is handled as a broken connection.
func spoilsLink(code int32) bool {
	switch code {
	case codeConnectionLoss, codeTimeout, codeUnknownSession, codeMoved, codeReadOnly, codeRequestTimeout, codeThrottled:
		return true
	}
	return false
}

func codeError(code int32) error {
	if err, ok := unnamedErrors[code]; ok {
		return err
	}
	return serverError(code)
}

// named replaces the library's "unknown error: N" by an error that says what N is.
func named(err error) error {
	if err == nil {
		return nil
	}
	if number, ok := strings.CutPrefix(err.Error(), "unknown error: "); ok {
		if code, bad := strconv.ParseInt(number, 10, 32); bad == nil {
			return codeError(int32(code))
		}
	}
	return err
}
