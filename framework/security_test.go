package framework_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/framework/sasl"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/mutex"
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
	c, relay := testkit.Relayed(t, log.option(),
		framework.WithDigestAuth("me", "hunter2"), framework.WithACL(zk.DigestACL(zk.PermAll, "me", "hunter2")...))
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

func TestACLsByPathAndByNode(t *testing.T) {
	t.Parallel()
	ctx, dir := testkit.Context(t), testkit.Path()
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
		acl, _, err := c.GetACL(ctx, dir+path)
		require.NoError(t, err)
		assert.Equal(t, want, acl, path)
	}
}

func TestSASL(t *testing.T) {
	t.Parallel()
	passwords := map[string]string{"alice": `hunter2 "quoted", \`, "bob": "hunter2 café", "carol": "hunter2 пароль"}
	server := testkit.SASLServer(t, passwords)
	for user, password := range passwords {
		relay := zktest.NewRelay(t, server.Addr())
		c := testkit.Connect(t, relay.Addr(), framework.WithSASL(sasl.DigestMD5(user, password)),
			framework.WithACL(framework.ACL{Perms: zk.PermAll, Scheme: "sasl", ID: user}))
		path := create(t, c, "/"+user, "private")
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
	acl, _, err := c.GetACL(testkit.Context(t), create(t, c, "/private", ""))
	require.NoError(t, err)
	assert.Equal(t, []framework.ACL{{Perms: zk.PermAll, Scheme: "x509", ID: "CN=worker"}}, acl)
	refused(t, "client certificate", addr, framework.WithTLS(ca.Config()))
	refused(t, "client certificate", addr, framework.WithTLS(ca.Config(testkit.NewAuthority(t).Issue(t, "stranger"))))
}
