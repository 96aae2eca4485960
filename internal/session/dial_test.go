package session_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/zktest"
	"github.com/docent-go/docent/zktest/zkfake"
)

// dialAfter returns a dialer that takes delay, as one does that has to look a name up.
func (s *scene) dialAfter(delay time.Duration) framework.Option {
	return framework.WithDialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		if strings.HasPrefix(address, "down") {
			return nil, errors.New("refused")
		}
		select {
		case <-time.After(delay):
			return s.dial(ctx, network, address)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	})
}

func TestASlowServerIsReachedWhileAnotherRefuses(t *testing.T) {
	for name, slow := range map[string]struct{ dial, oneWay time.Duration }{
		"to dial":   {dial: 5 * time.Second},
		"to answer": {oneWay: 1500 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(s *scene) {
				s.relay.Delay(slow.oneWay)
				start := time.Now()
				testkit.Connect(s, "down,"+s.ensemble.Addr(), s.dialAfter(slow.dial))
				assert.Less(s, time.Since(start), 10*time.Second)
			})
		})
	}
}

func TestALeaseSurvivesAResetOnASlowNetwork(t *testing.T) {
	const roundTrip = 300 * time.Millisecond
	logins := []framework.Option{
		framework.WithDigestAuth("a", "password"), framework.WithDigestAuth("b", "password"), framework.WithDigestAuth("c", "password"),
	}
	for name, dial := range map[string]time.Duration{"with a login": roundTrip, "with slow look-ups too": 3 * time.Second} {
		t.Run(name, func(t *testing.T) {
			for phase := range 8 {
				simulate(t, func(s *scene) {
					s.relay.Delay(roundTrip / 2)
					c := s.client(append(logins, s.dialAfter(dial))...)
					held := s.hold(c, "/lock")
					time.Sleep(c.SessionTimeout() + time.Duration(phase)*c.SessionTimeout()/64)
					s.relay.Reset()
					time.Sleep(2 * c.SessionTimeout())
					assert.NoError(s, context.Cause(held.Context()))
				}, zkfake.WithServers(3))
			}
		})
	}
}

func TestALeaseSurvivesAResetWhileNamesCannotBeLookedUp(t *testing.T) {
	for name, outage := range map[string]func(context.Context) error{
		"look-ups fail": func(context.Context) error { return errors.New("no such host") },
		"look-ups hang": func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			var broken atomic.Bool
			session.SetLookUp(t, func(ctx context.Context, _ string) ([]string, error) {
				if broken.Load() {
					return nil, outage(ctx)
				}
				return []string{"127.0.0.1"}, nil
			})
			relay := zktest.NewTCPRelay(t, testkit.Server(t).Addr())
			c := testkit.Connect(t, strings.Replace(relay.Addr(), "127.0.0.1", "zk.test", 1))
			held := testkit.Go(t, mutex.New(c, testkit.Path()).Lock).Must(t)
			broken.Store(true)
			deadline := held.ValidUntil()
			relay.Reset()
			testkit.Until(t, "the lease is renewed or lost", func() bool { return !held.ValidUntil().Equal(deadline) })
			require.NoError(t, context.Cause(held.Context()))
		})
	}
}

func TestAServerDoesNotTakeTheClientForAnOldOne(t *testing.T) {
	t.Parallel()
	server := zktest.Start(t, zktest.WithOwnServer())
	before := strings.Count(server.Log(), "old client")
	require.NoError(t, testkit.Connect(t, server.Addr()).Close())
	require.NoError(t, server.Stop()) // Its log is complete once it has stopped.
	assert.Equal(t, before, strings.Count(server.Log(), "old client"))
}
