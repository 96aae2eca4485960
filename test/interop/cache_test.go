package interop_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/cache"
)

func cachesAgree(t *testing.T, s *presenceSite) {
	s.ask("put", s.path+"/a/é", "1")
	s.ask("put null", s.path+"/null")
	s.ask("cache", s.path)
	defer s.ask("close", s.path)
	mirror, err := cache.Start(s.ctx, s.c, s.path)
	require.NoError(t, err)
	defer mirror.Close()
	agree := func(size int) {
		require.NoError(t, mirror.Sync(s.ctx))
		var nodes []string
		for n := range mirror.All() {
			nodes = append(nodes, fmt.Sprintf("%s=%s@%d", n.Path, n.Data, n.Stat.Mzxid))
		}
		require.Len(t, nodes, size)
		slices.Sort(nodes)
		s.await(strings.Join(nodes, " "), "cached", s.path)
	}
	agree(4)

	s.ask("delete", s.path+"/a")
	s.ask("put", s.path+"/a/b/c", "2")
	s.ask("put", s.path+"/null", "3")
	_, err = s.c.Create(s.ctx, s.path+"/go/x", []byte("4"), framework.Parents())
	require.NoError(t, err)
	agree(7)
}
