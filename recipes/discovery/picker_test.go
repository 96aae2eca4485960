package discovery

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func named(ids ...string) (instances []Instance) {
	for _, id := range ids {
		instances = append(instances, Instance{ID: id})
	}
	return instances
}

func TestRandomReachesEveryInstance(t *testing.T) {
	pick, seen := Random(), map[int]bool{}
	for range 500 {
		seen[pick(named("a", "b", "c"))] = true
	}
	require.Equal(t, map[int]bool{0: true, 1: true, 2: true}, seen)
}

func TestStickyMovesOnlyWhenItMust(t *testing.T) {
	pick := Sticky(func(available []Instance) int { return len(available) - 1 })
	for _, step := range []struct {
		available []Instance
		want      string
	}{
		{named("b", "c"), "c"},
		{named("a", "b", "c", "d"), "c"},
		{[]Instance{{ID: "c", Payload: []byte("1")}, {ID: "d"}}, "c"},
		{named("a", "b"), "b"},
		{named("a", "b", "c"), "b"},
		{named("a"), "a"},
	} {
		require.Equal(t, step.want, step.available[pick(step.available)].ID)
	}
}

func TestDownListGoesByThePolicy(t *testing.T) {
	d := downList{threshold: 2, period: 30 * time.Second, strikes: map[identity]strikes{}}
	at := func(seconds int64) time.Time { return time.Unix(1000+seconds, 0) }
	a, b := identity{id: "a"}, identity{id: "b"}

	require.False(t, d.note(a, at(0)))
	require.False(t, d.sweep(at(30)))
	require.False(t, d.note(a, at(30)), "the first error is forgotten")
	require.False(t, d.note(b, at(31)))
	require.True(t, d.note(a, at(59)))
	require.False(t, d.note(a, at(60)))
	require.False(t, d.sweep(at(88)))
	require.True(t, d.down(a), "for a whole period from the error that put it down")
	require.False(t, d.down(b))
	require.True(t, d.sweep(at(89)))
	require.False(t, d.down(a))
	require.Empty(t, d.strikes)
}
