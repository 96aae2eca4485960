package framework

import (
	"context"
	"fmt"
	"iter"

	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/lease"
)

// A State is the condition of a client's connection.
type State uint8

const (
	// Connecting is the state until the first connection.
	Connecting = State(session.Connecting)
	// Connected follows the first connection only.
	Connected = State(session.Connected)
	// Suspended means that the connection broke. The session and its leases may well survive.
	Suspended = State(session.Suspended)
	// Reconnected follows Suspended, in the same session, or Lost, in a new one.
	Reconnected = State(session.Reconnected)
	// Lost means that the session is over and its leases have ended. The client
	// decides this by its own clock, so it needs no server to say so.
	Lost = State(session.Lost)
	// Closed is the final state.
	Closed = State(session.Closed)
)

func (s State) String() string {
	names := [...]string{"connecting", "connected", "suspended", "reconnected", "lost", "closed"}
	if int(s) < len(names) {
		return names[s]
	}
	return fmt.Sprintf("State(%d)", uint8(s))
}

// State returns the current state.
func (c *Client) State() State { return State(c.pool().State()) }

// States yields the state at the time of this call, unless that is Connecting, and
// then every change in order, until Closed or the end of ctx.
//
// A slow loop delays nobody. If it falls more than 64 changes behind it skips to the
// latest, but still sees Lost if a session was lost in between.
func (c *Client) States(ctx context.Context) iter.Seq[State] {
	states := c.pool().States(ctx)
	return func(yield func(State) bool) {
		states(func(s session.State) bool { return yield(State(s)) })
	}
}

// Healthy is for readiness probes. It does no I/O, and returns nil while the client
// has a session, even a suspended one.
func (c *Client) Healthy() error {
	s, err := c.pool().Session()
	if err == nil && s.ID() == 0 {
		if err = s.Trouble(); err != nil && !session.Transient(err) {
			err = fmt.Errorf("%w: %w", lease.ErrUnavailable, err)
		}
	}
	if err != nil {
		return fmt.Errorf("docent: no session: %w", err)
	}
	return nil
}
