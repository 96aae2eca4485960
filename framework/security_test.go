package framework_test

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/framework/sasl"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/barrier"
	"github.com/docent-go/docent/recipes/cache"
	"github.com/docent-go/docent/recipes/counter"
	"github.com/docent-go/docent/recipes/discovery"
	"github.com/docent-go/docent/recipes/election"
	"github.com/docent-go/docent/recipes/group"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/recipes/node"
	"github.com/docent-go/docent/recipes/queue"
	"github.com/docent-go/docent/recipes/rwlock"
	"github.com/docent-go/docent/recipes/semaphore"
	"github.com/docent-go/docent/recipes/shared"
	"github.com/docent-go/docent/zktest"
)

// refused requires a connection to fail for its credentials rather than by the deadline.
func refused(t *testing.T, cause, servers string, opts ...framework.Option) {
	t.Helper()
	_, err := framework.Connect(testkit.Context(t), servers, opts...)
	require.ErrorIs(t, err, zk.ErrAuthFailed)
	assert.ErrorContains(t, err, cause)
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestDigestCredentialsSurviveExpiryAndABreakDuringAuth(t *testing.T) {
	t.Parallel()
	var log journal
	c, relay := testkit.Relayed(t, log.option(), framework.WithDigestAuth("me", "hunter2"))
	ctx, dir := testkit.Context(t), testkit.Path()
	create(t, c, dir+"/locks/keep", "")
	m := mutex.New(c, dir+"/locks")
	held, err := m.Lock(ctx)
	require.NoError(t, err)

	stranger := testkit.Client(t)
	_, _, err = stranger.Children(ctx, dir)
	assert.ErrorIs(t, err, zk.ErrNoAuth, "created parents have the ACL too")
	_, err = mutex.New(stranger, dir+"/locks").Lock(ctx)
	assert.ErrorIs(t, err, zk.ErrNoAuth)

	dropped := []<-chan struct{}{relay.DropRequest(zktest.Is(zktest.OpAuth)), relay.DropReply(zktest.Is(zktest.OpAuth))}
	testkit.Expire(t, c)
	testkit.Receive(t, held.Context().Done())
	_, err = m.Lock(ctx)
	require.NoError(t, err)
	for _, d := range dropped {
		testkit.Receive(t, d)
	}
	assert.True(t, log.has("session lost"))
	assert.False(t, log.has("hunter2"))

	refused(t, "rejected the credentials", testkit.Server(t).Addr(), framework.WithAuth("no-such-scheme", []byte("hunter2")))
}

func aclOf(t *testing.T, c *framework.Client, path string) []framework.ACL {
	t.Helper()
	acl, _, err := c.GetACL(testkit.Context(t), path)
	require.NoError(t, err)
	return acl
}

var login = framework.WithDigestAuth("me", "hunter2")

func TestALoginMakesNewNodesPrivateUnlessTheClientSaysOtherwise(t *testing.T) {
	t.Parallel()
	open, private := zk.WorldACL(zk.PermAll), zk.DigestACL(zk.PermAll, "me", "hunter2")
	byAddress := framework.WithAuth("ip", []byte("127.0.0.1"))
	for name, c := range map[string]struct {
		opts []framework.Option
		want []framework.ACL
	}{
		"no login":             {nil, open},
		"no identity":          {[]framework.Option{byAddress}, open},
		"a login":              {[]framework.Option{login}, private},
		"a login by scheme":    {[]framework.Option{byAddress, framework.WithAuth("digest", []byte("me:hunter2"))}, private},
		"an ACL of no entries": {[]framework.Option{login, framework.WithACL()}, private},
		"an ACL first":         {[]framework.Option{framework.WithACL(open...), login}, open},
		"an ACL last":          {[]framework.Option{login, framework.WithACL(open...)}, open},
		"a function":           {[]framework.Option{login, framework.WithACLFunc(func(string) []framework.ACL { return nil })}, open},
	} {
		client, dir := testkit.Client(t, c.opts...), testkit.Path()
		assert.Equal(t, c.want, aclOf(t, client, create(t, client, dir+"/leaf", "")), name)
		assert.Equal(t, c.want, aclOf(t, client, dir), name)
	}
}

func requireAdvice(t *testing.T, err error) {
	t.Helper()
	require.ErrorIs(t, err, zk.ErrNoAuth)
	assert.Equal(t, 1, strings.Count(err.Error(), "WithACL"), err)
}

func errorOf[T any](_ T, err error) error { return err }

func TestAPeerOfAnotherIdentityIsToldTheRemedy(t *testing.T) {
	t.Parallel()
	dir, c := testkit.Path(), testkit.Client(t, framework.WithDigestAuth("me", "another password"))
	owner := testkit.Client(t, login)
	create(t, owner, dir, "")
	create(t, owner, dir+"/child", "")
	for name, use := range map[string]func(context.Context) error{
		"children": func(ctx context.Context) error { _, _, err := c.Children(ctx, dir); return err },
		"create":   func(ctx context.Context) error { return errorOf(c.Create(ctx, dir+"/a/b", nil, framework.Parents())) },
		"delete":   func(ctx context.Context) error { return c.Delete(ctx, dir, framework.Recursive()) },
		"commit":   func(ctx context.Context) error { return errorOf(c.Commit(ctx, framework.SetOp(dir, nil))) },
		"watch": func(ctx context.Context) error {
			for _, err := range c.Watch(ctx, dir) {
				return err
			}
			return nil
		},
		"mutex":          func(ctx context.Context) error { return errorOf(mutex.New(c, dir).Lock(ctx)) },
		"revoke":         mutex.New(c, dir).Revoke,
		"semaphore":      func(ctx context.Context) error { return errorOf(semaphore.New(c, dir, 1).Lock(ctx)) },
		"election":       func(ctx context.Context) error { return election.New(c, dir, "").Run(ctx, nil) },
		"barrier":        barrier.New(c, dir+"/child").Remove,
		"double barrier": func(ctx context.Context) error { return errorOf(barrier.NewDouble(c, dir, 2).Enter(ctx)) },
		"counter":        func(ctx context.Context) error { return errorOf(counter.NewInt64(c, dir).Add(ctx, 1)) },
		"shared value":   func(ctx context.Context) error { return errorOf(shared.StartValue(ctx, c, dir, nil)) },
		"put":            func(ctx context.Context) error { return queue.New(c, dir).Put(ctx, []byte("job")) },
		"take":           func(ctx context.Context) error { return errorOf(queue.New(c, dir).Take(ctx)) },
		"cache":          func(ctx context.Context) error { return errorOf(cache.Start(ctx, c, dir)) },
		"node":           func(ctx context.Context) error { return errorOf(node.Start(ctx, c, dir+"/node", nil)) },
		"group":          func(ctx context.Context) error { return errorOf(group.Join(ctx, c, dir, "id", nil)) },
		"discovery":      func(ctx context.Context) error { return errorOf(discovery.New(c, dir).Names(ctx)) },
	} {
		t.Run(name, func(t *testing.T) { requireAdvice(t, use(testkit.Context(t))) })
	}
}

// A directory that was made without a login lets anyone join the line, behind nodes that
// they may not read.
func TestAPrivateHolderInAnOpenDirectoryStillExcludes(t *testing.T) {
	t.Parallel()
	stranger, owner, colleague := testkit.Client(t), testkit.Client(t, login), testkit.Client(t, login)
	type revocable interface {
		lease.Locker
		Revoke(context.Context) error
	}
	for name, open := range map[string]func(*framework.Client, string) revocable{
		"mutex":      func(c *framework.Client, dir string) revocable { return mutex.New(c, dir) },
		"write lock": func(c *framework.Client, dir string) revocable { return rwlock.New(c, dir) },
	} {
		t.Run(name, func(t *testing.T) {
			ctx, dir := testkit.Context(t), create(t, stranger, testkit.Path(), "")
			held, err := open(owner, dir).Lock(ctx)
			require.NoError(t, err)

			requireAdvice(t, errorOf(open(stranger, dir).Lock(ctx)))
			requireAdvice(t, open(stranger, dir).Revoke(ctx))
			require.NoError(t, open(colleague, dir).Revoke(ctx))
			testkit.Receive(t, held.Revoked())
			require.NoError(t, held.Release(ctx))
			require.NoError(t, errorOf(open(colleague, dir).Lock(ctx)), "the stranger should have left the line")
		})
	}
}

// A semaphore's first waiter watches the directory, so it need not read the holder's node.
func TestAPrivatePermitInAnOpenDirectoryIsWaitedFor(t *testing.T) {
	t.Parallel()
	ctx, dir, stranger := testkit.Context(t), testkit.Path(), testkit.Client(t)
	create(t, stranger, dir+"/leases", "")
	create(t, stranger, dir+"/locks", "")
	held, err := semaphore.New(testkit.Client(t, login), dir, 1).Lock(ctx)
	require.NoError(t, err)

	next := testkit.Go(t, semaphore.New(stranger, dir, 1).Lock)
	testkit.Children(t, stranger, dir+"/leases", 2)
	assert.False(t, next.Done())
	require.NoError(t, held.Release(ctx))
	next.Must(t)
}

func TestAPrivateDirectoryIsReplacedWhenItsNumbersRunOut(t *testing.T) {
	t.Parallel()
	ctx, server := testkit.Context(t), zktest.Start(t, zktest.WithSequence("/lock", math.MaxInt32))
	c := testkit.Connect(t, server.Addr(), login)
	private := zk.DigestACL(zk.PermAll, "me", "hunter2")
	require.NoError(t, errorOf(c.SetACL(ctx, "/lock", private)))
	require.NoError(t, errorOf(mutex.New(c, "/lock").Lock(ctx)))
	assert.Equal(t, private, aclOf(t, c, "/lock"))
}

func TestACLsByPathAndByNode(t *testing.T) {
	t.Parallel()
	dir := testkit.Path()
	byPath, byNode := zk.WorldACL(zk.PermAll&^zk.PermAdmin), zk.WorldACL(zk.PermAll&^zk.PermWrite)
	c := testkit.Client(t, framework.WithACLFunc(func(path string) []framework.ACL {
		if strings.HasPrefix(path, dir+"/ruled") {
			return byPath
		}
		return nil
	}))
	create(t, c, dir+"/ruled/leaf", "")
	create(t, c, dir+"/ruled/own/leaf", "", framework.NodeACL(byNode...))
	for path, want := range map[string][]framework.ACL{
		"": zk.WorldACL(zk.PermAll), "/ruled": byPath, "/ruled/leaf": byPath, "/ruled/own": byNode, "/ruled/own/leaf": byNode,
	} {
		assert.Equal(t, want, aclOf(t, c, dir+path), path)
	}
}

func TestSASL(t *testing.T) {
	t.Parallel()
	passwords := map[string]string{"alice": `hunter2 "quoted", \`, "bob": "hunter2 café", "carol": "hunter2 пароль"}
	server := testkit.SASLServer(t, passwords)
	for user, password := range passwords {
		relay := zktest.NewRelay(t, server.Addr())
		c := testkit.Connect(t, relay.Addr(), framework.WithSASL(sasl.DigestMD5(user, password)))
		path := create(t, c, "/"+user, "private")
		assert.Equal(t, []framework.ACL{{Perms: zk.PermAll, Scheme: "sasl", ID: user}}, aclOf(t, c, path))
		dropped := relay.DropReply(zktest.Is(zktest.OpSASL))
		relay.Reset()
		testkit.Receive(t, dropped)
		data, _ := get(t, c, path)
		assert.Equal(t, "private", data)
	}
	refused(t, "SASL", server.Addr())
	refused(t, "SASL authentication", server.Addr(), framework.WithSASL(sasl.DigestMD5("alice", "hunter2")))
	refused(t, "SASL authentication", server.Addr(), framework.WithSASL(sasl.DigestMD5(`no"body`, "hunter2")))
	refused(t, "not set up for DIGEST-MD5", testkit.Server(t).Addr(), framework.WithSASL(sasl.DigestMD5("alice", "hunter2")))
	assert.NotContains(t, fmt.Sprintf("%#v", sasl.DigestMD5("alice", "hunter2")), "hunter2")
}

func TestTLSVerifiesTheServersName(t *testing.T) {
	t.Parallel()
	ca := testkit.NewAuthority(t)
	addr := testkit.SecureServer(t, ca, false)
	_, err := mutex.New(testkit.Connect(t, addr, framework.WithTLS(ca.Config())), "/lock").Lock(testkit.Context(t))
	require.NoError(t, err)
	refused(t, "cannot validate certificate for 127.0.0.1", strings.Replace(addr, "localhost", "127.0.0.1", 1), framework.WithTLS(ca.Config()))
	refused(t, "unknown authority", addr, framework.WithTLS(testkit.NewAuthority(t).Config()))
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	ca := testkit.NewAuthority(t)
	addr := testkit.SecureServer(t, ca, true)
	c := testkit.Connect(t, addr, framework.WithTLS(ca.Config(ca.Issue(t, "worker"))), framework.WithACL(zk.AuthACL(zk.PermAll)...))
	acl := aclOf(t, c, create(t, c, "/private", ""))
	assert.Equal(t, []framework.ACL{{Perms: zk.PermAll, Scheme: "x509", ID: "CN=worker"}}, acl)
	refused(t, "client certificate", addr, framework.WithTLS(ca.Config()))
	refused(t, "client certificate", addr, framework.WithTLS(ca.Config(testkit.NewAuthority(t).Issue(t, "stranger"))))
}
