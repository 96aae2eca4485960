// Package testkit is what Docent's own tests share: one server for each test binary,
// clients that close themselves, and waits that fail a test instead of hanging it.
package testkit

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

var (
	start  func() (*zktest.Server, error)
	shared *zktest.Server
)

// Main is the body of a TestMain. It runs the tests, stops their shared server, which
// opts configure, and fails if a goroutine is left.
func Main(m *testing.M, opts ...zktest.Option) {
	start = sync.OnceValues(func() (_ *zktest.Server, err error) {
		shared, err = zktest.Run(context.Background(), opts...)
		return shared, err
	})
	code := m.Run()
	if shared != nil {
		_ = shared.Close()
	}
	if err := goleak.Find(); code == 0 && err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// Server returns the shared server, started on first use. A test that stops or pauses
// a server must start its own.
func Server(t testing.TB) *zktest.Server {
	t.Helper()
	server, err := start()
	require.NoError(t, err)
	return server
}

// Connect returns a client of servers that is closed when the test ends.
func Connect(t testing.TB, servers string, opts ...framework.Option) *framework.Client {
	t.Helper()
	c, err := framework.Connect(Context(t), servers, opts...)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// Client returns a new client of the shared server.
func Client(t testing.TB, opts ...framework.Option) *framework.Client {
	t.Helper()
	return Connect(t, Server(t).Addr(), opts...)
}

// Relayed returns a new client of the shared server, behind a relay of its own.
func Relayed(t testing.TB, opts ...framework.Option) (*framework.Client, *zktest.Relay) {
	t.Helper()
	relay := zktest.NewRelay(t, Server(t).Addr())
	return Connect(t, relay.Addr(), opts...), relay
}

// Expire ends the client's session on the shared server.
func Expire(t testing.TB, c *framework.Client) {
	t.Helper()
	require.NoError(t, Server(t).Expire(c.SessionID()))
}

// Path returns a path under the root that nothing else uses.
func Path() string { return "/test-" + rand.Text()[:12] }

// Must returns a function that fails the test with a call's error, or passes on its result.
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}
