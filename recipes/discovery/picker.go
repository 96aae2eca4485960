package discovery

import (
	"math/rand/v2"
	"slices"
	"time"
)

// A Picker returns the index of the instance to use. It is given at least one, in a steady
// order, and must not modify them. A Picker belongs to one [Service], which makes one call
// at a time and must not be used from inside it.
type Picker func(available []Instance) int

// RoundRobin takes the instances in turn. It starts anywhere, so that many processes that
// each pick once do not all choose the same.
func RoundRobin() Picker {
	turn := uint64(rand.Uint32())
	return func(available []Instance) int {
		turn++
		return int(turn % uint64(len(available)))
	}
}

// Random chooses afresh each time.
func Random() Picker {
	return func(available []Instance) int { return rand.IntN(len(available)) }
}

// Sticky stays with one instance for as long as that is available, also when its payload
// changes, and then has choose pick another.
func Sticky(choose Picker) Picker {
	var chosen identity
	at := -1
	return func(available []Instance) int {
		if at >= 0 && (at >= len(available) || available[at].identity() != chosen) {
			at = slices.IndexFunc(available, func(in Instance) bool { return in.identity() == chosen })
		}
		if at < 0 {
			at = choose(available)
			chosen = available[at].identity()
		}
		return at
	}
}

// An identity tells an instance from others, and from itself before a restart.
type identity struct {
	id, address   string
	port, sslPort int
	registered    int64
}

func (in Instance) identity() identity {
	return identity{in.ID, in.Address, in.Port, in.SSLPort, in.Registered.UnixMilli()}
}

// A downList counts the errors of instances.
type downList struct {
	threshold int
	period    time.Duration
	strikes   map[identity]strikes
	sweepAt   time.Time // not after the earliest of the strikes' ends; zero if there are none
}

type strikes struct {
	count int
	until time.Time
}

// note counts an error, and reports whether it has put the instance down. Errors of
// requests that were already under way then do not prolong that.
func (d *downList) note(id identity, now time.Time) bool {
	s := d.strikes[id]
	if s.count++; s.count == 1 || s.count == d.threshold {
		s.until = now.Add(d.period)
	}
	d.strikes[id] = s
	if d.sweepAt.IsZero() {
		d.sweepAt = s.until
	}
	return s.count == d.threshold
}

func (d *downList) down(id identity) bool { return d.strikes[id].count >= d.threshold }

// sweep forgets the errors whose time is up, and reports whether an instance is up again.
func (d *downList) sweep(now time.Time) (revived bool) {
	if d.sweepAt.IsZero() || now.Before(d.sweepAt) {
		return false
	}
	d.sweepAt = time.Time{}
	for id, s := range d.strikes {
		if !now.Before(s.until) {
			revived = revived || d.down(id)
			delete(d.strikes, id)
		} else if d.sweepAt.IsZero() || s.until.Before(d.sweepAt) {
			d.sweepAt = s.until
		}
	}
	return revived
}
