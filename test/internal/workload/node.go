package workload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"sync"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/node"
	"github.com/docent-go/docent/test/internal/dice"
)

// startNodes has every client keep a node, half of them sequential, while these are
// deleted from outside. In the end each must have exactly one, in its present session.
//
// Meanwhile all clients vie for one further path. None changes its data, so any write to
// that node is the work of a client that took another session's for its own.
func startNodes(t *testing.T, s Stage) (run, verify func(context.Context)) {
	dir, contested := s.Root+"/own", s.Root+"/contested"
	var nodes []*node.Node
	for i, c := range s.Clients {
		var opts []node.Option
		if i%2 == 1 {
			opts = append(opts, node.WithSequence())
		}
		n := testkit.Must(node.Start(t.Context(), c, fmt.Sprintf("%s/n%d-", dir, i), []byte("0"), opts...))(t)
		t.Cleanup(func() { _ = n.Close() })
		nodes = append(nodes, n)
	}

	var last []int
	owners := map[int64]bool{} // of the contested node
	run = func(ctx context.Context) {
		var running sync.WaitGroup
		defer running.Wait()
		for i, c := range s.Clients {
			running.Go(func() {
				for ctx.Err() == nil {
					n, err := node.Start(ctx, c, contested, fmt.Append(nil, i))
					if err != nil {
						assert.ErrorIs(t, err, context.Canceled)
						return
					}
					testkit.Rest(ctx, Timeout/2)
					assert.NoError(t, n.Close())
					testkit.Rest(ctx, Timeout)
				}
			})
		}
		running.Go(func() {
			for n, err := range s.Observer.Watch(ctx, contested) {
				if err == nil && n.Stat != nil {
					assert.Zero(t, n.Stat.Version, "writes to the contested node")
					owners[n.Stat.EphemeralOwner] = true
				}
			}
		})
		running.Go(func() {
			for d := dice.New(s.Seed); testkit.Rest(ctx, d.UpTo(2*Timeout)); {
				_ = s.Observer.Delete(t.Context(), dice.Pick(d, nodes).Path()) // It may be gone already.
			}
		})
		last = keepSetting(ctx, t, s, func(ctx context.Context, i, number int) error {
			return nodes[i].Set(ctx, fmt.Append(nil, number))
		})
	}
	verify = func(ctx context.Context) {
		assert.Greater(t, len(owners), 1, "sessions that had the contested node")
		var want, got map[string]string
		testkit.Eventually(ctx, func() bool {
			want, got = map[string]string{}, nodesUnder(ctx, s.Observer, dir)
			for i, n := range nodes {
				want[path.Base(n.Path())] = fmt.Sprintf("%d in session %#x", last[i], s.Clients[i].SessionID())
			}
			return assert.ObjectsAreEqual(want, got)
		})
		assert.Equal(t, want, got)
		for _, n := range nodes {
			assert.NoError(t, n.Close())
		}
		reaches(ctx, t, map[string]string{}, "nodes left behind", func() map[string]string {
			left := nodesUnder(ctx, s.Observer, dir)
			maps.Copy(left, nodesUnder(ctx, s.Observer, s.Root))
			delete(left, path.Base(dir))
			return left
		})
	}
	return run, verify
}

// nodesUnder describes the children of dir by name, or the error of reading them.
func nodesUnder(ctx context.Context, c *framework.Client, dir string) map[string]string {
	nodes := map[string]string{}
	names, _, err := c.Children(ctx, dir)
	if err != nil && !errors.Is(err, zk.ErrNoNode) {
		nodes[dir] = err.Error()
	}
	for _, name := range names {
		if data, stat, err := c.Get(ctx, dir+"/"+name); err != nil {
			nodes[name] = err.Error()
		} else {
			nodes[name] = fmt.Sprintf("%s in session %#x", data, stat.EphemeralOwner)
		}
	}
	return nodes
}
