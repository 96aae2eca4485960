package redislock

import (
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
)

// go-redis gives no sign of Sentinel but a made-up address, which a new version may change.
func TestThereIsNoFencingUnderSentinel(t *testing.T) {
	client := redis.NewFailoverClient(&redis.FailoverOptions{MasterName: "primary"})
	defer client.Close()
	store := New(client)
	defer store.Close()
	assert.False(t, store.fencing)
}
