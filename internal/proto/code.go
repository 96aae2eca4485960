package proto

import (
	"errors"
	"fmt"

	"github.com/go-zookeeper/zk"
)

// A Code is a server's verdict on a request.
type Code int32

// The codes that Docent knows.
const (
	OK                      Code = 0
	Skipped                 Code = -2
	ConnectionLoss          Code = -4
	MarshallingError        Code = -5
	Unimplemented           Code = -6
	OperationTimeout        Code = -7
	BadArguments            Code = -8
	UnknownSession          Code = -12
	APIError                Code = -100
	NoNode                  Code = -101
	NoAuth                  Code = -102
	BadVersion              Code = -103
	NoChildrenForEphemerals Code = -108
	NodeExists              Code = -110
	NotEmpty                Code = -111
	SessionExpired          Code = -112
	InvalidACL              Code = -114
	AuthFailed              Code = -115
	SessionMoved            Code = -118
	NotReadOnly             Code = -119
	EphemeralOnLocalSession Code = -120
	NoWatcher               Code = -121
	RequestTimeout          Code = -122
	NeedsAuth               Code = -124
	QuotaExceeded           Code = -125
	// Throttled means that a busy server has not executed the request.
	Throttled Code = -127
)

// ErrQuota is for a write that would take a subtree past its hard quota.
var ErrQuota = errors.New("quota exceeded: delete nodes or data under the quota's path, or raise it with setquota; listquota shows it")

var codeErrors = map[Code]error{
	Skipped:                 errors.New("zk: skipped after an earlier operation failed"),
	MarshallingError:        errors.New("zk: the server could not read the request; it may be too old for one of its operations"),
	Unimplemented:           Alias("zk: not implemented by the server", errors.ErrUnsupported),
	BadArguments:            zk.ErrBadArguments,
	APIError:                zk.ErrAPIError,
	NoNode:                  zk.ErrNoNode,
	NoAuth:                  zk.ErrNoAuth,
	BadVersion:              zk.ErrBadVersion,
	NoChildrenForEphemerals: zk.ErrNoChildrenForEphemerals,
	NodeExists:              zk.ErrNodeExists,
	NotEmpty:                zk.ErrNotEmpty,
	SessionExpired:          zk.ErrSessionExpired,
	InvalidACL:              zk.ErrInvalidACL,
	AuthFailed:              Alias("the server rejected the credentials", zk.ErrAuthFailed),
	SessionMoved:            zk.ErrSessionMoved,
	EphemeralOnLocalSession: errors.New("zk: ephemeral node on a local session (the server needs localSessionsUpgradingEnabled)"),
	NoWatcher:               errors.New("zk: there is no such watch to remove"),
	NeedsAuth:               Alias("the server requires authentication, usually SASL, and was given no valid credentials", zk.ErrAuthFailed),
	QuotaExceeded:           ErrQuota,
}

// Err returns the error for a code, which is go-zookeeper's where that has one, and nil for OK.
func (c Code) Err() error {
	if c == OK {
		return nil
	}
	if err, known := codeErrors[c]; known {
		return err
	}
	return fmt.Errorf("zk: server error %d", int32(c))
}

// SpoilsConnection reports whether the code says that this server cannot serve the session now.
func (c Code) SpoilsConnection() bool {
	switch c {
	case ConnectionLoss, OperationTimeout, UnknownSession, SessionMoved, NotReadOnly, RequestTimeout:
		return true
	default:
		return false
	}
}

// Alias returns an error with its own text that matches others.
func Alias(text string, matches ...error) error { return &aliasError{text, matches} }

type aliasError struct {
	text    string
	matches []error
}

func (e *aliasError) Error() string   { return e.text }
func (e *aliasError) Unwrap() []error { return e.matches }
