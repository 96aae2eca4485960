package framework_test

import (
	"bytes"
	"context"
	"iter"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) {
	testkit.Main(m, zktest.WithReaperInterval(50*time.Millisecond), zktest.WithTTLNodes())
}

// create makes a node that a test needs, with its parents.
func create(t *testing.T, c *framework.Client, path, data string, opts ...framework.WriteOption) string {
	t.Helper()
	path, err := c.Create(testkit.Context(t), path, []byte(data), append(opts, framework.PersistentParents())...)
	require.NoError(t, err)
	return path
}

func get(t *testing.T, c *framework.Client, path string) (string, *framework.Stat) {
	t.Helper()
	data, stat, err := c.Get(testkit.Context(t), path)
	require.NoError(t, err)
	return string(data), stat
}

func exists(t *testing.T, c *framework.Client, path string) bool {
	t.Helper()
	found, _, err := c.Exists(testkit.Context(t), path)
	require.NoError(t, err)
	return found
}

func awaitGone(t *testing.T, c *framework.Client, path string) {
	t.Helper()
	testkit.Until(t, path+" is gone", func() bool { return !exists(t, c, path) })
}

// states subscribes, and returns a function that requires the next states to be these.
func states(t *testing.T, c *framework.Client) (expect func(...framework.State)) {
	next, stop := iter.Pull(c.States(testkit.Context(t)))
	t.Cleanup(stop)
	return func(want ...framework.State) {
		t.Helper()
		for _, state := range want {
			got, ok := next()
			require.True(t, ok, "no %v", state)
			require.Equal(t, state, got)
		}
	}
}

// A journal collects a client's log.
type journal struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(p)
}

func (j *journal) option() framework.Option {
	return framework.WithLogger(slog.New(slog.NewTextHandler(j, &slog.HandlerOptions{Level: slog.LevelDebug})))
}

func (j *journal) has(text string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return strings.Contains(j.text.String(), text)
}

// A resolver is a dialer that knows only the addresses put in it.
type resolver struct{ sync.Map }

func (r *resolver) dial(ctx context.Context, network, address string) (net.Conn, error) {
	target, _ := r.Load(address)
	if target, ok := target.(string); ok {
		return new(net.Dialer).DialContext(ctx, network, target)
	}
	return nil, &net.DNSError{Err: "no such host", Name: address, IsNotFound: true}
}
