package zktest

import (
	"bufio"
	"sync/atomic"
	"time"

	"github.com/docent-go/docent/zktest/internal/bandwidth"
)

// catchUp is how much of a narrow link's time a late goroutine may make up for. Without it,
// a busy machine would make the link narrower than its limit.
const catchUp = 20 * time.Millisecond

// A stream is one direction of a link: the packets that have been read and not yet delivered.
type stream struct {
	link      *link
	direction Direction
	limiter   *bandwidth.Limiter
	queue     chan *packet
	backlog   atomic.Int64  // the bytes of those packets
	drained   chan struct{} // is signalled when the backlog shrinks
	alarm     chan struct{}
}

func newStream(l *link, d Direction, limiter *bandwidth.Limiter) *stream {
	return &stream{
		link: l, direction: d, limiter: limiter,
		queue: make(chan *packet, window), drained: make(chan struct{}, 1), alarm: make(chan struct{}, 1),
	}
}

// awaitRoom keeps the reader from taking in more than a narrow link holds, which is a buffer
// and what crosses during the delay. The sender's socket then fills up, and its writes block.
func (s *stream) awaitRoom() {
	for s.link.ctx.Err() == nil {
		rate := s.limiter.Rate()
		if rate == 0 {
			return
		}
		crossing := time.Until(s.link.relay.due()).Seconds() * float64(rate)
		if s.backlog.Load() <= bandwidth.Buffer+int64(max(crossing, 0)) {
			return
		}
		s.link.await(s.drained)
	}
}

// write passes on p as fast as the limit allows, and reports false if the link was reset first.
func (s *stream) write(w *bufio.Writer, p *packet) bool {
	rest := p.data
	for {
		ready := time.Now().Add(-catchUp)
		if ready.Before(p.due) {
			ready = p.due
		}
		size, crossed := s.limiter.Book(len(rest), ready)
		if !s.awaitTime(w, crossed) {
			return false
		}
		last := size == len(rest)
		if last {
			s.link.tap.delivering(p)
		}
		_, _ = w.Write(rest[:size])
		rest = rest[size:]
		s.backlog.Add(-int64(size))
		select {
		case s.drained <- struct{}{}:
		default:
		}
		if last {
			return true
		}
	}
}

// awaitTime waits until due, and then for the end of any silence. It flushes w before it waits,
// and reports false if the link was reset.
func (s *stream) awaitTime(w *bufio.Writer, due time.Time) bool {
	early := time.Until(due) > 0
	if !early && s.link.relay.silence(s.direction) == nil {
		return true
	}
	_ = w.Flush()
	if early {
		s.link.relay.clock.notify(due, s.alarm)
		s.link.await(s.alarm)
	}
	return s.link.awaitOpen(s.direction, nil)
}
