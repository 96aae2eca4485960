package cache_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/cache"
)

func BenchmarkLoad(b *testing.B) {
	for _, size := range []int{5_000, 50_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			s := &site{b, b.Context(), testkit.Client(b), testkit.Path()}
			s.fill(size, make([]byte, 100), 1000)
			b.ReportAllocs()
			for b.Loop() {
				mirror, err := cache.Start(s.ctx, s.c, s.root)
				require.NoError(b, err)
				require.NoError(b, mirror.Close())
			}
		})
	}
}
