package node_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/node"
	"github.com/docent-go/docent/zktest"
)

// nth matches the request that follows n others about the site, and any after it.
func (s *site) nth(n int) func(zktest.Request) bool {
	return func(r zktest.Request) bool {
		if strings.HasPrefix(r.Path, s.dir) {
			n--
			return n < 0
		}
		return false
	}
}

func sprung(trap <-chan struct{}) bool {
	select {
	case <-trap:
		return true
	default:
		return false
	}
}

func TestEachRequestOrReplyOfALifeMayBeLost(t *testing.T) {
	inEachMode(t, func(t *testing.T, s *site, m mode) {
		for _, drop := range []func(func(zktest.Request) bool) <-chan struct{}{s.relay.DropRequest, s.relay.DropReply} {
			step := 0
			for ; ; step++ {
				trap := drop(s.nth(step))
				n := s.start(m.opts...)
				s.requireOnly(n, m, "first")
				require.NoError(t, n.Set(s.ctx, []byte("second")))
				s.requireOnly(n, m, "second")
				if err := n.Close(); err != nil {
					require.False(t, m.ephemeral)
					require.ErrorIs(t, err, lease.ErrUnavailable)
				}
				testkit.Children(t, s.other, s.dir, 0)
				require.NoError(t, s.c.Sync(s.ctx, "/"))
				if s.relay.Disarm(); !sprung(trap) {
					break
				}
			}
			require.GreaterOrEqual(t, step, 6)
		}
	})
}

func TestLostSequentialCreateIsToldFromItsSiblings(t *testing.T) {
	s := newSite(t)
	earlier := s.start(node.WithSequence())
	for _, drop := range []func(func(zktest.Request) bool) <-chan struct{}{s.relay.DropRequest, s.relay.DropReply} {
		before := len(s.children())
		trap := drop(zktest.Is(zktest.OpCreate))
		held, release := s.relay.HoldRequest(zktest.Is(zktest.OpHandshake))
		one, two := s.starting(s.ctx, node.WithSequence()), s.starting(s.ctx, node.WithSequence())
		testkit.Receive(t, trap)
		testkit.Receive(t, held)
		s.create(s.path, "theirs", framework.Ephemeral(), framework.Sequential())
		release()
		paths := map[string]bool{earlier.Path(): true}
		for _, n := range []*node.Node{one.Must(t), two.Must(t)} {
			t.Cleanup(func() { _ = n.Close() })
			s.requireNode(n.Path(), "first", s.c.SessionID())
			paths[n.Path()] = true
		}
		require.Len(t, paths, 3)
		require.Len(t, s.children(), before+3)
	}
}

func TestCancelledStartLeavesNothing(t *testing.T) {
	inEachMode(t, func(t *testing.T, s *site, m mode) {
		s.c, s.relay = testkit.Relayed(t, framework.WithSessionTimeout(time.Minute))
		held, _ := s.relay.HoldReply(zktest.Is(zktest.OpCreate))
		ctx, cancel := context.WithCancel(s.ctx)
		starting := s.starting(ctx, m.opts...)
		testkit.Receive(t, held)
		require.Len(t, s.children(), 1)
		cancel()
		_, err := starting.Result()
		require.ErrorIs(t, err, context.Canceled)
		require.Equal(t, framework.Connected, s.c.State(), "Start did not wait for the server")
		s.cutOff()
		session := s.c.SessionID()
		s.relay.Heal()
		testkit.Children(t, s.other, s.dir, 0)
		require.Equal(t, session, s.c.SessionID())
	})
}

func TestDataSetInAnOutageReachesTheNextSession(t *testing.T) {
	inEachMode(t, func(t *testing.T, s *site, m mode) {
		n := s.start(m.opts...)
		s.cutOff()
		s.untilErr(n, lease.ErrUnavailable)
		testkit.Expire(t, s.c)
		ctx, cancel := context.WithCancel(s.ctx)
		setting := testkit.Go(t, func(context.Context) (any, error) { return nil, n.Set(ctx, []byte("second")) })
		testkit.Until(t, "the data is taken", func() bool { return string(n.Data()) == "second" })
		cancel()
		_, err := setting.Result()
		require.ErrorIs(t, err, context.Canceled)
		require.ErrorIs(t, err, lease.ErrUnavailable)

		s.relay.Heal()
		require.NoError(t, n.Await(s.ctx))
		s.requireOnly(n, m, "second")
	})
}

// The client gives a session up by its own clock, while the server still holds it.
func TestOwnEarlierSessionsNodeIsNotOurs(t *testing.T) {
	s := newSite(t)
	s.c, s.relay = testkit.Relayed(t, framework.WithSessionTimeout(2*time.Second))
	n := s.start()
	old := s.c.SessionID()
	s.relay.Silence(zktest.ToClient) // Its attempts to reconnect keep the session alive.
	testkit.Until(t, "the session is lost", func() bool { return s.c.SessionID() != old })
	require.Error(t, n.Err())

	s.relay.HoldRequest(zktest.Is(zktest.OpClose))
	s.relay.Heal()
	require.NoError(t, n.Await(s.ctx))
	require.NotEqual(t, old, s.c.SessionID())
	s.requireNode(s.path, "first", s.c.SessionID())
}

func TestClosingTheClientEndsTheKeeper(t *testing.T) {
	inEachMode(t, func(t *testing.T, s *site, m mode) {
		n := s.start(m.opts...)
		require.NoError(t, s.c.Close())
		require.ErrorIs(t, n.Await(s.ctx), framework.ErrClosed)
		if err := n.Close(); m.ephemeral {
			require.NoError(t, err)
		} else {
			require.ErrorIs(t, err, framework.ErrClosed, "the node has stayed")
		}
		_, err := node.Start(s.ctx, s.c, s.path, nil, m.opts...)
		require.ErrorIs(t, err, framework.ErrClosed)
	})
}
