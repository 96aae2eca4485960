package interop_test

import (
	_ "embed"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/test/internal/peer"
)

//go:embed testdata/DataPeer.java
var dataPeerSource string

// A dataPeer sends its words to Curator as one command, and returns the reply.
type dataPeer func(words ...any) string

// TestDataRecipes runs its cases one after another on one JVM.
func TestDataRecipes(t *testing.T) {
	t.Parallel()
	program, err := peer.Java(testkit.Context(t), "DataPeer", dataPeerSource, peer.QuickStart...)
	require.NoError(t, err)
	java, err := program.Start(testkit.Server(t).Addr())
	require.NoError(t, err)
	defer java.Close()

	for name, test := range map[string]func(*testing.T, dataPeer){
		"counter encodings":        counterEncodings,
		"counter contention":       counterContention,
		"shared values":            sharedValues,
		"shared semaphore limit":   sharedSemaphoreLimit,
		"barrier":                  barrierBothWays,
		"double barrier":           barrierRounds,
		"queues from Go to Java":   queuesToJava,
		"queues from Java to Go":   queuesFromJava,
		"queue claims and removal": queueClaims,
		"queue mixed consumers":    queueMixedConsumers,
	} {
		t.Run(name, func(t *testing.T) {
			test(t, func(words ...any) string {
				t.Helper()
				reply, err := java.Ask(testkit.Context(t), strings.TrimSpace(fmt.Sprintln(words...)))
				require.NoError(t, err)
				return reply
			})
		})
	}
}

// dataOK turns a call's results into its value, or a failure.
func dataOK[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}
