package interop_test

import (
	_ "embed"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/test/internal/peer"
)

//go:embed testdata/LoginPeer.java
var loginPeerSource string

func TestCuratorWithTheSameLoginSharesAPrivateLock(t *testing.T) {
	t.Parallel()
	program, err := peer.Java(testkit.Context(t), "LoginPeer", loginPeerSource, peer.QuickStart...)
	require.NoError(t, err)
	path := testkit.Path() + "/private/lock"
	java, err := program.Start(testkit.Server(t).Addr(), "app:secret", path)
	require.NoError(t, err)
	defer java.Close()

	ctx, c := testkit.Context(t), testkit.Client(t, framework.WithDigestAuth("app", "secret"))
	m := mutex.New(c, path)
	held := dataOK(m.Lock(ctx))(t)
	require.NoError(t, java.Send("acquire"))
	testkit.Children(t, c, path, 2)
	require.NoError(t, held.Release(ctx))
	require.Equal(t, "true", dataOK(java.Receive(ctx))(t))

	_, err = m.TryLock(ctx)
	require.ErrorIs(t, err, lease.ErrBusy)
	require.Equal(t, "released", dataOK(java.Ask(ctx, "release"))(t))
	dataOK(m.Lock(ctx))(t)
}
