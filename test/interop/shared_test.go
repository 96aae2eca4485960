package interop_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/semaphore"
	"github.com/docent-go/docent/recipes/shared"
)

func sharedValues(t *testing.T, java dataPeer) {
	c, ctx, root := testkit.Client(t), testkit.Context(t), testkit.Path()
	java("value", root+"/value")
	value := dataOK(shared.StartValue(ctx, c, root+"/value", []byte("unused")))(t)
	assert.Equal(t, "java", string(value.Get()))
	require.NoError(t, value.Set(ctx, []byte("go")))
	testkit.Until(t, "Java follows", func() bool { return java("value", root+"/value") == "go" })
	java("set-value", root+"/value", "again")
	testkit.Until(t, "Go follows", func() bool { return string(value.Get()) == "again" })

	count := dataOK(shared.StartCount(ctx, c, root+"/count", -300))(t)
	assert.Equal(t, "-300", java("count", root+"/count"))
	java("set-count", root+"/count", 70000)
	testkit.Until(t, "Go follows", func() bool { return count.Get() == 70000 })
}

func sharedSemaphoreLimit(t *testing.T, java dataPeer) {
	c, ctx, root := testkit.Client(t), testkit.Context(t), testkit.Path()
	path, limitPath := root+"/semaphore", root+"/limit"
	limit := dataOK(shared.StartCount(ctx, c, limitPath, 1))(t)
	sem := semaphore.NewShared(c, path, limit)
	dataOK(sem.Lock(ctx))(t)
	require.Equal(t, "false", java("acquire", path, limitPath, 50))
	testkit.Children(t, c, path+"/leases", 1)

	java("begin", "acquire", path, limitPath, testkit.Patience.Milliseconds())
	testkit.Children(t, c, path+"/leases", 2)
	require.NoError(t, limit.Set(ctx, 2))
	require.Equal(t, "true", java("end"), "Go's raise admits Java")

	_, err := sem.TryLock(ctx)
	require.ErrorIs(t, err, lease.ErrBusy)
	waiter := testkit.Go(t, sem.Lock)
	testkit.Children(t, c, path+"/leases", 3)
	assert.False(t, waiter.Done())
	java("set-count", limitPath, 3)
	waiter.Must(t)
}
