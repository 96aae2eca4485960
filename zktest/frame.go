package zktest

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/zktest/internal/jute"
)

// An Op is the kind of a request.
type Op int32

// The operations of ZooKeeper's client protocol.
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
	OpGetChildren2         Op = 12 // the listing that go-zookeeper sends
	OpCheck                Op = 13
	OpMulti                Op = 14
	OpCreate2              Op = 15
	OpReconfig             Op = 16
	OpCheckWatches         Op = 17
	OpRemoveWatches        Op = 18
	OpCreateContainer      Op = 19
	OpCreateTTL            Op = 21
	OpMultiRead            Op = 22
	OpAuth                 Op = 100
	OpSetWatches           Op = 101
	OpSASL                 Op = 102
	OpGetEphemerals        Op = 103
	OpGetAllChildrenNumber Op = 104
	OpSetWatches2          Op = 105
	OpAddWatch             Op = 106
	OpHandshake            Op = -10 // the first frame of a connection
	OpClose                Op = -11
)

// operations gives the name of each operation, whether it writes, and a letter
// for each leading field of its request: p a path, b a buffer, a an ACL, i an
// int32, l an int64, w the watch flag. Operations that can be part of a multi
// list all their fields.
var operations = map[Op]struct {
	name   string
	write  bool
	fields string
}{
	OpCreate:               {"create", true, "pbai"},
	OpDelete:               {"delete", true, "pi"},
	OpExists:               {"exists", false, "pw"},
	OpGetData:              {"getData", false, "pw"},
	OpSetData:              {"setData", true, "pbi"},
	OpGetACL:               {"getACL", false, "p"},
	OpSetACL:               {"setACL", true, "p"},
	OpGetChildren:          {"getChildren", false, "pw"},
	OpSync:                 {"sync", false, "p"},
	OpPing:                 {"ping", false, ""},
	OpGetChildren2:         {"getChildren2", false, "pw"},
	OpCheck:                {"check", false, "pi"},
	OpMulti:                {"multi", true, ""},
	OpCreate2:              {"create2", true, "pbai"},
	OpReconfig:             {"reconfig", true, ""},
	OpCheckWatches:         {"checkWatches", false, "p"},
	OpRemoveWatches:        {"removeWatches", false, "p"},
	OpCreateContainer:      {"createContainer", true, "pbai"},
	OpCreateTTL:            {"createTTL", true, "pbail"},
	OpMultiRead:            {"multiRead", false, ""},
	OpAuth:                 {"auth", false, ""},
	OpSetWatches:           {"setWatches", false, ""},
	OpSASL:                 {"sasl", false, ""},
	OpGetEphemerals:        {"getEphemerals", false, "p"},
	OpGetAllChildrenNumber: {"getAllChildrenNumber", false, "p"},
	OpSetWatches2:          {"setWatches2", false, ""},
	OpAddWatch:             {"addWatch", false, "p"},
	OpHandshake:            {"handshake", false, ""},
	OpClose:                {"close", false, ""},
}

func (op Op) String() string {
	if o, known := operations[op]; known {
		return o.name
	}
	return fmt.Sprintf("op(%d)", int32(op))
}

// A Request is what a relay knows of one frame from a client. The syncs with which a
// Docent client keeps its session alive count as pings.
type Request struct {
	Op    Op
	Path  string // for a multi, that of its first operation
	Write bool   // a create, delete, setData, setACL, reconfig or multi, even one that only checks
	Watch bool   // a read that sets a watch
	Ops   []Op   // the operations of a multi
	Xid   int32  // the client's number for the request
}

func (r Request) String() string {
	s := r.Op.String()
	if len(r.Ops) > 0 {
		s += fmt.Sprint(r.Ops)
	}
	if r.Path != "" {
		s += " " + r.Path
	}
	if r.Watch {
		s += " (watch)"
	}
	return s
}

// Is returns a matcher for requests of the given kinds.
func Is(ops ...Op) func(Request) bool {
	return func(r Request) bool { return slices.Contains(ops, r.Op) }
}

// ParseRequest describes any frame from a client but the first, given without its
// length. What a malformed frame lacks is left zero.
func ParseRequest(frame []byte) Request {
	d := jute.Decoder(frame)
	r := Request{Xid: d.Int32()}
	r.Op = Op(d.Int32())
	if r.Op == OpSync && r.Xid < 0 { // Docent's ping, which is a sync so that it reaches the leader.
		r.Op = OpPing
	}
	r.Write = operations[r.Op].write
	if r.Op != OpMulti && r.Op != OpMultiRead {
		r.readFields(&d, r.Op)
		return r
	}
	for len(d) > 0 {
		op, done := Op(d.Int32()), d.Bool()
		if d.Int32(); done || operations[op].fields == "" {
			break
		}
		r.Ops = append(r.Ops, op)
		r.readFields(&d, op)
	}
	return r
}

func (r *Request) readFields(d *jute.Decoder, op Op) {
	for _, field := range operations[op].fields {
		switch field {
		case 'p':
			if path := d.Buffer(); r.Path == "" {
				r.Path = string(path)
			}
		case 'b':
			d.Buffer()
		case 'a':
			d.ACL()
		case 'i':
			d.Int32()
		case 'l':
			d.Int64()
		case 'w':
			r.Watch = d.Bool()
		}
	}
}

// parseReply reads any frame from a server but the first.
func parseReply(d jute.Decoder) (m Message, xid int32) {
	const eventXid = -1
	xid = d.Int32()
	m = Message{Kind: KindReply, Zxid: d.Int64(), Code: d.Int32()}
	if xid == eventXid {
		m.Kind, m.Event = KindEvent, zk.EventType(d.Int32())
		d.Int32() // connection state
		m.Path = d.Text()
	}
	return m, xid
}

// maxFrame is far above what ZooKeeper sends, and below what the first four
// bytes of a four-letter word, its answer or a TLS record would mean as a length.
const maxFrame = 128 << 20

// A frameReader splits a stream into frames. From the first length that cannot
// be one, it passes on bytes as they come.
type frameReader struct {
	r   *bufio.Reader
	raw bool
}

// next returns the next piece of the stream and, if it is a whole frame, its
// body. A piece may come with the error that cut it short.
func (f *frameReader) next() (piece []byte, body jute.Decoder, err error) {
	const prefix = 4
	if !f.raw {
		head, err := f.r.Peek(prefix)
		if err != nil {
			return bytes.Clone(head), nil, err
		}
		if size := binary.BigEndian.Uint32(head); size <= maxFrame {
			piece = make([]byte, prefix+size)
			if n, err := io.ReadFull(f.r, piece); err != nil {
				return piece[:n], nil, err
			}
			return piece, piece[prefix:], nil
		}
		f.raw = true
	}
	if _, err := f.r.Peek(1); err != nil {
		return nil, nil, err
	}
	piece = make([]byte, f.r.Buffered())
	_, err = f.r.Read(piece)
	return piece, nil, err
}
