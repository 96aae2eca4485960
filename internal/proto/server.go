package proto

import (
	"errors"
	"time"

	"github.com/go-zookeeper/zk"
)

// This file has the server's half of the protocol, as far as go-zookeeper uses it.

// These are codes that go-zookeeper has errors for, and that no server sends to Docent.
const (
	Closing          Code = -116
	ReconfigDisabled Code = -123
)

// These are opcodes that go-zookeeper sends and Docent does not.
const (
	opReconfig   opcode = 16
	opSetWatches opcode = 101
)

// The errors of ParseRequest for a sound frame that no Request can stand for.
var (
	ErrReconfig   = errors.New("a request to reconfigure the ensemble")
	ErrSetWatches = errors.New("a request to restore watches")
)

// CodeOf is the inverse of [Code.Err], for the codes that have an error of their own.
func CodeOf(err error) (code Code, known bool) {
	if err == nil {
		return OK, true
	}
	for code, candidate := range codeErrors {
		if err == candidate { //nolint:errorlint // An alias matches the errors of several codes.
			return code, true
		}
	}
	return APIError, false
}

// Append appends the greeting's frame to b.
func (g *Greeting) Append(b []byte) []byte {
	e := beginFrame(b)
	e.int32(0) // The version of the protocol.
	e.int32(int32(g.Timeout.Milliseconds()))
	e.int64(g.Session)
	e.bytes(g.Password)
	return e.endFrame()
}

// ParseRequest reads any frame from a client but the first, given without its length. The paths
// are as the client sent them, and may not be clean. The xid is valid even with an error.
func ParseRequest(frame []byte) (xid int32, r Request, err error) {
	d := decoder{rest: frame}
	xid = d.int32()
	code := opcode(d.int32())
	switch code {
	case opReconfig:
		return xid, r, ErrReconfig
	case opSetWatches:
		return xid, r, ErrSetWatches
	case opMulti:
		r.Kind = Multi
		r.Ops = d.steps()
	default:
		r.Op, r.Watch = d.op(code)
	}
	// Outside a Multi a server goes by the opcode, and never removes a node that a plain create has made.
	if code == opCreate && r.container() {
		r.Flags = zk.FlagPersistent
	}
	return xid, r, d.err()
}

// steps reads the operations of a Multi.
func (d *decoder) steps() (ops []Op) {
	for {
		code := opcode(d.int32())
		done := d.bool()
		d.int32() // An error code, which means nothing in a request.
		if done || d.malformed {
			return ops
		}
		d.require(code == opCreate || code == opSetData || code == opDelete || code == opCheck)
		op, _ := d.op(code)
		ops = append(ops, op)
	}
}

func (d *decoder) op(code opcode) (op Op, watch bool) {
	switch code {
	case opGetData:
		return Op{Kind: Get, Path: d.string()}, d.bool()
	case opExists:
		return Op{Kind: Exists, Path: d.string()}, d.bool()
	case opGetChildren2:
		return Op{Kind: Children, Path: d.string()}, d.bool()
	case opGetACL:
		op = Op{Kind: GetACL, Path: d.string()}
	case opSync:
		op = Op{Kind: Sync, Path: d.string()}
	case opAuth:
		d.int32() // A type that servers ignore.
		op = Op{Kind: Auth, Path: d.string(), Data: d.bytes()}
	case opCreate, opCreateContainer, opCreateTTL:
		op = Op{Kind: Create, Path: d.string(), Data: d.bytes(), ACL: d.acl(), Flags: d.int32()}
		if code == opCreateTTL {
			op.TTL = time.Duration(d.int64()) * time.Millisecond
		}
	case opSetData:
		op = Op{Kind: Set, Path: d.string(), Data: d.bytes(), Version: d.int32()}
	case opSetACL:
		op = Op{Kind: SetACL, Path: d.string(), ACL: d.acl(), Version: d.int32()}
	case opDelete:
		op = Op{Kind: Delete, Path: d.string(), Version: d.int32()}
	case opCheck:
		op = Op{Kind: Check, Path: d.string(), Version: d.int32()}
	case opPing:
		op.Kind = Ping
	case opClose:
		op.Kind = Close
	default:
		d.require(false)
	}
	return op, false
}

// Append appends to b the frame of a reply that has no body.
func (h Header) Append(b []byte) []byte {
	e := beginFrame(b)
	e.header(h)
	return e.endFrame()
}

// AppendReply appends to b the frame that answers r with result. h must have the code OK, as
// it does even for a Multi that has failed.
func (r *Request) AppendReply(b []byte, h Header, result *Result) []byte {
	e := beginFrame(b)
	e.header(h)
	switch r.Kind {
	case Get:
		e.nullableBytes(result.Data)
		e.stat(result.Stat)
	case Exists, Set, SetACL:
		e.stat(result.Stat)
	case Children:
		e.strings(result.Children)
		e.stat(result.Stat)
	case GetACL:
		e.acl(result.ACL)
		e.stat(result.Stat)
	case Sync:
		e.string(r.Path)
	case Create:
		e.string(result.Path)
	case Multi:
		e.results(r.Ops, result.Results)
	default:
	}
	return e.endFrame()
}

// Append appends the event's frame to b.
func (ev Event) Append(b []byte) []byte {
	e := beginFrame(b)
	e.header(Header{Xid: EventXid, Zxid: -1})
	e.int32(int32(ev.Type))
	e.int32(int32(zk.StateSyncConnected))
	e.string(ev.Path)
	return e.endFrame()
}

func (e *encoder) header(h Header) {
	e.int32(h.Xid)
	e.int64(h.Zxid)
	e.int32(int32(h.Code))
}

// results writes the outcome of a Multi. Every create is answered as a plain one, since
// go-zookeeper can read no other.
func (e *encoder) results(ops []Op, results []zk.MultiResponse) {
	failed := false
	for _, result := range results {
		failed = failed || result.Error != nil
	}
	for i, result := range results {
		if failed {
			code, _ := CodeOf(result.Error)
			e.stepHeader(opError, false)
			e.int32(int32(code))
			continue
		}
		kind := ops[i].Kind
		e.stepHeader(opcodes[kind], false)
		switch kind {
		case Create:
			e.string(result.String)
		case Set:
			e.stat(result.Stat)
		default:
		}
	}
	e.stepHeader(opError, true)
}

func (e *encoder) nullableBytes(b []byte) {
	if b == nil {
		e.int32(-1)
		return
	}
	e.bytes(b)
}

func (e *encoder) strings(all []string) {
	e.int32(int32(len(all)))
	for _, s := range all {
		e.string(s)
	}
}

func (e *encoder) stat(s *zk.Stat) {
	e.int64(s.Czxid)
	e.int64(s.Mzxid)
	e.int64(s.Ctime)
	e.int64(s.Mtime)
	e.int32(s.Version)
	e.int32(s.Cversion)
	e.int32(s.Aversion)
	e.int64(s.EphemeralOwner)
	e.int32(s.DataLength)
	e.int32(s.NumChildren)
	e.int64(s.Pzxid)
}

// Sequential reports whether the operation creates a node whose name the server completes with a number.
func (op *Op) Sequential() bool { return op.Kind == Create && op.sequential() }
