//go:build unix

package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/zktest"
)

// BenchmarkStartToExit times a static binary, as released, against a server that syncs to disk.
func BenchmarkStartToExit(b *testing.B) {
	docent := filepath.Join(b.TempDir(), "docent")
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", docent, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	require.NoError(b, err, "%s", output)
	server := zktest.Start(b, zktest.WithProductionSettings())

	// A server that has been up for a while has compiled its code.
	for range 500 {
		c, err := framework.Connect(b.Context(), server.Addr())
		require.NoError(b, err)
		m := mutex.New(c, testkit.Path())
		for range 10 {
			require.NoError(b, lease.Do(b.Context(), m, func(context.Context) error { return nil }))
		}
		require.NoError(b, c.Close())
	}

	for _, args := range [][]string{{"--version"}, {"lock", "--server", server.Addr(), testkit.Path(), "--", "true"}} {
		b.Run(args[0], func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				began := time.Now()
				require.NoError(b, exec.Command(docent, args...).Run())
				times = append(times, time.Since(began))
			}
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2].Seconds()*1e3, "median-ms")
		})
	}
}
