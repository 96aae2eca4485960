package mutex_test

import (
	"testing"

	"github.com/docent-go/docent/internal/testkit"
)

// What all the lock recipes promise alike is tested in internal/line.
func TestMain(m *testing.M) { testkit.Main(m) }
