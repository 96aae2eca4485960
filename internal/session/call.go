package session

import (
	"fmt"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/liveness"
	"github.com/docent-go/docent/internal/proto"
)

// A Call is one request. It can be submitted once, and its slices must not change afterwards.
type Call struct {
	proto.Op
	// Ops are the steps of a Multi or a MultiRead.
	Ops []proto.Op
	// Watch leaves a watch with a Get, Exists or Children.
	Watch bool
	// Watcher gets the events of that watch, or of a WatchTree's. Without one, they go only to the
	// session's Tenant, and the watch stays until it fires.
	Watcher *Watcher
	// Done is called once, usually on the goroutine that reads the connection, so it
	// must not block. It may submit further calls.
	Done func(*Reply)
	// Urgent is for a lock's calls. They do not wait behind others that flow control holds back.
	// Their writes must not depend on each other's order.
	Urgent bool
	// Reserved means that room for its ephemeral nodes has been set aside with Reserve.
	Reserved bool
	// Patient makes Do wait for room for its ephemeral nodes, if it is the first call.
	Patient bool

	// The rest is guarded by the session's mutex.

	// own is set for the session's own calls.
	own bool
	// renewal is set for a write that changes nothing.
	renewal bool
	// serial numbers the session's calls. burst is the serial of the first in the same Submit.
	serial, burst uint64
	size          int // of its frame
	// counted is its share of the budget for ephemeral nodes.
	counted int
	// unwatches is how often its Watcher had been passed to Unwatch when it was submitted.
	unwatches int

	// written is set once it has been handed to a connection.
	written bool
	// finished is set once Done has been called, or is about to be.
	finished bool
	flight
	throttling throttling
	// refusal, if not nil, is why the call is not to be sent.
	refusal error

	// reply belongs to the reader until Done is called.
	reply Reply
}

// flight is what is known of a call while it awaits its reply.
type flight struct {
	xid     int32
	sent    time.Time
	request liveness.Request
	// cost is its share of its lane's window.
	cost int
	// carried is how many bytes the connection had carried when it was sent, and carriedAt
	// since when it had been busy with the next.
	carried   int64
	carriedAt time.Time
	// setsWatch is Watch, unless a recursive watch does that job.
	setsWatch bool
	// early is the header of a reply that has overtaken earlier ones.
	early *proto.Header
}

// A Reply is the outcome of a Call.
type Reply struct {
	Err error
	// Unanswered means that the request was sent and no reply came, so it may have
	// been applied. Later requests of the same session see it if it was.
	Unanswered bool
	// Before, for an unanswered request, is the zxid of the last reply before its own
	// was due. Whatever the request changed has a later one.
	Before int64
	// Zxid is the reply's; for a write, that of its transaction.
	Zxid int64

	proto.Result
}

// Atomic returns a call that applies ops together: a Multi, unless there is just
// one that can go alone.
func Atomic(ops ...proto.Op) *Call {
	if len(ops) == 1 && ops[0].Kind != proto.Check {
		return &Call{Op: ops[0]}
	}
	return &Call{Op: proto.Op{Kind: proto.Multi}, Ops: ops}
}

// Outcomes returns the result of each step of a call from Atomic.
func (r *Reply) Outcomes() []zk.MultiResponse {
	if r.Results != nil {
		return r.Results
	}
	return []zk.MultiResponse{{Stat: r.Stat, String: r.Path, Error: r.Err}}
}

// refuse makes the call fail with err. A ping is sent in its place, so that it fails in its turn among the replies.
func (c *Call) refuse(err error) {
	c.refusal = err
	c.size = 0
}

func (c *Call) protoRequest() proto.Request {
	if c.refusal != nil {
		return proto.Request{Op: proto.Op{Kind: proto.Ping}}
	}
	return proto.Request{Op: c.Op, Ops: c.Ops, Watch: c.setsWatch}
}

func (c *Call) needs() proto.Feature {
	request := c.protoRequest()
	return request.Needs()
}

// MaxRequest returns the size of the largest request that the servers accept.
func (s *Session) MaxRequest() int { return s.config.MaxRequest }

// CheckSize refuses a call that the server would answer by hanging up.
func (s *Session) CheckSize(c *Call) error { return c.CheckSize(s.MaxRequest()) }

// CheckSize refuses a call that is larger than limit.
func (c *Call) CheckSize(limit int) error {
	request := c.protoRequest()
	c.size = request.Size()
	if c.size > limit {
		return fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, c.size, limit)
	}
	return nil
}

// answerer says whose word a reply is. header is the code in its header, and outcome that of the
// call as a whole.
//
// A write that fails on the state of the tree is committed like any other, which proves that the
// leader, backed by a quorum, accepted the session. But a follower may turn down a single
// write's rights by itself.
func (c *Call) answerer(header, outcome proto.Code) liveness.Answerer {
	if c.Kind == proto.Sync && outcome == proto.OK {
		return liveness.Leader
	}
	if !c.Kind.Write() || c.early != nil { // A reply that came out of turn has not been through the leader.
		return liveness.Server
	}
	switch outcome {
	case proto.OK, proto.NoNode, proto.NodeExists, proto.BadVersion, proto.NotEmpty:
		return liveness.Quorum
	case proto.NoAuth:
		if header == proto.OK {
			return liveness.Quorum
		}
	default:
	}
	return liveness.Server
}
