package framework_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/retry"
	"github.com/docent-go/docent/zktest"
)

func isWrite(r zktest.Request) bool { return r.Write }

// Each write runs in a directory with one child, "old". Whether its request or its reply is lost,
// it must be applied exactly once, and be reported as a success or as unknown.
func TestAWriteIsNeverAppliedTwice(t *testing.T) {
	t.Parallel()
	type write func(ctx context.Context, c *framework.Client) error
	creates := func(opts ...framework.WriteOption) write {
		return func(ctx context.Context, c *framework.Client) error {
			path, err := c.Create(ctx, "/new", []byte("x"), opts...)
			if err == nil {
				_, _, err = c.Get(ctx, path)
			}
			return err
		}
	}
	sets := func(opts ...framework.WriteOption) write {
		return func(ctx context.Context, c *framework.Client) error {
			_, err := c.Set(ctx, "/old", []byte("x"), opts...)
			return err
		}
	}
	deletes := func(opts ...framework.WriteOption) write {
		return func(ctx context.Context, c *framework.Client) error { return c.Delete(ctx, "/old", opts...) }
	}
	commits := func(ops ...framework.Op) write {
		return func(ctx context.Context, c *framework.Client) error {
			_, err := c.Commit(ctx, append(ops, framework.SetOp("/old", []byte("x")))...)
			return err
		}
	}
	for name, tc := range map[string]struct {
		write             write
		children, version int
		unknown           bool // if the reply is lost
	}{
		"create":                {creates(), 2, 0, true},
		"idempotent create":     {creates(framework.Idempotent()), 2, 0, false},
		"ephemeral create":      {creates(framework.Ephemeral()), 2, 0, false},
		"sequential create":     {creates(framework.Sequential()), 2, 0, true},
		"protected create":      {creates(framework.Sequential(), framework.Ephemeral(), framework.Protected()), 2, 0, false},
		"protected item":        {creates(framework.Sequential(), framework.Protected()), 2, 0, false},
		"set":                   {sets(), 1, 1, true},
		"versioned set":         {sets(framework.IfVersion(0)), 1, 1, true},
		"idempotent set":        {sets(framework.IfVersion(0), framework.Idempotent()), 1, 1, false},
		"delete":                {deletes(), 0, 0, true},
		"idempotent delete":     {deletes(framework.Idempotent()), 0, 0, false},
		"commit":                {commits(framework.CheckOp("/")), 1, 1, true},
		"commit of a container": {commits(framework.CreateOp("/new", nil, framework.Container())), 2, 1, true},
		"commit of a protected container": {
			commits(framework.CreateOp("/new", nil, framework.Container(), framework.Protected())), 2, 1, false,
		},
		"commit of a protected TTL node": {
			commits(framework.CreateOp("/new", nil, framework.TTL(time.Hour), framework.Sequential(), framework.Protected())), 2, 1, false,
		},
		"commit and receipt": {
			commits(framework.CreateOp("/receipt", nil, framework.Ephemeral(), framework.Protected())), 2, 1, false,
		},
	} {
		for _, lost := range []string{"request", "reply"} {
			t.Run(name+"/lost "+lost, func(t *testing.T) {
				root, relay := testkit.Relayed(t)
				c, err := root.Namespace(testkit.Path())
				require.NoError(t, err)
				create(t, c, "/old", "")
				drop := relay.DropRequest
				if lost == "reply" {
					drop = relay.DropReply
				}
				dropped := drop(isWrite)

				err = tc.write(testkit.Context(t), c)
				testkit.Receive(t, dropped)
				if tc.unknown && lost == "reply" {
					assert.ErrorIs(t, err, framework.ErrOutcomeUnknown)
				} else {
					assert.NoError(t, err)
				}
				_, dir := get(t, c, "/")
				assert.EqualValues(t, tc.children, dir.NumChildren)
				if tc.children > 0 {
					_, old := get(t, c, "/old")
					assert.EqualValues(t, tc.version, old.Version)
				}
			})
		}
	}
}

func TestAnotherClientsEqualWriteIsNotTakenForOurs(t *testing.T) {
	t.Parallel()
	c, relay := testkit.Relayed(t)
	path := create(t, c, testkit.Path(), "5")
	held, _ := relay.HoldRequest(zktest.Is(zktest.OpSetData))
	ours := testkit.Go(t, func(ctx context.Context) (*framework.Stat, error) {
		return c.Set(ctx, path, []byte("6"), framework.IfVersion(0))
	})
	testkit.Receive(t, held)
	_, err := testkit.Client(t).Set(t.Context(), path, []byte("6"), framework.IfVersion(0))
	require.NoError(t, err)
	relay.Reset()
	_, err = ours.Result()
	assert.ErrorIs(t, err, framework.ErrOutcomeUnknown)
}

