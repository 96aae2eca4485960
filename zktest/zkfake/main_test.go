package zkfake_test

import (
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest/zkfake"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const sessionTimeout = 6 * time.Second

var openACL = zk.WorldACL(zk.PermAll)

// connect returns a Docent client of the servers at addr.
func connect(t *testing.T, relay *zkfake.Relay, addr string) *framework.Client {
	t.Helper()
	client, err := framework.Connect(t.Context(), addr,
		framework.WithDialer(relay.Dial), framework.WithSessionTimeout(sessionTimeout))
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}
