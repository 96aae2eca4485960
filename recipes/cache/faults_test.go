package cache_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/cache"
	"github.com/docent-go/docent/zktest"
)

func TestChangesDuringAnOutageAreReported(t *testing.T) {
	for name, expire := range map[string]bool{"same session": false, "new session": true} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "/same", "/written", "/reborn/old", "/gone", "/emptied/child", "/leaf")
			c, relay := testkit.Relayed(t)
			mirror := s.start(c)
			next := s.events(mirror)
			next(10)

			relay.Refuse(true)
			if expire {
				testkit.Expire(t, c)
			}
			s.put("/written", "2")
			s.remove("/reborn")
			s.put("/reborn/new", "1") // with the same data, version and number of children
			s.remove("/gone")
			s.remove("/emptied/child")
			s.put("/leaf/sprout", "1")
			require.Equal(t, 9, mirror.Len(), "it serves what it last saw")
			relay.Heal()

			s.requireEqual(mirror)
			s.put("/same", "2")
			seen := next(9)
			require.ElementsMatch(t, []string{
				"changed /written 1 2", "deleted /reborn/old 1", "deleted /reborn", "created /reborn", "created /reborn/new 1",
				"deleted /gone 1", "deleted /emptied/child 1", "created /leaf/sprout 1", "changed /same 1 2",
			}, seen)
		})
	}
}

func TestEachReplyOfALoadMayBeLost(t *testing.T) {
	const requests = 9 // two for each node, and the Sync
	s := newSite(t, "/a/b", "/c")
	c, relay := testkit.Relayed(t)
	for lost := range requests {
		n := -1
		dropped := relay.DropReply(func(r zktest.Request) bool {
			if !strings.HasPrefix(r.Path, s.root) {
				return false
			}
			n++
			return n >= lost
		})
		mirror := s.start(c)
		require.Equal(t, s.truth(), contents(mirror))
		require.NoError(t, mirror.Sync(s.ctx))
		testkit.Receive(t, dropped)
		s.put("/a/b", fmt.Sprint(lost))
		s.put("/c/d", "1")
		s.requireEqual(mirror)
		s.remove("/c/d")
		require.NoError(t, mirror.Close())
	}
}

func TestNodeChangesBetweenItsReads(t *testing.T) {
	for _, op := range []zktest.Op{zktest.OpGetData, zktest.OpGetChildren2} {
		for _, returns := range []bool{false, true} {
			t.Run(fmt.Sprint(op, " returns=", returns), func(t *testing.T) {
				s := newSite(t, "/a/old")
				c, relay := testkit.Relayed(t)
				held, release := relay.HoldRequest(func(r zktest.Request) bool { return r.Op == op && r.Path == s.root+"/a" })
				starting := testkit.Go(t, func(ctx context.Context) (*cache.Cache, error) { return cache.Start(ctx, c, s.root) })
				testkit.Receive(t, held)
				if s.remove("/a"); returns {
					s.put("/a/new", "1")
				}
				release()
				mirror := starting.Must(t)
				defer mirror.Close()
				s.requireEqual(mirror)
				s.put("/a/later", "1")
				s.requireEqual(mirror)
			})
		}
	}
}

// replay applies events to a map until it has seen the path last, and fails at the
// first that does not follow from those before it.
func replay(ctx context.Context, mirror *cache.Cache, root, last string) (map[string]string, error) {
	nodes, newest := map[string]string{}, map[string]int64{}
	for e, err := range mirror.Events(ctx) {
		if err != nil {
			return nil, err
		}
		p, state := e.Node.Path, describe(e.Node.Data, &e.Node.Stat)
		fits := e.Node.Stat.Mzxid > newest[p]
		switch e.Type {
		case cache.Loaded:
			continue
		case cache.Created:
			fits = fits && nodes[p] == "" && (p == root || nodes[path.Dir(p)] != "")
		case cache.Changed:
			fits = fits && nodes[p] == describe(e.Old.Data, &e.Old.Stat) && e.Old.Stat.Czxid == e.Node.Stat.Czxid
		case cache.Deleted:
			fits = nodes[p] == state
			for other := range nodes {
				fits = fits && path.Dir(other) != p
			}
		}
		if !fits {
			return nil, fmt.Errorf("%+v does not follow from %v", e, nodes)
		}
		if nodes[p], newest[p] = state, e.Node.Stat.Mzxid; e.Type == cache.Deleted {
			delete(nodes, p)
		}
		if p == last {
			break
		}
	}
	return nodes, nil
}

func TestRandomChangesAndFaults(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s, random := newSite(t), rand.New(rand.NewPCG(seed, 0))
			c, relay := testkit.Relayed(t)
			mirror := s.start(c)
			replayed := testkit.Go(t, func(ctx context.Context) (map[string]string, error) {
				return replay(ctx, mirror, s.root, s.root+"/end")
			})
			for i := range 250 {
				p := ""
				for range min(3, random.IntN(6)) {
					p += fmt.Sprint("/", random.IntN(2))
				}
				switch roll := random.IntN(100); {
				case roll < 60:
					s.put(p, fmt.Sprint(i))
				case roll < 90:
					s.remove(p)
				case roll < 94:
					relay.Reset()
				case roll < 95:
					s.requireEqual(mirror)
					testkit.Expire(t, c)
				default:
					s.requireEqual(mirror)
				}
			}
			s.put("", "last")
			s.requireEqual(mirror)
			s.put("/end", "1")
			require.Equal(t, s.truth(), replayed.Must(t))
		})
	}
}
