package wire

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/liveness"
)

// A Kind is a type of request.
type Kind uint8

// The kinds from Create on are writes.
const (
	Get Kind = iota
	Exists
	Children
	GetACL
	Sync
	Create
	Set
	Delete
	SetACL
	Check // only inside a Multi
	Multi
)

// AnyVersion is the version that matches every node.
const AnyVersion = -1

// An Op is one operation. Its path is the server's, and clean. Its slices must not
// change once it has been submitted.
type Op struct {
	Kind    Kind
	Path    string
	Data    []byte
	ACL     []zk.ACL
	Flags   int32 // of a Create, one of zk's Flag constants
	Version int32
	TTL     time.Duration
}

// A Call is one request. It can be submitted once.
type Call struct {
	Op
	// Ops are the steps of a Multi. The library cannot read the reply to a container
	// or TTL create in one, so they must not be among them.
	Ops []Op
	// Watch leaves a watch with a Get, Exists or Children. Its event goes to the
	// session's Tenant, and to Watcher if there is one.
	Watch   bool
	Watcher *Watcher
	// Done is called once, usually on the goroutine that reads the connection, so it
	// must not block. It may submit further calls.
	Done func(*Reply)
	// Reserved means that room for its ephemeral nodes has been set aside with Reserve.
	Reserved bool
	// Patient makes Do wait for room for its ephemeral nodes, if it is the first call.
	Patient bool

	renewal bool

	// Guarded by the session's mutex.
	xid      int32
	written  bool
	request  liveness.Request
	counted  int // its share of the budget
	finished bool
	void     bool // it failed with a connection or session, and must not be written

	// The goroutine that runs the library's blocking call owns reply until returned is done.
	returned sync.WaitGroup
	reply    Reply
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

	Path     string
	Data     []byte
	Stat     *zk.Stat
	Children []string
	ACL      []zk.ACL
	Results  []zk.MultiResponse
}

// Atomic returns a call that applies ops together: a Multi, unless there is just
// one that can go alone.
func Atomic(ops ...Op) *Call {
	if len(ops) == 1 && ops[0].Kind != Check {
		return &Call{Op: ops[0]}
	}
	return &Call{Op: Op{Kind: Multi}, Ops: ops}
}

// Outcomes returns the result of each step of a call from Atomic.
func (r *Reply) Outcomes() []zk.MultiResponse {
	if r.Results != nil {
		return r.Results
	}
	return []zk.MultiResponse{{Stat: r.Stat, String: r.Path, Error: r.Err}}
}

// run makes the library's blocking call.
func (c *Call) run(conn *zk.Conn) {
	r := &c.reply
	switch c.Kind {
	case Get:
		r.Data, r.Stat, r.Err = conn.Get(c.Path)
	case Exists:
		var found bool
		if found, r.Stat, r.Err = conn.Exists(c.Path); r.Err == nil && !found {
			r.Err = zk.ErrNoNode
		}
	case Children:
		r.Children, r.Stat, r.Err = conn.Children(c.Path)
	case GetACL:
		r.ACL, r.Stat, r.Err = conn.GetACL(c.Path)
	case Sync:
		_, r.Err = conn.Sync(c.Path)
	case Create:
		r.Path, r.Err = c.create(conn)
	case Set:
		r.Stat, r.Err = conn.Set(c.Path, c.data(), c.Version)
	case Delete:
		r.Err = conn.Delete(c.Path, c.Version)
	case SetACL:
		r.Stat, r.Err = conn.SetACL(c.Path, c.ACL, c.Version)
	case Check, Multi:
		steps := make([]any, len(c.Ops))
		for i := range c.Ops {
			steps[i] = c.Ops[i].step()
		}
		r.Results, r.Err = conn.Multi(steps...)
	}
	if r.Err != nil {
		r.Err, r.Stat = named(r.Err), nil
	}
}

func (op *Op) create(conn *zk.Conn) (string, error) {
	switch op.Flags {
	case zk.FlagContainer:
		return conn.CreateContainer(op.Path, op.data(), op.Flags, op.ACL)
	case zk.FlagTTL, zk.FlagPersistentSequentialWithTTL:
		return conn.CreateTTL(op.Path, op.data(), op.Flags, op.ACL, op.TTL)
	}
	return conn.Create(op.Path, op.data(), op.Flags, op.ACL)
}

func (op *Op) step() any {
	switch op.Kind {
	case Create:
		return &zk.CreateRequest{Path: op.Path, Data: op.data(), Acl: op.ACL, Flags: op.Flags}
	case Set:
		return &zk.SetDataRequest{Path: op.Path, Data: op.data(), Version: op.Version}
	case Delete:
		return &zk.DeleteRequest{Path: op.Path, Version: op.Version}
	default:
		return &zk.CheckVersionRequest{Path: op.Path, Version: op.Version}
	}
}

// data is never nil: the library would send null, on which Java readers crash.
func (op *Op) data() []byte {
	if op.Data == nil {
		return []byte{}
	}
	return op.Data
}

// CheckSize refuses a call that the server would answer by hanging up.
func (s *Session) CheckSize(c *Call) error { return c.CheckSize(s.MaxRequest()) }

// MaxRequest returns the size of the largest request that the servers accept.
func (s *Session) MaxRequest() int { return s.config.MaxRequest }

// CheckSize refuses a call that is larger than limit.
func (c *Call) CheckSize(limit int) error {
	if size := c.size(); size > limit {
		return fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, size, limit)
	}
	return nil
}

// size is the length of the call's frame, less the length field itself.
func (c *Call) size() int {
	if c.Kind != Multi {
		return requestSize + c.Op.size()
	}
	const stepHeader = 9
	n := requestSize + stepHeader
	for i := range c.Ops {
		n += stepHeader + c.Ops[i].size()
	}
	return n
}

func (op *Op) size() int {
	acl := 4
	for _, entry := range op.ACL {
		acl += 4 + 4 + len(entry.Scheme) + 4 + len(entry.ID)
	}
	n := 4 + len(op.Path)
	switch op.Kind {
	case Get, Exists, Children:
		n++
	case Create:
		n += 4 + len(op.Data) + acl + 4
		if op.TTL != 0 {
			n += 8
		}
	case Set:
		n += 4 + len(op.Data) + 4
	case SetACL:
		n += acl + 4
	case Delete, Check:
		n += 4
	case GetACL, Sync, Multi:
	}
	return n
}

// answerer says whose word the call's reply is.
func (c *Call) answerer() liveness.Answerer {
	switch {
	case c.committed():
		return liveness.Quorum
	case c.Kind == Sync && c.reply.Err == nil:
		return liveness.Leader
	}
	return liveness.Server
}

// committed reports whether the reply proves that the leader, backed by a quorum,
// accepted the session. A write that fails on the state of the tree is committed
// like any other, but a follower may turn down a single write's rights by itself.
func (c *Call) committed() bool {
	err := c.reply.Err
	return c.Kind >= Create && (err == nil ||
		errors.Is(err, zk.ErrNoNode) || errors.Is(err, zk.ErrNodeExists) ||
		errors.Is(err, zk.ErrBadVersion) || errors.Is(err, zk.ErrNotEmpty) ||
		c.Kind == Multi && errors.Is(err, zk.ErrNoAuth))
}
