// Package interop_test runs Docent on the same znodes as real Curator, kazoo and zk.Lock.
package interop_test

import (
	"testing"

	"github.com/docent-go/docent/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }
