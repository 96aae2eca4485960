//go:build container

package zkcontainer_test

import (
	"context"
	"errors"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/zktest"
	"github.com/docent-go/docent/zktest/zkcontainer"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// hold takes a lock on a session that outlasts any restart.
func hold(t *testing.T, servers string) (*framework.Client, *lease.Lease) {
	t.Helper()
	c := testkit.Connect(t, servers, framework.WithSessionTimeout(time.Minute))
	l, err := mutex.New(c, "/lock").Lock(testkit.Context(t))
	require.NoError(t, err)
	return c, l
}

func requireHeld(t *testing.T, servers string) {
	t.Helper()
	c := testkit.Connect(t, servers)
	defer c.Close()
	_, err := mutex.New(c, "/lock").TryLock(testkit.Context(t))
	require.ErrorIs(t, err, lease.ErrBusy)
}

// list returns one field of our containers that match filter.
func list(t *testing.T, filter, field string) string {
	t.Helper()
	out, err := exec.Command("docker", "ps", "--all", "--filter=label=docent.zktest", "--filter="+filter, "--format={{."+field+"}}").Output()
	require.NoError(t, err)
	return strings.TrimSpace(string(out))
}

func TestServerKeepsItsPortAndDataThroughOutages(t *testing.T) {
	t.Parallel()
	server := zkcontainer.Start(t, zktest.WithSequence("/lock", 42))
	c, l := hold(t, server.Addr())
	assert.True(t, strings.HasSuffix(l.Node(), "0000000042"), l.Node())
	_, port, _ := net.SplitHostPort(server.Addr())
	id := list(t, "publish="+port, "ID")
	state := func() string { return list(t, "id="+id, "State") }

	require.NoError(t, server.Pause())
	assert.Equal(t, "paused", state())
	require.NoError(t, server.Resume())
	assert.Equal(t, "running", state())

	pauseAndKill := func() error { return errors.Join(server.Pause(), server.Kill()) }
	for _, end := range []func() error{server.Stop, pauseAndKill} {
		require.NoError(t, end())
		assert.Equal(t, "exited", state())
		require.NoError(t, server.Restart())
		requireHeld(t, server.Addr())
	}

	require.NoError(t, server.Expire(c.SessionID()))
	testkit.Receive(t, l.Context().Done())
	require.ErrorIs(t, context.Cause(l.Context()), lease.ErrLost)

	require.NoError(t, server.Close())
	assert.Empty(t, state())
}

func TestEnsembleOutlivesItsLeaders(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	ensemble := zkcontainer.StartEnsemble(t)
	hold(t, ensemble.Addr())

	isolate := func(s *zktest.Server) error { return ensemble.Isolate(s, zktest.OneSided) }
	heal := func(*zktest.Server) error { ensemble.Heal(); return nil }
	for _, fault := range []struct{ begin, end func(*zktest.Server) error }{
		{(*zktest.Server).Kill, (*zktest.Server).Restart},
		{(*zktest.Server).Pause, (*zktest.Server).Resume},
		{isolate, heal},
	} {
		old, err := ensemble.Leader(ctx)
		require.NoError(t, err)
		require.NoError(t, fault.begin(old))
		followers, err := ensemble.Followers(ctx)
		require.NoError(t, err)
		require.Len(t, followers, 1)
		requireHeld(t, followers[0].Addr())

		require.NoError(t, fault.end(old))
		followers, err = ensemble.Followers(ctx)
		require.NoError(t, err)
		require.Contains(t, followers, old)
	}
}

func TestStalledFollowerFallsBehindAndCatchesUp(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	ensemble := zkcontainer.StartEnsemble(t, zktest.WithConfig("syncLimit=1200"))
	followers, err := ensemble.Followers(ctx)
	require.NoError(t, err)
	leader, err := ensemble.Leader(ctx)
	require.NoError(t, err)
	reader := testkit.Connect(t, followers[0].Addr(), framework.WithSessionTimeout(time.Minute))
	seen := func() bool {
		exists, _, err := reader.Exists(ctx, "/news")
		require.NoError(t, err)
		return exists
	}

	require.NoError(t, ensemble.Stall(leader, followers[0]))
	_, err = testkit.Connect(t, leader.Addr()).Create(ctx, "/news", nil)
	require.NoError(t, err)
	assert.False(t, seen())
	require.NoError(t, ensemble.Unstall(leader, followers[0]))
	testkit.Until(t, "the follower has caught up", seen)
}

func TestFailedStartSaysWhy(t *testing.T) {
	t.Parallel()
	_, err := zkcontainer.Run(t.Context(), zktest.WithConfig("tickTime=soon"))
	require.ErrorContains(t, err, "soon", "the error has the server's log")

	// The name is malformed, so no registry is asked.
	_, err = zkcontainer.RunEnsemble(t.Context(), zkcontainer.WithImage("Not An Image"))
	require.ErrorContains(t, err, "image Not An Image (ZKTEST_IMAGE")
}
