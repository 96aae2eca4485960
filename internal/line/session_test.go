package line_test

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/suspend"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/zktest"
)

// A forgetfulConn asks for a new session whichever one its client resumes, which is how ClickHouse Keeper answers.
type forgetfulConn struct {
	net.Conn
	greeted bool
}

func (c *forgetfulConn) Write(frame []byte) (int, error) {
	if !c.greeted {
		c.greeted = true
		const sessionAt = 20
		frame = append([]byte{}, frame...)
		clear(frame[sessionAt : sessionAt+8])
	}
	return c.Conn.Write(frame)
}

func TestAHandshakeAnsweredWithAnotherSessionIsALoss(t *testing.T) {
	t.Parallel()
	s := newScene(t, recipes[0])
	c, relay := testkit.Relayed(t, framework.WithDialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return &forgetfulConn{Conn: conn}, err
	}))
	held := s.hold(c)
	relay.Reset()
	s.awaitLoss(held)
	assert.ErrorContains(t, context.Cause(held.Context()), "another session")
	newScene(t, recipes[0]).hold(c)
}

// A simulated suspend reaches every client in the process, so these tests are not parallel.

func TestLeasesEndWhenTheMachineResumes(t *testing.T) {
	s := newScene(t, recipes[0])
	held := s.hold(testkit.Client(t, framework.WithSessionTimeout(time.Minute)))
	suspend.Simulate(time.Hour)
	assert.False(t, held.ValidUntil().After(time.Now()))
	s.awaitLoss(held)
	assert.ErrorContains(t, context.Cause(held.Context()), "suspended")
}

func TestAReleaseRightAfterASuspendReportsTheLoss(t *testing.T) {
	s := newScene(t, recipes[0])
	held := s.hold(s.onlooker)
	suspend.Simulate(time.Hour)
	assert.ErrorIs(t, held.Release(t.Context()), lease.ErrLost)
}

func TestNoLeaseIsGrantedOnADeadlineFromBeforeASuspend(t *testing.T) {
	s := newScene(t, recipes[0])
	c, relay := testkit.Relayed(t, framework.WithSessionTimeout(time.Minute))
	_, err := c.Create(t.Context(), s.path, nil, framework.PersistentParents())
	require.NoError(t, err)
	before := c.SessionID()

	listed, deliver := relay.HoldReply(zktest.Is(zktest.OpGetChildren2))
	waiter := s.ask(c)
	testkit.Receive(t, listed)
	suspend.Simulate(time.Hour)
	deliver()
	require.NoError(t, waiter.Must(t).Context().Err())
	assert.NotEqual(t, before, c.SessionID())
}