func TestARefusalSurvivesItsLostReply(t *testing.T) {
	t.Parallel()
	c, relay := testkit.Relayed(t)
	path := create(t, testkit.Client(t), testkit.Path(), "")
	get(t, c, path)
	relay.DropReply(isWrite)
	_, err := c.Create(testkit.Context(t), path, nil)
	assert.ErrorIs(t, err, zk.ErrNodeExists)
}

func TestAFailedProtectedCreateLeavesNoOrphan(t *testing.T) {
	t.Parallel()
	root, relay := testkit.Relayed(t, framework.WithRetryPolicy(retry.NTimes(0, 0)))
	dir := create(t, root, testkit.Path(), "")
	c, err := root.Namespace(dir)
	require.NoError(t, err)
	relay.DropReply(isWrite)
	_, err = c.Create(testkit.Context(t), "/n-", nil, framework.Ephemeral(), framework.Sequential(), framework.Protected())
	assert.ErrorIs(t, err, framework.ErrOutcomeUnknown)
	testkit.Children(t, root, dir, 0)
	_, stat := get(t, root, dir)
	assert.EqualValues(t, 2, stat.Cversion, "the node was made and removed")
}

func TestAProtectedNodeOfADeadSessionIsNotAdopted(t *testing.T) {
	t.Parallel()
	c, relay := testkit.Relayed(t)
	dir := create(t, c, testkit.Path(), "")
	held, _ := relay.HoldReply(isWrite)
	call := testkit.Go(t, func(ctx context.Context) (string, error) {
		return c.Create(ctx, dir+"/n", nil, framework.Ephemeral(), framework.Protected())
	})
	testkit.Receive(t, held)
	relay.Refuse(true)
	testkit.Expire(t, c)
	relay.Refuse(false)
	_, err := call.Result()
	assert.ErrorIs(t, err, framework.ErrSessionLost)
	testkit.Children(t, c, dir, 0)
}

func TestAGuaranteedDeleteOutlastsTheSession(t *testing.T) {
	t.Parallel()
	c, relay := testkit.Relayed(t)
	other, expect := testkit.Client(t), states(t, c)
	path := create(t, c, testkit.Path(), "")
	relay.Refuse(true)
	expect(framework.Connected, framework.Suspended)
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, c.Delete(gone, path, framework.Guaranteed()), context.Canceled)
	assert.True(t, exists(t, other, path))
	testkit.Expire(t, c)
	relay.Refuse(false)
	awaitGone(t, other, path)
}

// A recoder changes the code of the first reply that says "no node".
type recoder struct {
	net.Conn
	code *atomic.Int32
}

func (r recoder) Read(p []byte) (int, error) {
	encode := func(code int32) []byte { return binary.BigEndian.AppendUint32(nil, uint32(code)) }
	n, err := r.Conn.Read(p)
	if noNode := encode(-101); bytes.Contains(p[:n], noNode) && r.code.Load() != 0 {
		copy(p, bytes.ReplaceAll(p[:n], noNode, encode(r.code.Swap(0))))
	}
	return n, err
}

// A server gives these when it is overloaded, or in the instant that a session moves or expires.
func TestAServersPassingTroublesAreRetried(t *testing.T) {
	t.Parallel()
	var code atomic.Int32
	c := testkit.Client(t, framework.WithDialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return recoder{conn, &code}, err
	}))
	ctx, missing := testkit.Context(t), testkit.Path()
	for _, trouble := range []int32{-4, -7, -12, -118, -122, -127} {
		code.Store(trouble)
		_, _, err := c.Get(ctx, missing)
		assert.ErrorIs(t, err, zk.ErrNoNode, trouble)
		assert.Zero(t, code.Swap(trouble))
		_, err = c.Commit(ctx, framework.CheckOp(missing))
		assert.ErrorIs(t, err, zk.ErrNoNode, trouble)
		assert.Zero(t, code.Load())
	}
}

func TestThePolicyBoundsRetries(t *testing.T) {
	t.Parallel()
	c, relay := testkit.Relayed(t, framework.WithRetryPolicy(retry.NTimes(2, 0)))
	for _, drops := range []int{2, 3} {
		for range drops {
			relay.DropReply(zktest.Is(zktest.OpSync))
		}
		if err := c.Sync(testkit.Context(t), "/"); drops == 2 {
			assert.NoError(t, err)
		} else {
			assert.ErrorIs(t, err, lease.ErrUnavailable)
			assert.ErrorIs(t, err, zk.ErrConnectionClosed)
		}
	}
}
