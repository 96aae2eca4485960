//go:build unix

package job

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/lease"
)

func TestMain(m *testing.M) {
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1")
	goleak.VerifyTestMain(m)
}

// fixed is a hold that is never renewed, and whose store never says that it has ended.
type fixed time.Time

func (fixed) Token() int64                  { return 1 }
func (f fixed) ValidUntil() time.Time       { return time.Time(f) }
func (fixed) Release(context.Context) error { return nil }

// This is docent being held up between the grant and the start.
func TestJobIsNotStartedWithTooLittleOfItsLeaseLeft(t *testing.T) {
	const timeout = time.Hour
	mark := filepath.Join(t.TempDir(), "ran")
	r, err := NewRunner([]string{"touch", mark}, "/path", t.Logf)
	require.NoError(t, err)
	defer r.Close()

	for _, left := range []time.Duration{-time.Second, notice(timeout) - time.Second} {
		l, _ := lease.New(t.Context(), lease.Key{}, fixed(time.Now().Add(left)))
		result, err := r.Run(l, timeout)
		assert.ErrorIs(t, err, lease.ErrLost)
		assert.Equal(t, Result{Cut: true}, result, "a job that was started and then ended has a status")
		assert.NoFileExists(t, mark)
	}

	l, _ := lease.New(t.Context(), lease.Key{}, fixed(time.Now().Add(timeout)))
	_, err = r.Run(l, timeout)
	assert.NoError(t, err)
	assert.FileExists(t, mark)
}
