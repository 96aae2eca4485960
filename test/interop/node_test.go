package interop_test

import (
	"context"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/node"
)

func nodesAreNamedAlike(t *testing.T, s *presenceSite) {
	name := regexp.MustCompile("^" + s.path + `/_c_[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}-n-\d{10}$`)
	require.Regexp(t, name, s.ask("node", s.path+"/n-", "EPHEMERAL_SEQUENTIAL", "true", "java"))
	n, err := node.Start(s.ctx, s.c, s.path+"/n-", []byte("go"), node.WithSequence(), node.WithProtection())
	require.NoError(t, err)
	defer n.Close()
	require.Regexp(t, name, n.Path())
}

func nodeWaitsForCurators(t *testing.T, s *presenceSite) {
	s.ask("node", s.path, "EPHEMERAL", "false", "java")
	brief, cancel := context.WithTimeout(s.ctx, 200*time.Millisecond)
	defer cancel()
	_, err := node.Start(brief, s.c, s.path, []byte("go"))
	require.ErrorIs(t, err, context.DeadlineExceeded)
	starting := testkit.Go(t, func(ctx context.Context) (*node.Node, error) { return node.Start(ctx, s.c, s.path, []byte("go")) })
	data, _, err := s.c.Get(s.ctx, s.path)
	require.NoError(t, err)
	require.Equal(t, "java", string(data))

	s.ask("close", s.path)
	defer starting.Must(t).Close()
	data, stat, err := s.c.Get(s.ctx, s.path)
	require.NoError(t, err)
	require.Equal(t, "go", string(data))
	require.Equal(t, s.c.SessionID(), stat.EphemeralOwner)
}

func nodeWithTTLPassesBothWays(t *testing.T, s *presenceSite) {
	// touched waits until the keeper has written the child, and the node is as expected.
	touched := func(want string) {
		var since int64
		if exists, stat, _ := s.c.Exists(s.ctx, s.path+"/touch"); exists {
			since = stat.Mzxid
		}
		for touch, err := range s.c.Watch(s.ctx, s.path+"/touch") {
			require.NoError(t, err)
			if touch.Stat != nil && touch.Stat.Mzxid > since {
				break
			}
		}
		testkit.Until(t, "the node holds "+want+" and one child", func() bool {
			data, stat, err := s.c.Get(s.ctx, s.path)
			return err == nil && string(data) == want && stat.NumChildren == 1
		})
	}
	s.ask("ttl node", s.path, "600", "java")
	touched("java")
	s.ask("close", s.path)

	n, err := node.Start(s.ctx, s.c, s.path, []byte("go"), node.WithTTL(600*time.Millisecond))
	require.NoError(t, err)
	touched("go")
	require.NoError(t, n.Close())

	s.ask("ttl node", s.path, "600", "java again")
	touched("java again")
	s.ask("close", s.path)
	testkit.Until(t, "the node has expired", func() bool {
		exists, _, err := s.c.Exists(s.ctx, s.path)
		return err == nil && !exists
	})
}
