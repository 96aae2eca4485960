package redislock

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAttemptsAreThoroughForABurstAndThenOnceAnInterval(t *testing.T) {
	var e epochs
	count := func(now time.Time) (n int) {
		for range 2 * thoroughBurst {
			if _, thorough := e.plan(now); thorough {
				n++
			}
		}
		return n
	}
	now := time.Now()
	assert.Equal(t, thoroughBurst, count(now))
	assert.Equal(t, 1, count(now.Add(thoroughInterval)))
	assert.Equal(t, thoroughBurst, count(now.Add(time.Hour)))
}

func TestAnEpochReplacesThatOfTheSameServerAndThenTheOldest(t *testing.T) {
	var e epochs
	now := time.Now()
	e.note(epoch{name: "a:0", ready: now}, 2)
	e.note(epoch{name: "b:0", ready: now}, 2)
	e.note(epoch{name: "b:7", ready: now.Add(time.Microsecond)}, 2)
	known, _ := e.plan(now)
	require.Equal(t, "a:0=0 b:7=1 ", known)

	e.note(epoch{name: "c:0", ready: now}, 2)
	known, _ = e.plan(now.Add(time.Second))
	assert.Equal(t, "b:7=0 c:0=0 ", known)
}
