package suspend_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/suspend"
)

func TestTimeAwakeIsNoSuspend(t *testing.T) {
	first := suspend.Now()
	for range 50_000 {
		require.False(t, suspend.Since(suspend.Now()))
	}
	assert.False(t, suspend.Since(first))
}

func TestASuspendIsSeenFromEarlierMarksOnly(t *testing.T) {
	before := suspend.Now()
	suspend.Simulate(time.Minute)
	assert.True(t, suspend.Since(before))
	assert.False(t, suspend.Since(suspend.Now()))
}
