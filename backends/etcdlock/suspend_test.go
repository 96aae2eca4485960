package etcdlock_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/storetest"
	"github.com/docent-go/docent/internal/suspend"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
)

// A simulated suspend affects the whole process, so this test is not parallel.
func TestNoLeaseRestsOnARenewalFromBeforeASuspend(t *testing.T) {
	s := &site{t, testkit.Context(t), testkit.Path(), storetest.EtcdClient(t, shared.Addr())}
	m := s.mutex()
	before := s.lock(m)
	deadline := before.ValidUntil()

	suspend.Simulate(time.Minute)
	testkit.Receive(t, before.Context().Done())
	require.ErrorContains(t, context.Cause(before.Context()), "suspended")
	require.ErrorIs(t, before.Release(s.ctx), lease.ErrLost)

	after := s.lock(m)
	assert.True(t, after.ValidUntil().After(deadline), "the session was not renewed")
	assert.NoError(t, after.Release(s.ctx))
}
