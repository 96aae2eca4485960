package proto

import (
	"strings"

	"github.com/go-zookeeper/zk"
)

// HeaderSize is the size of a Header.
const HeaderSize = 16

// A Header begins every reply and event.
type Header struct {
	Xid int32
	// Zxid is the latest that the server has applied, which for a write is the write's own.
	Zxid int64
	// Code is OK if a body follows.
	Code Code
}

// ParseHeader reads a frame's first HeaderSize bytes.
func ParseHeader(frame []byte) Header {
	d := decoder{rest: frame}
	return Header{Xid: d.int32(), Zxid: d.int64(), Code: Code(d.int32())}
}

// A Result is the body of a reply. Each kind of request fills in its own fields.
type Result struct {
	// Path is that of a created node.
	Path string
	Data []byte
	Stat *zk.Stat
	// Children are names, or for Ephemerals, paths.
	Children []string
	ACL      []zk.ACL
	// Results has one for each step of a Multi. If a step failed, those before it have no error and
	// were undone, and those after it have Skipped's.
	Results []zk.MultiResponse
	// Reads has one for each step of a MultiRead.
	Reads []Read
}

// A Read is the outcome of one step of a MultiRead.
type Read struct {
	Err      error
	Data     []byte
	Stat     *zk.Stat // nil for a listing
	Children []string
}

// Decode reads the body of a reply to r whose header has the code OK. A Multi may have failed
// all the same, and then the code is that of its failing step.
func (r *Request) Decode(body []byte, result *Result) (Code, error) {
	d := decoder{rest: body}
	code := OK
	switch r.Kind {
	case Get:
		result.Data = d.bytes()
		result.Stat = d.stat()
	case Exists, Set, SetACL:
		result.Stat = d.stat()
	case Children:
		result.Children = d.children()
		result.Stat = d.stat()
	case GetACL:
		result.ACL = d.acl()
		result.Stat = d.stat()
	case Ephemerals:
		result.Children = d.paths()
	case SASL:
		result.Data = d.bytes()
	case Create:
		result.Path = d.createdPath(&r.Op)
	case Multi:
		result.Results, code = d.results(r.Ops)
	case MultiRead:
		result.Reads = d.reads(r.Ops)
	case Sync, WatchTree, RemoveWatches, Ping, Auth, Close, Delete, Check:
	}
	if d.malformed {
		*result = Result{}
	}
	return code, d.err()
}

// children reads a listing. Callers join its names to paths, so each must be a name.
func (d *decoder) children() []string {
	names := d.strings()
	for _, name := range names {
		d.require(name != "" && !strings.Contains(name, "/"))
	}
	return names
}

func (d *decoder) paths() []string {
	paths := d.strings()
	for _, path := range paths {
		d.require(strings.HasPrefix(path, "/"))
	}
	return paths
}

// createdPath reads the path of the node that op has made.
func (d *decoder) createdPath(op *Op) string {
	path := d.field()
	if !op.sequential() {
		d.require(len(path) > 0)
		return op.Path
	}
	created := string(path)
	number, found := strings.CutPrefix(created, op.Path)
	d.require(found && number != "" && !strings.Contains(number, "/"))
	return created
}

// stepHeader reads what goes before the result of each step of a batch.
func (d *decoder) stepHeader(wantDone bool) opcode {
	code := opcode(d.int32())
	d.require(d.bool() == wantDone)
	d.int32() // An error code, which the result repeats.
	return code
}

func (d *decoder) results(ops []Op) ([]zk.MultiResponse, Code) {
	results := make([]zk.MultiResponse, len(ops))
	failure := OK
	undone := false
	for i := range ops {
		op := &ops[i]
		result := &results[i]
		switch got := d.stepHeader(false); {
		case got == opError:
			code := Code(d.int32())
			result.Error = code.Err()
			undone = true
			if failure == OK {
				failure = code
			}
		case op.Kind == Create && got == opCreate:
			result.String = d.createdPath(op)
		case op.Kind == Create && got == opCreate2: // This is how a container or a TTL node is answered.
			result.String = d.createdPath(op)
			d.stat()
		case op.Kind == Set && got == opSetData:
			result.Stat = d.stat()
		default:
			d.require(got == opcodes[op.Kind])
		}
	}
	d.stepHeader(true)
	d.require(undone == (failure != OK))
	return results, failure
}

func (d *decoder) reads(ops []Op) []Read {
	reads := make([]Read, len(ops))
	for i := range ops {
		read := &reads[i]
		got := d.stepHeader(false)
		d.require(got == opError || got == ops[i].opcode(true))
		switch got {
		case opGetData:
			read.Data = d.bytes()
			read.Stat = d.stat()
		case opGetChildren:
			read.Children = d.children()
		default:
			read.Err = Code(d.int32()).Err()
			d.require(read.Err != nil)
		}
	}
	d.stepHeader(true)
	return reads
}

// An Event reports that a watch fired.
type Event struct {
	Type zk.EventType
	Path string
}

// ParseEvent reads the body of a frame with EventXid. It reports false for an event that is not about a node.
func ParseEvent(body []byte) (Event, bool, error) {
	d := decoder{rest: body}
	kind := zk.EventType(d.int32())
	d.int32() // The state of the session, which is always "connected".
	event := Event{Type: kind, Path: d.string()}
	aboutNode := zk.EventNodeCreated <= kind && kind <= zk.EventNodeChildrenChanged
	d.require(!aboutNode || strings.HasPrefix(event.Path, "/"))
	return event, aboutNode, d.err()
}
