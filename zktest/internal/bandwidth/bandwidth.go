// Package bandwidth shares one direction of a narrow link among connections. It only does the
// arithmetic, so the same limiter serves in real and in simulated time.
package bandwidth

import (
	"sync"
	"time"
)

const (
	// Buffer is how many bytes may wait for a narrow link before their sender has to wait too.
	Buffer = 64 << 10

	piecesPerSecond = 200
	largestPiece    = 16 << 10
)

// A Limiter gives out a link's time, one small piece of a stream after another. Connections
// that each wait for one piece before they book the next take turns. The zero value has no limit.
type Limiter struct {
	mu   sync.Mutex
	rate int       // in bytes a second
	free time.Time // when all that is booked has crossed
}

// SetRate changes the limit for the pieces that are not yet booked. Zero or less lifts it.
func (l *Limiter) SetRate(bytesPerSecond int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rate = max(bytesPerSecond, 0)
}

// Rate returns the limit in bytes a second, or 0 if there is none.
func (l *Limiter) Rate() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.rate
}

// Book reserves the link for the first piece of size bytes that have been waiting since ready.
// It returns the size of that piece, and when it will have crossed.
func (l *Limiter) Book(size int, ready time.Time) (piece int, crossed time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.rate == 0 || size == 0 {
		return size, ready
	}
	piece = min(size, max(l.rate/piecesPerSecond, 1), largestPiece)
	if l.free.Before(ready) {
		l.free = ready
	}
	l.free = l.free.Add(time.Duration(piece) * time.Second / time.Duration(l.rate))
	return piece, l.free
}
