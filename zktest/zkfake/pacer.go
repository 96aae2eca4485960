package zkfake

import (
	"bytes"

	"github.com/docent-go/docent/internal/zkmodel"
	"github.com/docent-go/docent/zktest/internal/bandwidth"
)

// A pacer holds what one end of a connection has sent, and passes it on in order as fast as the
// relay's limit allows. All its methods are called with the driver's mutex held.
type pacer struct {
	clock   *zkmodel.Clock
	limiter *bandwidth.Limiter

	queue    []parcel
	backlog  int  // the bytes in the queue
	crossing bool // the clock has an event for the next piece
	stalled  bool
}

// A parcel is bytes, and the function that takes each piece of them. One without bytes stands
// for a close, which must not overtake them.
type parcel struct {
	data []byte
	pass func(piece []byte)
}

// idle reports whether what is sent now is passed on at once.
func (p *pacer) idle() bool { return len(p.queue) == 0 && p.limiter.Rate() == 0 }

// full reports whether a sender that can wait has to.
func (p *pacer) full() bool { return p.backlog >= bandwidth.Buffer }

// send queues a copy of data, however much is waiting.
func (p *pacer) send(data []byte, pass func(piece []byte)) {
	if p.idle() {
		pass(data)
		return
	}
	p.queue = append(p.queue, parcel{bytes.Clone(data), pass})
	p.backlog += len(data)
	p.bookNext()
}

// offer sends as much of data as there is room for, and returns how much that was.
func (p *pacer) offer(data []byte, pass func(piece []byte)) int {
	if !p.idle() {
		data = data[:min(len(data), bandwidth.Buffer-p.backlog)]
	}
	p.send(data, pass)
	return len(data)
}

// after calls do once all that has been sent is passed on.
func (p *pacer) after(do func()) { p.send(nil, func([]byte) { do() }) }

// stall begins or ends a pause, so that a backlog does not arrive all at once after a silence.
func (p *pacer) stall(stalled bool) {
	p.stalled = stalled
	p.bookNext()
}

// drop loses the backlog of a connection that has ended.
func (p *pacer) drop() {
	p.queue = nil
	p.backlog = 0
}

func (p *pacer) bookNext() {
	if p.crossing || p.stalled || len(p.queue) == 0 {
		return
	}
	p.crossing = true
	now := p.clock.Now()
	size, crossed := p.limiter.Book(len(p.queue[0].data), now)
	p.clock.After(crossed.Sub(now), func() { p.passPiece(size) })
}

func (p *pacer) passPiece(size int) {
	if len(p.queue) == 0 {
		return // It was dropped. Since crossing stays set, nothing sent later is passed on.
	}
	first := p.queue[0]
	p.queue[0].data = first.data[size:]
	if size == len(first.data) {
		p.queue = p.queue[1:]
	}
	p.backlog -= size
	p.crossing = false
	first.pass(first.data[:size])
	p.bookNext()
}
