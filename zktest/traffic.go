package zktest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
)

// A Kind tells requests, replies and watch events apart.
type Kind int

// The kinds of message.
const (
	KindRequest Kind = iota + 1
	KindReply
	KindEvent
)

// A Message is one frame that a relay recorded.
type Message struct {
	// Request is the request itself, or the one that a reply answers. Of an
	// event it holds only the Path.
	Request

	Kind  Kind
	Conn  int          // which of the relay's connections, counting from 1
	At    time.Time    // when the client sent it, or was sent it
	Zxid  int64        // of a reply
	Code  int32        // of a reply: 0, or ZooKeeper's error code
	Event zk.EventType // of an event
}

func (m Message) String() string {
	switch m.Kind {
	case KindRequest:
		return fmt.Sprintf("%d > %v", m.Conn, m.Request)
	case KindReply:
		return fmt.Sprintf("%d < %v: code %d", m.Conn, m.Request, m.Code)
	default:
		return fmt.Sprintf("%d ! %v %s", m.Conn, m.Event, m.Path)
	}
}

// Traffic is a series of messages in the order that clients saw them. It has
// requests that never reached the server, but no reply that was withheld.
type Traffic []Message

// Filter returns the messages that keep accepts.
func (t Traffic) Filter(keep func(Message) bool) Traffic {
	return slices.DeleteFunc(slices.Clone(t), func(m Message) bool { return !keep(m) })
}

// Under returns the messages about path and the nodes below it.
func (t Traffic) Under(path string) Traffic {
	dir := strings.TrimSuffix(path, "/") + "/"
	return t.Filter(func(m Message) bool { return m.Path != "" && strings.HasPrefix(m.Path+"/", dir) })
}

// Requests returns the requests of the given kinds or, given none, all but
// pings and handshakes.
func (t Traffic) Requests(ops ...Op) Traffic {
	return t.Filter(func(m Message) bool {
		return m.Kind == KindRequest && (slices.Contains(ops, m.Op) || len(ops) == 0 && !m.upkeep())
	})
}

// Count returns the number of [Traffic.Requests].
func (t Traffic) Count(ops ...Op) int { return len(t.Requests(ops...)) }

// Events returns the watch events.
func (t Traffic) Events() Traffic {
	return t.Filter(func(m Message) bool { return m.Kind == KindEvent })
}

// RoundTrips returns the length of the longest chain of requests in which each
// was sent after the reply to the one before, pings and handshakes aside. So
// requests that are pipelined count as one. Give the relay a [TCPRelay.Delay],
// or a quick reply may overtake a request that did not wait for it.
func (t Traffic) RoundTrips() int {
	type key struct {
		conn int
		xid  int32
	}
	depths := map[key]int{}
	var answered, longest int
	for _, m := range t {
		switch k := (key{m.Conn, m.Xid}); {
		case m.upkeep():
		case m.Kind == KindRequest:
			longest = answered + 1
			depths[k] = longest
		case m.Kind == KindReply:
			answered = max(answered, depths[k])
		}
	}
	return longest
}

// String lists the messages, one a line.
func (t Traffic) String() string {
	var b strings.Builder
	for _, m := range t {
		fmt.Fprintln(&b, m)
	}
	return b.String()
}

func (m Message) upkeep() bool { return m.Op == OpPing || m.Op == OpHandshake }
