package proto_test

import (
	"encoding/binary"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) {
	testkit.Main(m, zktest.WithReaperInterval(50*time.Millisecond), zktest.WithTTLNodes())
}

var openACL = zk.WorldACL(zk.PermAll)

func single(op proto.Op) proto.Request { return proto.Request{Op: op} }

func batch(kind proto.Kind, ops ...proto.Op) proto.Request {
	return proto.Request{Op: proto.Op{Kind: kind}, Ops: ops}
}

// readFrame returns the next frame, without its length.
func readFrame(r io.Reader) ([]byte, error) {
	length := make([]byte, proto.LengthSize)
	if _, err := io.ReadFull(r, length); err != nil {
		return nil, err
	}
	frame := make([]byte, proto.FrameLength(length))
	_, err := io.ReadFull(r, frame)
	return frame, err
}

// The rest of this file writes what a server sends. It shares no code with the codec.

// The opcodes that appear in the result of a batch.
const (
	stepError    = -1
	stepCreate   = 1
	stepDelete   = 2
	stepGet      = 4
	stepSet      = 5
	stepChildren = 8
	stepCheck    = 13
	stepCreate2  = 15
)

var (
	anyStat    = statRecord(zk.Stat{})
	endOfBatch = slices.Concat(ints(-1), []byte{1}, ints(-1))
)

func ints(numbers ...int32) []byte {
	b, _ := binary.Append(nil, binary.BigEndian, numbers)
	return b
}

func long(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

// sized puts the length before a string, a buffer or a frame.
func sized[T string | []byte](content T) []byte { return append(ints(int32(len(content))), content...) }

func nameList(names ...string) []byte {
	b := ints(int32(len(names)))
	for _, name := range names {
		b = append(b, sized(name)...)
	}
	return b
}

func aclList(acl []zk.ACL) []byte {
	b := ints(int32(len(acl)))
	for _, entry := range acl {
		b = slices.Concat(b, ints(entry.Perms), sized(entry.Scheme), sized(entry.ID))
	}
	return b
}

// statRecord relies on zk.Stat having its fields in the protocol's order.
func statRecord(stat zk.Stat) []byte {
	b, _ := binary.Append(nil, binary.BigEndian, stat)
	return b
}

func stepResult(opcode int32, fields ...[]byte) []byte {
	return slices.Concat(ints(opcode), []byte{0}, ints(0), slices.Concat(fields...))
}

func failedStep(code proto.Code) []byte { return stepResult(stepError, ints(int32(code))) }

func replyFrame(h proto.Header, body []byte) []byte {
	return sized(slices.Concat(ints(h.Xid), long(h.Zxid), ints(int32(h.Code)), body))
}

func greetingBody(g proto.Greeting) []byte {
	return slices.Concat(ints(0, int32(g.Timeout.Milliseconds())), long(g.Session), sized(g.Password))
}

func eventBody(kind zk.EventType, path string) []byte {
	const connected = 3
	return slices.Concat(ints(int32(kind), connected), sized(path))
}

func xidOf(request []byte) int32 { return int32(binary.BigEndian.Uint32(request)) }
