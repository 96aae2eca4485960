package proto

import (
	"encoding/binary"
	"errors"

	"github.com/go-zookeeper/zk"
)

// Jute is ZooKeeper's serialization. Numbers are big-endian. A string, a buffer or a list is its
// length in four bytes and then its content, and a length of -1 stands for null.

// LengthSize is the size of the length before a frame, a string or a list.
const LengthSize = 4

// ErrMalformed is for a frame that does not parse, or that does not answer its request.
var ErrMalformed = errors.New("malformed reply; is this a ZooKeeper client port, and does it expect TLS?")

// An encoder appends fields to a frame. With measure set it only adds up their sizes, so that
// the layout of each record is written down once.
type encoder struct {
	frame   []byte
	measure bool
	size    int
}

func (e *encoder) int32(n int32) {
	e.size += 4
	if !e.measure {
		e.frame = binary.BigEndian.AppendUint32(e.frame, uint32(n))
	}
}

func (e *encoder) int64(n int64) {
	e.int32(int32(n >> 32))
	e.int32(int32(n))
}

func (e *encoder) bool(b bool) {
	e.size++
	switch {
	case e.measure:
	case b:
		e.frame = append(e.frame, 1)
	default:
		e.frame = append(e.frame, 0)
	}
}

func (e *encoder) string(s string) { appendField(e, s) }

// bytes never writes null, on which Java's readers crash.
func (e *encoder) bytes(b []byte) { appendField(e, b) }

func appendField[T string | []byte](e *encoder, field T) {
	e.int32(int32(len(field)))
	e.size += len(field)
	if !e.measure {
		e.frame = append(e.frame, field...)
	}
}

func (e *encoder) acl(acl []zk.ACL) {
	e.int32(int32(len(acl)))
	for _, entry := range acl {
		e.int32(entry.Perms)
		e.string(entry.Scheme)
		e.string(entry.ID)
	}
}

// beginFrame returns an encoder that appends a frame to b. endFrame fills in its length.
func beginFrame(b []byte) encoder { return encoder{frame: append(b, 0, 0, 0, 0)} }

func (e *encoder) endFrame() []byte {
	binary.BigEndian.PutUint32(e.frame[len(e.frame)-e.size-LengthSize:], uint32(e.size))
	return e.frame
}

// FrameLength reads the length at the start of a frame.
func FrameLength(b []byte) int { return int(int32(binary.BigEndian.Uint32(b))) }

// A decoder reads fields from a frame. After the first that is malformed it yields zero values.
// What it returns never shares memory with the frame.
type decoder struct {
	rest      []byte
	malformed bool
}

func (d *decoder) err() error {
	if d.malformed {
		return ErrMalformed
	}
	return nil
}

// require marks the frame as malformed unless ok.
func (d *decoder) require(ok bool) {
	if !ok {
		d.malformed = true
		d.rest = nil
	}
}

// take returns the next n bytes of the frame itself, or nil.
func (d *decoder) take(n int) []byte {
	d.require(0 <= n && n <= len(d.rest))
	if d.malformed {
		return nil
	}
	taken := d.rest[:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) int32() int32 {
	if b := d.take(4); b != nil {
		return int32(binary.BigEndian.Uint32(b))
	}
	return 0
}

func (d *decoder) int64() int64 {
	if b := d.take(8); b != nil {
		return int64(binary.BigEndian.Uint64(b))
	}
	return 0
}

func (d *decoder) bool() bool {
	b := d.take(1)
	return b != nil && b[0] != 0
}

func (d *decoder) string() string { return string(d.field()) }

// bytes returns nil only for null.
func (d *decoder) bytes() []byte {
	field := d.field()
	if field == nil {
		return nil
	}
	return append([]byte{}, field...)
}

func (d *decoder) field() []byte {
	n := d.int32()
	if n == -1 {
		return nil
	}
	return d.take(int(n))
}

// count reads the length of a list whose items take at least itemSize bytes each.
func (d *decoder) count(itemSize int) int {
	n := int(d.int32())
	d.require(0 <= n && n <= len(d.rest)/itemSize)
	if d.malformed {
		return 0
	}
	return n
}

func (d *decoder) strings() []string {
	all := make([]string, d.count(LengthSize))
	for i := range all {
		all[i] = d.string()
	}
	return all
}

func (d *decoder) acl() []zk.ACL {
	acl := make([]zk.ACL, d.count(4+2*LengthSize))
	for i := range acl {
		acl[i] = zk.ACL{Perms: d.int32(), Scheme: d.string(), ID: d.string()}
	}
	return acl
}

func (d *decoder) stat() *zk.Stat {
	return &zk.Stat{
		Czxid: d.int64(), Mzxid: d.int64(), Ctime: d.int64(), Mtime: d.int64(),
		Version: d.int32(), Cversion: d.int32(), Aversion: d.int32(),
		EphemeralOwner: d.int64(), DataLength: d.int32(), NumChildren: d.int32(), Pzxid: d.int64(),
	}
}
