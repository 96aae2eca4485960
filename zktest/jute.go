package zktest

import "encoding/binary"

// An encoder builds a record in Jute, ZooKeeper's serialization format.
type encoder []byte

func (e encoder) int32(v int32) encoder { return binary.BigEndian.AppendUint32(e, uint32(v)) }
func (e encoder) int64(v int64) encoder { return binary.BigEndian.AppendUint64(e, uint64(v)) }

// string appends a string or a buffer. A frame, too, is a buffer.
func (e encoder) string(v string) encoder { return append(e.int32(int32(len(v))), v...) }

// A decoder reads a Jute record. Past its end, it yields zero values.
type decoder []byte

func (d *decoder) take(n int) []byte {
	if n > len(*d) {
		*d = nil
		return nil
	}
	taken := (*d)[:n]
	*d = (*d)[n:]
	return taken
}

func (d *decoder) bool() bool {
	b := d.take(1)
	return b != nil && b[0] != 0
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

// buffer reads a buffer or a string. A negative length stands for null.
func (d *decoder) buffer() []byte { return d.take(max(int(d.int32()), 0)) }
