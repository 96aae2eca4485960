package proto

import (
	"time"

	"github.com/go-zookeeper/zk"
)

// A Kind is a type of request.
type Kind uint8

// The kinds of request.
const (
	Get Kind = iota
	Exists
	Children
	GetACL
	Sync
	// MultiRead is a batch of Get and Children. Each fails by itself, none sets a watch, and the listings have no Stat.
	MultiRead
	// WatchTree sets a watch that lasts, on a node and all below it. It reports creates, deletes and writes.
	WatchTree
	// RemoveWatches takes one of the Watches constants in Flags.
	RemoveWatches
	// Ephemerals lists the paths of the session's ephemeral nodes that begin with Path.
	Ephemerals
	Ping
	// Auth has a scheme in Path, and a credential in Data.
	Auth
	// SASL has a token in Data, and so has its result.
	SASL
	Close

	Create
	Set
	Delete
	SetACL
	Check // only inside a Multi
	Multi
)

// Write reports whether a request of this kind is a transaction on the tree.
func (k Kind) Write() bool { return k >= Create }

// The watches that RemoveWatches takes off a path.
const (
	ChildWatches = 1
	DataWatches  = 2
	AllWatches   = 3
)

// AnyVersion is the version that matches every node.
const AnyVersion = -1

// An Op is one operation. Its path is the server's, and clean.
type Op struct {
	Kind    Kind
	Path    string
	Data    []byte
	ACL     []zk.ACL
	Flags   int32 // of a Create, one of zk's Flag constants
	Version int32
	TTL     time.Duration
}

// A Request is what one frame asks for.
type Request struct {
	Op
	// Ops are the steps of a Multi or a MultiRead.
	Ops []Op
	// Watch leaves a watch with a Get, Exists or Children.
	Watch bool
}

// An opcode is the number by which the servers know an operation.
type opcode int32

// These are the opcodes that Docent sends, or finds in the result of a Multi.
const (
	opError           opcode = -1
	opCreate          opcode = 1
	opDelete          opcode = 2
	opExists          opcode = 3
	opGetData         opcode = 4
	opSetData         opcode = 5
	opGetACL          opcode = 6
	opSetACL          opcode = 7
	opGetChildren     opcode = 8
	opSync            opcode = 9
	opPing            opcode = 11
	opGetChildren2    opcode = 12
	opCheck           opcode = 13
	opMulti           opcode = 14
	opCreate2         opcode = 15
	opRemoveWatches   opcode = 18
	opCreateContainer opcode = 19
	opCreateTTL       opcode = 21
	opMultiRead       opcode = 22
	opAuth            opcode = 100
	opSASL            opcode = 102
	opGetEphemerals   opcode = 103
	opAddWatch        opcode = 106
	opClose           opcode = -11
)

var opcodes = [...]opcode{
	Get: opGetData, Exists: opExists, Children: opGetChildren2, GetACL: opGetACL, Sync: opSync,
	MultiRead: opMultiRead, WatchTree: opAddWatch, RemoveWatches: opRemoveWatches, Ephemerals: opGetEphemerals,
	Ping: opPing, Auth: opAuth, SASL: opSASL, Close: opClose,
	Create: opCreate, Set: opSetData, Delete: opDelete, SetACL: opSetACL, Check: opCheck, Multi: opMulti,
}

// opcode returns the operation's number, alone or as a step.
func (op *Op) opcode(step bool) opcode {
	switch {
	case op.Kind == Children && step:
		return opGetChildren
	case op.container():
		return opCreateContainer
	case op.expiring():
		return opCreateTTL
	}
	return opcodes[op.Kind]
}

func (op *Op) container() bool { return op.Kind == Create && op.Flags == zk.FlagContainer }

func (op *Op) expiring() bool {
	return op.Kind == Create && (op.Flags == zk.FlagTTL || op.Flags == zk.FlagPersistentSequentialWithTTL)
}

func (op *Op) sequential() bool {
	return op.Flags == zk.FlagSequence || op.Flags == zk.FlagEphemeralSequential || op.Flags == zk.FlagPersistentSequentialWithTTL
}

func (r *Request) batch() bool { return r.Kind == Multi || r.Kind == MultiRead }
