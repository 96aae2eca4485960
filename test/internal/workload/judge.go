package workload

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/test/internal/history"
)

// SessionOf returns the session that the client has now.
func SessionOf(c *framework.Client) history.Session {
	return history.Session{ID: c.SessionID(), Timeout: c.SessionTimeout()}
}

// Judge closes a history and fails the test for its violations.
func Judge(t *testing.T, h *history.History) history.Verdict {
	const shown = 10
	h.Close()
	verdict := h.Judge()
	for _, v := range verdict.Violations[:min(len(verdict.Violations), shown)] {
		t.Errorf("violation of %v", v)
	}
	return verdict
}

// reaches waits until a view equals want.
func reaches[T any](ctx context.Context, t *testing.T, want T, what string, view func() T) {
	t.Helper()
	if !testkit.Eventually(ctx, func() bool { return assert.ObjectsAreEqual(want, view()) }) {
		assert.Equal(t, want, view(), what)
	}
}
