package interop_test

import (
	"context"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/test/interop/internal/party"
	"github.com/docent-go/docent/zktest"
)

// nextInvoice takes the lock through Docent, and does its work on the program's own connection.
func nextInvoice(ctx context.Context, lock *mutex.Mutex, conn *zk.Conn, path string) error {
	return lease.Do(ctx, lock, func(ctx context.Context) error {
		held, _ := lease.FromContext(ctx)

		// conn's server may not have heard of the last holder's write yet.
		if _, err := conn.Sync(path); err != nil {
			return err
		}
		data, _, err := conn.Get(path)
		if err != nil {
			return err
		}
		last, err := strconv.Atoi(string(data))
		if err != nil {
			return err
		}

		// conn's session outlives the lease, so the server must check that the lock is still ours.
		_, err = conn.Multi(
			&zk.CheckVersionRequest{Path: held.Node(), Version: -1},
			&zk.SetDataRequest{Path: path, Data: []byte(strconv.Itoa(last + 1)), Version: -1},
		)
		return err
	})
}

func TestMigrationGuideShowsTheTestedCode(t *testing.T) {
	page, err := os.ReadFile("../../docs/migrating.md")
	require.NoError(t, err)
	source, err := os.ReadFile("migrating_test.go")
	require.NoError(t, err)
	_, rest, _ := strings.Cut(string(source), "// nextInvoice")
	function, _, _ := strings.Cut(rest, "\n}\n")
	assert.Contains(t, string(page), function)
}

// newInvoiceNumber creates a counter at zero, and returns its path and a way to read it.
func newInvoiceNumber(t *testing.T, conn *zk.Conn) (path string, read func() string) {
	path, err := conn.Create(testkit.Path(), []byte("0"), zk.FlagPersistent, zk.WorldACL(zk.PermAll))
	require.NoError(t, err)
	return path, func() string {
		_, err := conn.Sync(path)
		require.NoError(t, err)
		data, _, err := conn.Get(path)
		require.NoError(t, err)
		return string(data)
	}
}

func TestMigratedAndUnmigratedCodeTakeTurns(t *testing.T) {
	t.Parallel()
	const rounds = 50
	server, root := testkit.Server(t).Addr(), testkit.Path()
	conn := party.Dial(t, server)
	number, read := newInvoiceNumber(t, conn)
	old := party.Start(t).Connect(t, party.ZKLock, server).Open(t, party.Spec{Recipe: party.ZKLock, Path: root + "/lock"})
	// A zk.Conn knows no namespace, so the lease's node has to carry it.
	client, err := testkit.Client(t).Namespace(root)
	require.NoError(t, err)

	all, ctx := errgroup.WithContext(testkit.Context(t))
	all.Go(func() error { return takeTurns(ctx, old, rounds, func() error { return old.Increment(ctx, number) }) })
	for range rounds {
		all.Go(func() error { return nextInvoice(ctx, mutex.New(client, "/lock"), conn, number) })
	}
	require.NoError(t, all.Wait())
	assert.Equal(t, strconv.Itoa(2*rounds), read())
}

func TestMigratedWriteIsRefusedAfterALoss(t *testing.T) {
	t.Parallel()
	client, relay := testkit.Client(t), zktest.NewRelay(t, testkit.Server(t).Addr())
	conn := party.Dial(t, relay.Addr())
	number, read := newInvoiceNumber(t, conn)

	delayed, deliver := relay.HoldRequest(func(r zktest.Request) bool { return r.Write })
	call := testkit.Go(t, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, nextInvoice(ctx, mutex.New(client, testkit.Path()), conn, number)
	})
	testkit.Receive(t, delayed)
	testkit.Expire(t, client)
	deliver()

	_, err := call.Result()
	assert.ErrorIs(t, err, zk.ErrNoNode)
	assert.Equal(t, "0", read())
}

func TestMigratedReadSeesPastALaggingServer(t *testing.T) {
	t.Parallel()
	// The follower must go on serving its stale data, however slow the machine.
	ensemble := zktest.StartEnsemble(t, zktest.WithConfig("syncLimit=900"))
	followers, err := ensemble.Followers(testkit.Context(t))
	require.NoError(t, err)
	client, relay := testkit.Connect(t, followers[0].Addr()), zktest.NewRelay(t, followers[1].Addr())
	conn := party.Dial(t, relay.Addr())
	number, read := newInvoiceNumber(t, conn)

	require.NoError(t, ensemble.Isolate(followers[1], zktest.Silently))
	_, err = client.Set(t.Context(), number, []byte("41"))
	require.NoError(t, err)
	stale, _, err := conn.Get(number)
	require.NoError(t, err)
	require.Equal(t, "0", string(stale))

	relay.Record()
	call := testkit.Go(t, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, nextInvoice(ctx, mutex.New(client, testkit.Path()), conn, number)
	})
	testkit.Until(t, "it needs the leader", func() bool { return relay.Traffic().Count(zktest.OpSync, zktest.OpMulti) > 0 })
	ensemble.Heal()
	call.Must(t)
	assert.Equal(t, "42", read())
}
