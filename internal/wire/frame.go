package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-zookeeper/zk"
)

// A frame is a four-byte length and then that many bytes. A request begins with an
// xid and an opcode, a reply with an xid, a zxid and an error code.
const (
	lengthSize  = 4
	requestSize = 8
	replySize   = 16

	passwordSize = 16

	// maxReply is far above any real reply, and bounds what garbage can make us allocate.
	maxReply = 256 << 20
	// maxGreeting bounds the replies read before a session is in use.
	maxGreeting = 64 << 10

	opGet        = 4
	opSync       = 9
	opAuth       = 100
	opSASL       = 102
	opEphemerals = 103
	opClose      = -11

	xidEvent = -1
	xidPing  = -2
	xidAuth  = -4
	// These mark requests of our own. The library's xids are never negative.
	xidClose   = -100
	xidPrelude = -101
	xidSync    = -102
	xidRecount = -103
)

// rootPath is the body of a request that takes only a path, for the whole tree.
var rootPath = appendBytes(nil, []byte("/"))

var errMalformed = errors.New("malformed reply; is this a ZooKeeper client port, and does it expect TLS?")

func int32At(b []byte, at int) int32 { return int32(binary.BigEndian.Uint32(b[at:])) }
func int64At(b []byte, at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }

func appendInt32(b []byte, n int32) []byte { return binary.BigEndian.AppendUint32(b, uint32(n)) }

func appendBytes(b, field []byte) []byte {
	return append(binary.BigEndian.AppendUint32(b, uint32(len(field))), field...)
}

func requestFrame(xid, opcode int32, body []byte) []byte {
	return appendBytes(nil, append(appendInt32(appendInt32(nil, xid), opcode), body...))
}

// readFrame returns the body of the next frame, whose length must be within bounds.
func readFrame(r io.Reader, least, most int) ([]byte, error) {
	var length [lengthSize]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return nil, err
	}
	n := int(int32At(length[:], 0))
	if n < least || n > most {
		return nil, errMalformed
	}
	body := make([]byte, n)
	_, err := io.ReadFull(r, body)
	return body, err
}

// parseBytes reads a field that appendBytes wrote, or a null one.
func parseBytes(b []byte) ([]byte, error) {
	if len(b) < lengthSize || int(int32At(b, 0)) > len(b)-lengthSize {
		return nil, errMalformed
	}
	return b[lengthSize:][:max(int32At(b, 0), 0)], nil
}

// parseStrings reads a list of fields that appendBytes wrote, behind their number.
func parseStrings(b []byte) (all []string, err error) {
	if len(b) < lengthSize {
		return nil, errMalformed
	}
	n := int32At(b, 0)
	b = b[lengthSize:]
	for range n {
		field, err := parseBytes(b)
		if err != nil {
			return nil, err
		}
		all = append(all, string(field))
		b = b[lengthSize+len(field):]
	}
	return all, nil
}

type header struct {
	xid  int32
	zxid int64
	code int32
}

// parseHeader reads a reply's first replySize bytes.
func parseHeader(b []byte) header { return header{int32At(b, 0), int64At(b, 4), int32At(b, 12)} }

// askedSession returns the id of the session that a handshake's frame resumes, or 0.
func askedSession(handshake []byte) int64 {
	const before = lengthSize + 16 // version, last zxid seen, timeout
	return int64At(handshake, before)
}

// A greeting is the server's reply to a handshake. An id of 0 means "expired".
type greeting struct {
	id      int64
	timeout time.Duration
}

func parseGreeting(b []byte) (greeting, error) {
	const fixed = 20 // version, timeout, session id, length of the password
	if len(b) < fixed || int32At(b, 16) < 0 || int(int32At(b, 16)) > len(b)-fixed {
		return greeting{}, errMalformed
	}
	g := greeting{int64At(b, 8), time.Duration(int32At(b, 4)) * time.Millisecond}
	if g.id != 0 && g.timeout <= 0 {
		return greeting{}, errMalformed
	}
	return g, nil
}

// parseEvent reads what follows the header of a watch event.
func parseEvent(b []byte) (Event, error) {
	const fixed = 12 // type, state, length of the path
	if len(b) < fixed || int(int32At(b, 8)) != len(b)-fixed {
		return Event{}, fmt.Errorf("watch event: %w", errMalformed)
	}
	return Event{zk.EventType(int32At(b, 0)), string(b[fixed:])}, nil
}
