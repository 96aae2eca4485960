package interop_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/counter"
)

func counterEncodings(t *testing.T, java dataPeer) {
	c, ctx, root := testkit.Client(t), testkit.Context(t), testkit.Path()
	dataOK(counter.NewInt64(c, root+"/long").Add(ctx, -1<<40))(t)
	assert.Equal(t, fmt.Sprint(int64(-1<<40+3)), java("add-long", root+"/long", 3))
	java("add-int", root+"/int", -70000)
	assert.EqualValues(t, -69999, dataOK(counter.NewInt32(c, root+"/int").Add(ctx, 1))(t))

	value := counter.NewBytes(c, root+"/bytes")
	require.NoError(t, value.Set(ctx, []byte("go")))
	assert.Equal(t, "true", java("swap", root+"/bytes", "go", "java"))
	assert.True(t, dataOK(value.CompareAndSet(ctx, []byte("java"), nil))(t))

	ids := counter.NewInt64(c, root+"/ids").Allocator(10)
	assert.EqualValues(t, 1, dataOK(ids.Next(ctx))(t))
	assert.Equal(t, "11", java("allocate", root+"/ids"))
	assert.EqualValues(t, 2, dataOK(ids.Next(ctx))(t))
}

func counterContention(t *testing.T, java dataPeer) {
	const each = 40
	path := testkit.Path()
	n := counter.NewInt64(testkit.Client(t), path)
	ours := testkit.Go(t, func(ctx context.Context) (values []string, err error) {
		for i := 0; i < each && err == nil; i++ {
			var value int64
			value, err = n.Add(ctx, 1)
			values = append(values, fmt.Sprint(value))
		}
		return values, err
	})
	var got, want []string
	for i := range each {
		got, want = append(got, java("add-long", path, 1)), append(want, fmt.Sprint(2*i+1), fmt.Sprint(2*i+2))
	}
	assert.ElementsMatch(t, want, append(got, ours.Must(t)...))
}
