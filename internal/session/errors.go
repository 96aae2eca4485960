package session

import (
	"errors"
	"fmt"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/lease"
)

// Failures that do not come from a server. Each also matches its nearest
// go-zookeeper error.
var (
	// ErrOffline is for a request that was not sent for want of a connection.
	ErrOffline = proto.Alias("not connected", zk.ErrNoServer, lease.ErrUnavailable)
	// ErrInterrupted is for a request whose connection broke before the reply.
	ErrInterrupted = proto.Alias("connection lost", zk.ErrConnectionClosed, lease.ErrUnavailable)
	ErrSessionLost = proto.Alias("session lost", zk.ErrSessionExpired, lease.ErrUnavailable)
	ErrClosed      = proto.Alias("client closed", zk.ErrClosing)
	ErrTooLarge    = proto.Alias("request too large", zk.ErrBadArguments)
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
