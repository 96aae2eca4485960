package interop_test

import (
	"context"
	_ "embed"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/test/internal/peer"
	"github.com/docent-go/docent/zktest"
)

//go:embed testdata/PresencePeer.java
var presenceSource string

// A presenceSite is a path of one test's own, with Docent and Curator at it.
type presenceSite struct {
	t       *testing.T
	ctx     context.Context
	server  *zktest.Server
	c       *framework.Client
	curator *peer.Peer
	path    string
}

// TestPresenceRecipesBesideCurator shares one Curator process among its parts.
func TestPresenceRecipesBesideCurator(t *testing.T) {
	t.Parallel()
	server := zktest.Start(t, zktest.WithTTLNodes(), zktest.WithReaperInterval(50*time.Millisecond))
	program, err := peer.Java(testkit.Context(t), "PresencePeer", presenceSource, peer.QuickStart...)
	require.NoError(t, err)
	curator, err := program.Start(server.Addr())
	require.NoError(t, err)
	defer curator.Close()

	for name, test := range map[string]func(*testing.T, *presenceSite){
		"caches agree":                       cachesAgree,
		"gzip is read both ways":             gzipIsReadBothWays,
		"nodes are named alike":              nodesAreNamedAlike,
		"node waits for Curator's":           nodeWaitsForCurators,
		"node with a TTL passes both ways":   nodeWithTTLPassesBothWays,
		"group has members of both":          groupHasMembersOfBoth,
		"discovery by Curator":               discoveryByCurator,
		"discovery of Curator's instances":   discoveryOfCurators,
		"discovery payloads that Java reads": discoveryPayloads,
	} {
		t.Run(name, func(t *testing.T) {
			test(t, &presenceSite{t, testkit.Context(t), server, testkit.Connect(t, server.Addr()), curator, testkit.Path()})
		})
	}
}

// ask has Curator carry out a command; see PresencePeer.java.
func (s *presenceSite) ask(words ...string) string {
	s.t.Helper()
	reply, err := s.curator.Ask(s.ctx, strings.Join(words, "\t"))
	require.NoError(s.t, err)
	verdict, text, _ := strings.Cut(reply, "\t")
	require.Equal(s.t, "ok", verdict, "%q: %s", words, text)
	return text
}

// await repeats a command until Curator answers want.
func (s *presenceSite) await(want string, words ...string) {
	s.t.Helper()
	testkit.Until(s.t, "Curator answers "+want, func() bool { return s.ask(words...) == want })
}
