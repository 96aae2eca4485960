// Package dice makes the seeded random choices of the tests that inject faults.
package dice

import (
	"math/rand/v2"
	"time"
)

// Dice are one goroutine's random choices.
type Dice struct{ *rand.Rand }

// New returns dice whose choices the seed fixes.
func New(seed uint64) Dice { return Dice{rand.New(rand.NewPCG(seed, 0))} }

// Fork returns dice whose use leaves d's later choices as they are.
func (d Dice) Fork() Dice { return New(d.Uint64()) }

// Percent reports true p times in a hundred.
func (d Dice) Percent(p int) bool { return d.IntN(100) < p }

// UpTo returns a duration from zero to limit, both included.
func (d Dice) UpTo(limit time.Duration) time.Duration {
	return time.Duration(d.Int64N(int64(limit) + 1))
}

// Pick returns one element of from, which must not be empty.
func Pick[T any](d Dice, from []T) T { return from[d.IntN(len(from))] }

// Shuffled returns a copy of from in random order.
func Shuffled[T any](d Dice, from []T) (deck []T) {
	for _, i := range d.Perm(len(from)) {
		deck = append(deck, from[i])
	}
	return deck
}
