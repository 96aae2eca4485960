package party

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/test/internal/peer"
)

var (
	//go:embed CuratorHost.java
	curatorSource string
	//go:embed kazoo_host.py
	kazooSource string
)

func curatorProgram(ctx context.Context) (peer.Program, error) {
	return peer.Java(ctx, "CuratorHost", curatorSource, peer.QuickStart...)
}

func kazooProgram(ctx context.Context) (peer.Program, error) { return peer.Python(ctx, kazooSource) }

// A host is a process with any number of actors, each a thread of its own, since Curator's
// locks belong to threads. With tabs between the fields, a request is "actor command
// arguments..." and its reply is "actor ok results..." or "actor error text".
type host struct {
	peer    *peer.Peer
	replies sync.Map // from an actor's name to its channel
	ended   chan struct{}
	err     error // set before ended is closed
}

func onDemand(t testing.TB, build func(context.Context) (peer.Program, error)) func() (*host, error) {
	h := &host{ended: make(chan struct{})}
	t.Cleanup(func() {
		if h.peer != nil {
			h.kill()
		}
	})
	return sync.OnceValues(func() (*host, error) {
		program, err := build(t.Context())
		if err != nil {
			return nil, err
		}
		if h.peer, err = program.Start(); err != nil {
			return nil, err
		}
		go h.route()
		return h, nil
	})
}

func (h *host) route() {
	defer close(h.ended)
	for {
		var line string
		if line, h.err = h.peer.Receive(context.Background()); h.err != nil {
			return
		}
		fields := strings.Split(line, "\t")
		if replies, ok := h.replies.LoadAndDelete(fields[0]); ok {
			replies.(chan []string) <- fields[1:]
		}
	}
}

func (h *host) kill() {
	h.peer.Close()
	<-h.ended
}

// A Remote is a contender in Curator or kazoo.
type Remote struct {
	host *host
	name string
}

func (r Remote) call(ctx context.Context, command ...string) ([]string, error) {
	replies := make(chan []string, 1)
	r.host.replies.Store(r.name, replies)
	_ = r.host.peer.Send(r.name + "\t" + strings.Join(command, "\t")) // If the host is gone, its end says why.
	select {
	case reply := <-replies:
		if reply[0] != "ok" {
			return nil, errors.New(strings.Join(reply[1:], " "))
		}
		return reply[1:], nil
	case <-r.host.ended:
		return nil, r.host.err
	case <-ctx.Done():
		return nil, fmt.Errorf("%s: %w", command[0], ctx.Err())
	}
}

// Do runs a command that must succeed, and returns its results. The hosts' sources list the commands.
func (r Remote) Do(t testing.TB, command ...string) []string {
	t.Helper()
	results, err := r.call(testkit.Context(t), command...)
	require.NoError(t, err)
	return results
}

// Acquire implements [Contender].
func (r Remote) Acquire(ctx context.Context) error { return errorOf(r.call(ctx, "acquire")) }

// Release implements [Contender].
func (r Remote) Release(ctx context.Context) error { return errorOf(r.call(ctx, "release")) }

// Increment implements [Contender].
func (r Remote) Increment(ctx context.Context, path string) error {
	return errorOf(r.call(ctx, "increment", path))
}

func errorOf(_ []string, err error) error { return err }

type remoteSession struct {
	host *host
	id   int64
}

func connectRemote(t testing.TB, start func() (*host, error), servers string) Session {
	t.Helper()
	h, err := start()
	require.NoError(t, err)
	owner := Remote{h, rand.Text()}
	id, err := strconv.ParseInt(owner.Do(t, "connect", servers, fmt.Sprint(sessionTimeout.Milliseconds()))[0], 10, 64)
	require.NoError(t, err)
	// A client left behind would go on dialling a port that the next test may be given.
	t.Cleanup(func() { _, _ = owner.call(context.Background(), "disconnect") })
	return remoteSession{h, id}
}

func (s remoteSession) ID() int64 { return s.id }

func (s remoteSession) Open(t testing.TB, spec Spec) Contender {
	t.Helper()
	r := Remote{s.host, rand.Text()}
	_, recipe, _ := strings.Cut(string(spec.Recipe), " ")
	r.Do(t, "open", fmt.Sprint(s.id), recipe, spec.Path, spec.ID, fmt.Sprint(max(spec.Limit, 1)))
	return r
}
