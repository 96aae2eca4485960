package zkmodel

import (
	"time"

	"github.com/go-zookeeper/zk"
)

// A Txn is a transaction. A write that fails is one too, with a zxid and no changes.
type Txn struct {
	Zxid    int64
	Session int64 // zero for a delete by the reaper
	Kind    TxnKind
	Request *Request // nil if no client asked for it
	Code    Code     // for a multi, that of the operation that failed
	Changes []Change

	millis  int64         // when it was proposed, in Unix time
	timeout time.Duration // of a session that it opens
	call    *call         // waits for it on the client's server
	acks    serverSet     // have logged it, as far as the leader knows
	syncs   []pendingSync // are answered when it commits
	next    *Txn          // was committed after it
}

// A TxnKind tells what caused a transaction.
type TxnKind uint8

// The kinds of transaction.
const (
	Write TxnKind = iota
	SessionOpened
	SessionClosed // by its client, who may ask when the session has already ended
	SessionExpiry
	Reaped

	// newEpoch marks the start of a leader's term in the history. It is not reported.
	newEpoch
)

// A Change is what a transaction does to one node.
type Change struct {
	Kind  ChangeKind
	Path  string
	Owner int64  // the session of an ephemeral node
	Data  []byte // of a node that is created or written

	// These are as the change leaves them. They decide who may be told of it.
	acl, parentACL []zk.ACL
	lifetime       lifetime // of a created node
}

// A ChangeKind tells what happened to a node.
type ChangeKind uint8

// The kinds of change.
const (
	Created ChangeKind = iota
	Deleted
	Written
	ACLSet
)
