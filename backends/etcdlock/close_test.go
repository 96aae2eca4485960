package etcdlock

import (
	"testing"

	"github.com/stretchr/testify/assert"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// Close ends the session a moment before it stops the waiters, who wake and look for
// another. Making one would hide the first, and their keys in it, from Close.
func TestNoSessionIsMadeOnceCloseHasBegun(t *testing.T) {
	s := New(clientv3.NewCtxClient(t.Context())) // It has no server, so a request would panic.
	assert.NoError(t, s.Close())
	_, err := s.session(t.Context(), "probe")
	assert.ErrorIs(t, err, ErrClosed)
}
