package workload

import (
	"context"
	"fmt"
	"maps"
	"path"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/cache"
	"github.com/docent-go/docent/test/internal/dice"
)

// A cacheCopy is a cache, and what a loop has made of its events.
type cacheCopy struct {
	*cache.Cache
	mu    sync.Mutex
	nodes map[string]int64 // by path, the zxid of the last write
}

// follow fails the test if a node goes back in time, or an event does not fit those before it.
func (c *cacheCopy) follow(t *testing.T) {
	newest := map[string]int64{}
	for e, err := range c.Events(context.Background()) {
		if err != nil || e.Type == cache.Loaded {
			continue
		}
		p, written := e.Node.Path, e.Node.Stat.Mzxid
		c.mu.Lock()
		if e.Type == cache.Deleted {
			assert.Equal(t, c.nodes[p], written, "deletion of %s", p)
			delete(c.nodes, p)
		} else {
			assert.Equal(t, c.nodes[p], e.Old.Stat.Mzxid, "what %s was before it was %v", p, e.Type)
			assert.Greater(t, written, newest[p], "%s went back", p)
			c.nodes[p], newest[p] = written, written
		}
		c.mu.Unlock()
	}
}

// A treeChange makes one random change at or below root. Whatever comes of a write, the server
// is what the caches are compared with.
type treeChange func(ctx context.Context, c *framework.Client, root string, d dice.Dice)

// remakeNode writes, deletes or makes again one of a few nodes, the root among them.
func remakeNode(ctx context.Context, c *framework.Client, root string, d dice.Dice) {
	p := root
	for range min(3, d.IntN(8)) {
		p = path.Join(p, dice.Pick(d, []string{"a", "b"}))
	}
	if d.Percent(35) {
		_ = c.Delete(ctx, p, framework.Recursive())
	}
	if d.Percent(85) {
		_, _ = c.Create(ctx, p, []byte("same"), framework.PersistentParents(), framework.OrSetData())
	}
}

// replaceNode adds a node of a new name and, once there are a few, deletes another. No name comes
// back and the root stays, so no later change mends a cache that has missed a deletion.
func replaceNode(ctx context.Context, c *framework.Client, root string, d dice.Dice) {
	const few = 4
	_, _ = c.Create(ctx, root+"/n-", nil, framework.PersistentParents(), framework.Sequential())
	names, _, _ := c.Children(ctx, root)
	if len(names) > few {
		_ = c.Delete(ctx, root+"/"+dice.Pick(d, names))
	}
}

func cacheWorkload(change treeChange) Workload {
	return func(t *testing.T, s Stage) (run, verify func(context.Context)) { return startCache(t, s, change) }
}

// startCache has every client mirror a small tree that keeps changing. With no help but the
// faults' end, each cache and each copy must come to equal the server.
func startCache(t *testing.T, s Stage, change treeChange) (run, verify func(context.Context)) {
	root := s.Root + "/tree"
	var copies []*cacheCopy
	for _, client := range s.Clients {
		c := &cacheCopy{Cache: testkit.Must(cache.Start(t.Context(), client, root))(t), nodes: map[string]int64{}}
		var following sync.WaitGroup
		following.Go(func() { c.follow(t) })
		t.Cleanup(func() {
			_ = c.Close()
			following.Wait()
		})
		copies = append(copies, c)
	}

	run = func(ctx context.Context) {
		for d := dice.New(s.Seed); testkit.Rest(ctx, d.UpTo(2*s.Pace.Pause/5)); {
			change(t.Context(), s.Observer, root, d)
		}
	}
	verify = func(ctx context.Context) {
		testkit.Must(s.Observer.Create(ctx, root+"/a/end", nil, framework.PersistentParents(), framework.Idempotent()))(t)
		truth := map[string]int64{}
		for paths := []string{root}; len(paths) > 0; paths = paths[1:] {
			names, stat, err := s.Observer.Children(ctx, paths[0])
			require.NoError(t, err)
			truth[paths[0]] = stat.Mzxid
			for _, name := range names {
				paths = append(paths, path.Join(paths[0], name))
			}
		}
		for i, c := range copies {
			reaches(ctx, t, truth, fmt.Sprint("the cache of client ", i), func() map[string]int64 {
				nodes := map[string]int64{}
				for n := range c.All() {
					nodes[n.Path] = n.Stat.Mzxid
				}
				return nodes
			})
			reaches(ctx, t, truth, fmt.Sprint("the events of client ", i), func() map[string]int64 {
				c.mu.Lock()
				defer c.mu.Unlock()
				return maps.Clone(c.nodes)
			})
			assert.NoError(t, c.Close())
		}
	}
	return run, verify
}
