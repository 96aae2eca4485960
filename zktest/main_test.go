package zktest_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/zktest"
)

const (
	patience = time.Minute
	often    = 5 * time.Millisecond
)

var (
	shared *zktest.Server
	open   = zk.WorldACL(zk.PermAll)
	paths  atomic.Int64
)

func TestMain(m *testing.M) {
	var err error
	if shared, err = zktest.Run(context.Background(), zktest.WithOwnServer()); err != nil {
		log.Fatal(err)
	}
	if os.Getenv("ZKTEST_TEST_ORPHAN") != "" {
		fmt.Println(shared.Addr())
		os.Exit(0)
	}
	code := m.Run()
	if err := shared.Close(); err != nil {
		log.Fatal(err)
	}
	if err := goleak.Find(); err != nil && code == 0 {
		log.Fatal(err)
	}
	os.Exit(code)
}

type quiet struct{}

func (quiet) Printf(string, ...any) {}

// connect returns a bare client that has a session.
func connect(t *testing.T, addr string) *zk.Conn {
	t.Helper()
	conn, events, err := zk.Connect([]string{addr}, 40*time.Second, zk.WithLogger(quiet{}))
	require.NoError(t, err)
	t.Cleanup(func() {
		conn.Close()
		for range events {
		}
	})
	awaitAnswer(t, conn)
	return conn
}

func awaitAnswer(t *testing.T, conn *zk.Conn) {
	t.Helper()
	require.Eventually(t, func() bool {
		_, err := conn.Sync("/")
		return err == nil
	}, patience, often)
}

func newPath() string { return fmt.Sprint("/node-", paths.Add(1)) }

func create(conn *zk.Conn, path string) error {
	_, err := conn.Create(path, nil, 0, open)
	return err
}

func exists(t *testing.T, conn *zk.Conn, path string) bool {
	t.Helper()
	found, _, err := conn.Exists(path)
	require.NoError(t, err)
	return found
}

func receive[T any](t *testing.T, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(patience):
		require.FailNow(t, "nothing arrived")
	}
	return v
}

func inBackground(f func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	return result
}
