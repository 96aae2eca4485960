package peer_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/test/internal/peer"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestJavaFindsCuratorAndLogsNothing(t *testing.T) {
	ctx := testkit.Context(t)
	program, err := peer.Java(ctx, "Join", `public class Join {
		public static void main(String[] args) {
			org.slf4j.LoggerFactory.getLogger("join").error("noise");
			String child = new java.util.Scanner(System.in).nextLine();
			System.out.println(org.apache.curator.utils.ZKPaths.makePath(args[0], child));
		}
	}`, peer.QuickStart...)
	require.NoError(t, err)
	p, err := program.Start("a")
	require.NoError(t, err)
	defer p.Close()

	reply, err := p.Ask(ctx, "b")
	require.NoError(t, err)
	require.Equal(t, "/a/b", reply)
	_, err = p.Receive(ctx)
	require.ErrorIs(t, err, io.EOF)
	require.NotContains(t, err.Error(), "noise")
}

func TestCrashIsExplained(t *testing.T) {
	ctx := testkit.Context(t)
	program, err := peer.Python(ctx, "raise ValueError(input())")
	require.NoError(t, err)
	p, err := program.Start()
	require.NoError(t, err)
	defer p.Close()

	_, err = p.Ask(ctx, "bad")
	require.ErrorContains(t, err, "exit status 1")
	require.ErrorContains(t, err, "ValueError: bad")
}
