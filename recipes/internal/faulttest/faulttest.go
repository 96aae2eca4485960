// Package faulttest breaks a recipe's connection at every step of a scenario.
package faulttest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/zktest"
)

// Moment is the timeout for a call that must not succeed.
const Moment = 50 * time.Millisecond

// Under matches requests whose path begins with prefix: those of the given kinds, or all.
func Under(prefix string, ops ...zktest.Op) func(zktest.Request) bool {
	return func(r zktest.Request) bool {
		return strings.HasPrefix(r.Path, prefix) && (len(ops) == 0 || slices.Contains(ops, r.Op))
	}
}

// EachStep runs scenario twice for each request that c makes about root, a new path each
// time: once losing the request and once its reply, both with the connection. The session
// survives.
func EachStep(t *testing.T, scenario func(t *testing.T, c *framework.Client, root string)) {
	for _, lost := range []string{"request", "reply"} {
		c, relay := testkit.Relayed(t, framework.WithSessionTimeout(time.Minute))
		drop := relay.DropRequest
		if lost == "reply" {
			drop = relay.DropReply
		}
		for step, sprung := 1, true; sprung; step++ {
			root, seen := testkit.Path(), 0
			dropped := drop(func(r zktest.Request) bool {
				if Under(root)(r) {
					seen++
				}
				return Under(root)(r) && seen >= step
			})
			if !t.Run(fmt.Sprint(lost, step), func(t *testing.T) { scenario(t, c, root) }) {
				return
			}
			relay.Disarm()
			select {
			case <-dropped:
			default:
				require.Greater(t, step, 1, "the scenario made no request")
				sprung = false
			}
		}
	}
}
