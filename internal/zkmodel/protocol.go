package zkmodel

import (
	"time"

	"github.com/go-zookeeper/zk"
)

// An Op is an opcode of the client protocol.
type Op int32

// The operations that the model knows. It answers any other with [Unimplemented] and hangs up.
const (
	OpCreate               Op = 1
	OpDelete               Op = 2
	OpExists               Op = 3
	OpGetData              Op = 4
	OpSetData              Op = 5
	OpGetACL               Op = 6
	OpSetACL               Op = 7
	OpGetChildren          Op = 8
	OpSync                 Op = 9
	OpPing                 Op = 11
	OpGetChildren2         Op = 12
	OpCheck                Op = 13 // only inside a multi
	OpMulti                Op = 14
	OpCreate2              Op = 15
	OpRemoveWatches        Op = 18
	OpCreateContainer      Op = 19
	OpCreateTTL            Op = 21
	OpMultiRead            Op = 22
	OpAuth                 Op = 100
	OpSetWatches           Op = 101
	OpGetEphemerals        Op = 103
	OpGetAllChildrenNumber Op = 104
	OpSetWatches2          Op = 105
	OpAddWatch             Op = 106
	OpClose                Op = -11
	OpError                Op = -1 // only in the results of a multi or multiRead

	opCreateSession Op = -10
)

// A Code is the outcome of a request.
type Code int32

// The codes that the model gives.
const (
	OK                      Code = 0
	RuntimeInconsistency    Code = -2 // an earlier operation of the multi failed
	MarshallingError        Code = -5
	Unimplemented           Code = -6
	BadArguments            Code = -8
	NoNode                  Code = -101
	NoAuth                  Code = -102
	BadVersion              Code = -103
	NoChildrenForEphemerals Code = -108
	NodeExists              Code = -110
	NotEmpty                Code = -111
	SessionExpired          Code = -112
	InvalidACL              Code = -114
	AuthFailed              Code = -115
	SessionMoved            Code = -118 // never in a reply, since the server hangs up instead
	NoWatcher               Code = -121
)

// AnyVersion makes a write unconditional.
const AnyVersion = -1

// The values of [Request.Flags] for addWatch.
const (
	AddPersistent = 0
	AddRecursive  = 1
)

// The values of [Request.Flags] for removeWatches.
const (
	RemoveChildWatch = 1
	RemoveDataWatch  = 2
	RemoveAnyWatch   = 3
)

// A Handshake opens a connection.
type Handshake struct {
	SessionID int64 // zero asks for a new session
	Password  Password
	LastZxid  int64 // the latest that the client has seen
	Timeout   time.Duration
}

// A Password proves that a session is the client's own.
type Password [16]byte

// A Greeting is the answer to a handshake. If the session has expired, all of it is zero.
type Greeting struct {
	SessionID int64
	Password  Password
	Timeout   time.Duration
}

// A Request is what a client sends. Each operation reads only the fields that it has on the
// wire. The model keeps the request and its slices, so they must not change once sent.
type Request struct {
	Op      Op
	Xid     int32
	Path    string
	Data    []byte // for auth, the credential
	ACL     []zk.ACL
	Flags   int32 // a create mode such as zk.FlagEphemeral, or the kind of watch to add or remove
	Version int32
	Watch   bool
	TTL     time.Duration
	Scheme  string    // for auth
	Ops     []Request // for multi and multiRead
	Watches *Watches  // for setWatches and setWatches2

	// Malformed marks a request whose body could not be decoded. It fails with MarshallingError.
	Malformed bool
}

// Watches are the paths that a client watched on its last connection.
type Watches struct {
	LastZxid                                  int64
	Data, Exist, Child, Persistent, Recursive []string
}

// A Result is the outcome of one operation. Its slices must not be changed, except Children.
type Result struct {
	Op       Op
	Code     Code
	Path     string // of a created node, or of a sync
	Data     []byte
	Stat     zk.Stat
	ACL      []zk.ACL
	Children []string // names in no useful order, or the paths from getEphemerals
	Count    int32    // from getAllChildrenNumber
}

// A Reply answers a request.
//
// A multi has the code OK even if it failed. All its results then have [OpError], and the
// codes OK before the operation that failed and [RuntimeInconsistency] after it.
type Reply struct {
	Request *Request
	Zxid    int64 // the latest that the server has applied, which for a write is its own
	Result
	Results []Result // for multi and multiRead
}

// An Event tells of a change to a watched node.
type Event struct {
	Type zk.EventType
	Path string
}

// A Client receives what a server sends on one connection. Its methods are called at the
// moment of sending, which may be during [Ensemble.Connect] or [Conn.Send]. They may inspect
// the ensemble but must not act on it or on a Conn. To act, they send on a [Link] first.
type Client interface {
	Greeted(Greeting)
	Replied(*Reply)
	Notified(Event)
	// HungUp is the last call. It is not made after [Conn.Close].
	HungUp()
}
