package party

import (
	"context"
	"io"
	"log"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/testkit"
)

// Dial returns a plain go-zookeeper connection that has a session, and is closed when the test ends.
func Dial(t testing.TB, server string) *zk.Conn {
	t.Helper()
	conn, events, err := zk.Connect([]string{server}, sessionTimeout, zk.WithLogger(log.New(io.Discard, "", 0)))
	require.NoError(t, err)
	t.Cleanup(func() {
		conn.Close()
		for range events { // It is closed when the connection's goroutines are done.
		}
	})
	testkit.Until(t, "go-zookeeper has a session", func() bool { return conn.State() == zk.StateHasSession })
	return conn
}

type zkSession struct{ conn *zk.Conn }

func (s zkSession) ID() int64 { return s.conn.SessionID() }

func (s zkSession) Open(_ testing.TB, spec Spec) Contender {
	return zkContender{s.conn, zk.NewLock(s.conn, spec.Path, zk.WorldACL(zk.PermAll)), spec.ID}
}

type zkContender struct {
	conn *zk.Conn
	lock *zk.Lock
	id   string
}

func (c zkContender) Acquire(ctx context.Context) error {
	defer context.AfterFunc(ctx, c.conn.Close)() // Nothing else ends its wait.
	return c.lock.LockWithData([]byte(c.id))
}

func (c zkContender) Release(context.Context) error { return c.lock.Unlock() }

func (c zkContender) Increment(_ context.Context, path string) error {
	data, _, err := c.conn.Get(path)
	if err == nil {
		data, err = successor(data)
	}
	if err == nil {
		_, err = c.conn.Set(path, data, -1)
	}
	return err
}
