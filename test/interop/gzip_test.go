package interop_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/cache"
)

func gzipIsReadBothWays(t *testing.T, s *presenceSite) {
	view, theirs, ours := s.c.Compressed(), s.path+"/java", s.path+"/go"
	s.ask("create compressed", theirs, "first")
	_, err := view.Create(s.ctx, ours, []byte("first"))
	require.NoError(t, err)
	require.Equal(t, "first", s.ask("get compressed", ours))
	mirror, err := cache.Start(s.ctx, view, s.path)
	require.NoError(t, err)
	defer mirror.Close()

	for _, text := range []string{"", "héllo", strings.Repeat("compressible ", 4000)} {
		s.ask("set compressed", theirs, text)
		data, stat, err := view.Get(s.ctx, theirs)
		require.NoError(t, err)
		require.Equal(t, text, string(data))
		require.Less(t, stat.DataLength, int32(1000))
		require.NoError(t, mirror.Sync(s.ctx))
		cached, ok := mirror.Get(theirs)
		require.True(t, ok)
		require.Equal(t, text, string(cached.Data))

		_, err = view.Commit(s.ctx, framework.SetOp(ours, []byte(text)))
		require.NoError(t, err)
		require.Equal(t, text, s.ask("get compressed", ours))
	}
}
