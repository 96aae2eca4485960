// Package jute reads and writes records in Jute, ZooKeeper's serialization format.
package jute

import (
	"encoding/binary"

	"github.com/go-zookeeper/zk"
)

// null is the length of a buffer or a list that is absent.
const null = -1

// An Encoder builds a record. Each method appends one field.
type Encoder []byte

// Bool appends a boolean.
func (e Encoder) Bool(v bool) Encoder {
	if v {
		return append(e, 1)
	}
	return append(e, 0)
}

// Int32 appends an int.
func (e Encoder) Int32(v int32) Encoder { return binary.BigEndian.AppendUint32(e, uint32(v)) }

// Int64 appends a long.
func (e Encoder) Int64(v int64) Encoder { return binary.BigEndian.AppendUint64(e, uint64(v)) }

// Text appends a string.
func (e Encoder) Text(v string) Encoder { return append(e.Int32(int32(len(v))), v...) }

// Buffer appends a buffer, which is null if v is nil. A frame, too, is a buffer.
func (e Encoder) Buffer(v []byte) Encoder {
	if v == nil {
		return e.Int32(null)
	}
	return append(e.Int32(int32(len(v))), v...)
}

// Texts appends a list of strings.
func (e Encoder) Texts(list []string) Encoder {
	e = e.Int32(int32(len(list)))
	for _, v := range list {
		e = e.Text(v)
	}
	return e
}

// ACL appends a list of ACL entries.
func (e Encoder) ACL(acl []zk.ACL) Encoder {
	e = e.Int32(int32(len(acl)))
	for _, entry := range acl {
		e = e.Int32(entry.Perms).Text(entry.Scheme).Text(entry.ID)
	}
	return e
}

// A Decoder reads a record. Past its end, it yields zero values and has failed.
type Decoder []byte

// Failed reports whether a field was cut short or had an impossible length.
func (d *Decoder) Failed() bool { return *d == nil }

func (d *Decoder) take(n int) []byte {
	if n < 0 || n > len(*d) {
		*d = nil
		return nil
	}
	taken := (*d)[:n]
	*d = (*d)[n:]
	return taken
}

// Bool reads a boolean.
func (d *Decoder) Bool() bool {
	b := d.take(1)
	return b != nil && b[0] != 0
}

// Int32 reads an int.
func (d *Decoder) Int32() int32 {
	b := d.take(4)
	if b == nil {
		return 0
	}
	return int32(binary.BigEndian.Uint32(b))
}

// Int64 reads a long.
func (d *Decoder) Int64() int64 {
	b := d.take(8)
	if b == nil {
		return 0
	}
	return int64(binary.BigEndian.Uint64(b))
}

// Buffer reads a buffer without copying it. A null one is nil.
func (d *Decoder) Buffer() []byte {
	n := d.Int32()
	if n == null {
		return nil
	}
	return d.take(int(n))
}

// Text reads a string. A null one is empty.
func (d *Decoder) Text() string { return string(d.Buffer()) }

// Texts reads a list of strings.
func (d *Decoder) Texts() []string {
	var list []string
	for n := d.Int32(); n > 0 && !d.Failed(); n-- {
		list = append(list, d.Text())
	}
	return list
}

// ACL reads a list of ACL entries.
func (d *Decoder) ACL() []zk.ACL {
	var acl []zk.ACL
	for n := d.Int32(); n > 0 && !d.Failed(); n-- {
		acl = append(acl, zk.ACL{Perms: d.Int32(), Scheme: d.Text(), ID: d.Text()})
	}
	return acl
}
