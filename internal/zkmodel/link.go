package zkmodel

import "time"

// A Link is one direction of a TCP connection. A message is a function, which runs when it
// arrives. Messages arrive in the order in which they were sent, whatever their latencies.
type Link struct {
	clock    *Clock
	latency  func() time.Duration
	messages queue[message]
	stalled  bool
	wake     func() // deliverNext, bound once so that a Send allocates nothing
}

type message struct {
	due    time.Duration
	arrive func()
}

// NewLink returns a link that calls latency once for each message. Nil means no latency.
func NewLink(clock *Clock, latency func() time.Duration) *Link {
	l := &Link{clock: clock, latency: latency}
	l.wake = l.deliverNext
	return l
}

// Send puts a message on the link. It arrives in a later event, never during the call.
func (l *Link) Send(arrive func()) {
	due := l.clock.elapsed
	if l.latency != nil {
		due += l.latency()
	}
	if l.messages.len() > 0 {
		due = max(due, l.messages.last().due)
	}
	l.messages.push(message{due, arrive})
	if !l.stalled {
		l.clock.at(due, l.wake)
	}
}

// Stall holds back all messages, including those under way, until [Link.Resume].
func (l *Link) Stall() { l.stalled = true }

// Resume ends a stall. The messages that are overdue arrive at once, in order.
func (l *Link) Resume() {
	if !l.stalled {
		return
	}
	l.stalled = false
	for _, m := range l.messages.all() {
		l.clock.at(m.due, l.wake)
	}
}

// Drop loses the messages that are on the link. Later ones are not affected.
func (l *Link) Drop() { l.messages.clear() }

// Len returns the number of messages that are on the link.
func (l *Link) Len() int { return l.messages.len() }

// deliverNext runs at least once for each message. After a Drop or a Resume it runs more
// often, and then finds nothing that is due.
func (l *Link) deliverNext() {
	if l.stalled || l.messages.len() == 0 || l.messages.first().due > l.clock.elapsed {
		return
	}
	l.messages.pop().arrive()
}
