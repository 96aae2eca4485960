package machine

import (
	"time"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

// An Output is what a driver has to do after a step, in the order of its fields.
type Output struct {
	Notices []Notice
	// Vacated are the directories in which the session has no tickets left.
	Vacated []string
	// Requests are to be sent in order, without waiting for each other's replies.
	Requests []Request
	// Wake is when to call Advance at the latest. It is zero if no timer is running.
	Wake time.Time
}

// A Notice tells a ticket's owner what has happened to it.
type Notice struct {
	Kind  NoticeKind
	Owner Owner
	Err   error

	// Node is the name of a granted ticket's first node.
	Node string
	// Token is a granted ticket's fencing token, or 0 if others may hold beside it.
	Token int64
}

// A NoticeKind is a type of notice.
type NoticeKind uint8

const (
	// Joined means that the ticket's nodes exist.
	Joined NoticeKind = iota
	// Granted ends a wait or a downgrade with a lease.
	Granted
	// Refused ends a wait or a downgrade with Err.
	Refused
	// LeaseEnded has the reason in Err, which is lease.ErrReleased unless the lease was lost.
	LeaseEnded
	// Revoked means that someone has asked the ticket to let go. It may be repeated.
	Revoked
	// Removed comes once, when a leaving ticket's nodes are gone or its caller should stop waiting
	// for that. Err is set if they had been deleted from outside, or cannot be deleted.
	Removed
)

// A Request is to be sent once, and passed to [Machine.Reply] with its outcome.
type Request struct {
	Call    *session.Call
	Purpose Purpose
	// Owner is set for CreateDirectory. It is that of the ticket which needs the directory.
	Owner Owner

	handle func(*session.Reply)
	paced  bool
}

// A Purpose says why a request is sent.
type Purpose string

// The purposes of requests.
const (
	CreateDirectory Purpose = "create a directory"
	CreateNodes     Purpose = "join the line"
	ListLine        Purpose = "list the line"
	WatchAhead      Purpose = "watch a node ahead"
	WatchSelf       Purpose = "watch its own node"
	ReadUnknown     Purpose = "see whether a node is ephemeral"
	ListGate        Purpose = "list the gate"
	FindRivals      Purpose = "look for rivals"
	Announce        Purpose = "announce an admission"
	SwapNodes       Purpose = "downgrade"
	DeleteNodes     Purpose = "leave the line"
	DeleteOrphan    Purpose = "delete an orphan"
)

// An outbox gathers the next Output.
type outbox struct {
	next Output
	// last is the Output that the driver has now. Its slices are used again for the one after next.
	last Output
}

// take returns what has been gathered, and starts afresh.
func (o *outbox) take(wake time.Time) Output {
	out := o.next
	out.Wake = wake
	o.next = Output{Notices: emptied(o.last.Notices), Vacated: emptied(o.last.Vacated), Requests: emptied(o.last.Requests)}
	o.last = out
	return out
}

// emptied returns s for use again, with its elements cleared. It drops the large array that a burst needed.
func emptied[T any](s []T) []T {
	const mostKept = 64
	if cap(s) > mostKept {
		return nil
	}
	clear(s)
	return s[:0]
}

func (t *Ticket) notify(n Notice) {
	n.Owner = t.owner
	next := &t.machine().outbox.next
	next.Notices = append(next.Notices, n)
}

// send adds a request to the output. The machine must be online.
func (m *Machine) send(purpose Purpose, call *session.Call, handle func(*session.Reply)) {
	m.sendRequest(Request{Call: call, Purpose: purpose, handle: handle})
}

func (m *Machine) sendRequest(request Request) {
	request.Call.Reserved = true // Only tickets create ephemeral nodes here, and each has its room.
	m.outbox.next.Requests = append(m.outbox.next.Requests, request)
}

// A sender is send or sendPaced.
type sender func(Purpose, *session.Call, func(*session.Reply))

// all sends calls in order, and passes their replies to handle once all have come.
func (send sender) all(purpose Purpose, calls []*session.Call, handle func([]*session.Reply)) {
	replies := make([]*session.Reply, len(calls))
	pending := len(calls)
	for i, call := range calls {
		send(purpose, call, func(r *session.Reply) {
			replies[i] = r
			pending--
			if pending == 0 {
				handle(replies)
			}
		})
	}
}

// read returns a call that reads path.
func read(kind proto.Kind, path string) *session.Call {
	return &session.Call{Op: proto.Op{Kind: kind, Path: path}}
}

// readAndWatch returns a call that reads path and leaves a watch on it.
func readAndWatch(kind proto.Kind, path string) *session.Call {
	return &session.Call{Op: proto.Op{Kind: kind, Path: path}, Watch: true}
}
