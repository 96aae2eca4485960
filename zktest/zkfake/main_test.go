package zkfake_test

import (
	"io"
	"log"
	"strings"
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

// connectPlain returns a go-zookeeper client that has a session.
func connectPlain(t *testing.T, dial zk.Dialer, addr string) *zk.Conn {
	t.Helper()
	conn, events, err := zk.Connect(strings.Split(addr, ","), sessionTimeout,
		zk.WithDialer(dial), zk.WithLogger(log.New(io.Discard, "", 0)))
	require.NoError(t, err)
	t.Cleanup(func() {
		conn.Close()
		for range events { // The channel closes when the client's goroutines have ended.
		}
	})
	for event := range events {
		if event.State == zk.StateHasSession {
			break
		}
	}
	return conn
}

func exists(t *testing.T, conn *zk.Conn, path string) bool {
	t.Helper()
	found, _, err := conn.Exists(path)
	require.NoError(t, err)
	return found
}
