package zkmodel_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/internal/zkmodel"
)

func TestEventsRunByTimeAndThenInOrderOfScheduling(t *testing.T) {
	clock := zkmodel.NewClock(start)
	var order []int
	for i, d := range []time.Duration{3, 1, 3, 0, 1, -5, 3} {
		clock.After(d, func() { order = append(order, i) })
	}
	clock.Advance(2)
	next, _ := clock.Next()
	assert.Equal(t, start.Add(2), clock.Now())
	assert.Equal(t, start.Add(3), next)

	clock.Advance(1)
	assert.Equal(t, []int{3, 5, 1, 4, 0, 2, 6}, order)
	assert.False(t, clock.Step())
}

func TestALinkKeepsOrderThroughLatenciesStallsAndDrops(t *testing.T) {
	clock := zkmodel.NewClock(start)
	var latency time.Duration
	link := zkmodel.NewLink(clock, func() time.Duration { return latency })
	var arrived string
	send := func(name string, takes time.Duration) {
		latency = takes
		link.Send(func() { arrived += name })
	}

	send("a", 5)
	send("b", 1)
	clock.Advance(4)
	assert.Empty(t, arrived)

	link.Stall()
	send("c", 0)
	clock.Advance(10)
	assert.Equal(t, 3, link.Len())
	link.Resume()
	clock.Advance(0)
	assert.Equal(t, "abc", arrived)

	send("d", 1)
	link.Drop()
	send("e", 3)
	clock.Advance(2)
	assert.Equal(t, "abc", arrived)
	clock.Advance(1)
	assert.Equal(t, "abce", arrived)
}
