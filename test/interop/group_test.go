package interop_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/group"
)

func groupHasMembersOfBoth(t *testing.T, s *presenceSite) {
	m, err := group.Join(s.ctx, s.c, s.path, "go", []byte("1"))
	require.NoError(t, err)
	defer m.Close()
	s.ask("join", s.path, "java", "2")
	s.await("{go=1, java=2}", "members", s.path)
	sees := func(payload string) {
		testkit.Until(t, "Curator's payload is "+payload, func() bool { return string(m.Members()["java"]) == payload })
	}
	sees("2")

	require.NoError(t, s.server.Expire(s.c.SessionID()))
	require.NoError(t, m.SetPayload(s.ctx, []byte("3")))
	s.await("{go=3, java=2}", "members", s.path)
	s.ask("set payload", s.path, "4")
	sees("4")

	s.ask("close", s.path)
	sees("")
	require.Equal(t, map[string][]byte{"go": []byte("3")}, m.Members())
}
