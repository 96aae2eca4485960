package line_test

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/zktest"
)

func TestTheEndOfTheSequenceCounter(t *testing.T) {
	t.Parallel()
	spoilers := map[string]func(ctx context.Context, c *framework.Client, dir string) error{
		"data": func(ctx context.Context, c *framework.Client, dir string) error {
			_, err := c.Set(ctx, dir, []byte("precious"))
			return err
		},
		"an ACL of its own": func(ctx context.Context, c *framework.Client, dir string) error {
			_, err := c.SetACL(ctx, dir, zk.WorldACL(zk.PermAll&^zk.PermWrite))
			return err
		},
		"other children": func(ctx context.Context, c *framework.Client, dir string) error {
			_, err := c.Create(ctx, dir+"/notes", nil)
			return err
		},
	}
	var presets []zktest.Option
	for _, r := range recipes {
		presets = append(presets, zktest.WithSequence("/"+r.name+r.sub, math.MaxInt32-4))
	}
	for reason := range spoilers {
		presets = append(presets, zktest.WithSequence("/"+reason, math.MaxInt32))
	}
	server := zktest.Start(t, append(presets, zktest.WithSequence("/private", math.MaxInt32))...)

	for _, r := range recipes {
		t.Run(r.name+" replaces the directory", func(t *testing.T) {
			ctx, tokens := testkit.Context(t), make(chan int64, 100)
			var inside atomic.Int32
			var workers sync.WaitGroup
			for range 5 {
				c := testkit.Connect(t, server.Addr())
				for range 2 {
					workers.Go(func() {
						for range 3 {
							l, err := r.open(c, "/"+r.name)(ctx)
							if !assert.NoError(t, err) {
								return
							}
							assert.EqualValues(t, 1, inside.Add(1))
							tokens <- l.Token()
							assert.NoError(t, c.Sync(ctx, "/"))
							inside.Add(-1)
							assert.NoError(t, l.Release(ctx))
						}
					})
				}
			}
			workers.Wait()
			for last := int64(0); len(tokens) > 0; {
				token := <-tokens
				assert.Greater(t, token, last)
				last = token
			}
		})
	}
	t.Run("a directory that is private to two logins is replaced", func(t *testing.T) {
		ctx := testkit.Context(t)
		c := testkit.Connect(t, server.Addr(), framework.WithDigestAuth("old", "password"), framework.WithDigestAuth("new", "password"))
		_, err := c.SetACL(ctx, "/private", zk.AuthACL(zk.PermAll))
		require.NoError(t, err)
		_, err = mutex.New(c, "/private").Lock(ctx)
		assert.NoError(t, err)
	})
	for reason, spoil := range spoilers {
		t.Run("a directory with "+reason+" is left", func(t *testing.T) {
			ctx, c := testkit.Context(t), testkit.Connect(t, server.Addr())
			require.NoError(t, spoil(ctx, c, "/"+reason))
			_, err := mutex.New(c, "/"+reason).Lock(ctx)
			assert.ErrorContains(t, err, "sequence numbers have run out, and it was not replaced because it has "+reason)
		})
	}
}
