package session

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"slices"
	"sync"
)

// maxPlain bounds a compressed node's data, since a megabyte of gzip can unpack to a gigabyte.
const maxPlain = 64 << 20

var errPlainTooLarge = fmt.Errorf("%w: over %d MiB uncompressed", ErrTooLarge, maxPlain>>20)

// A compressor takes most of a megabyte, and a decompressor 40 kB.
var (
	compressors   = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
	decompressors = sync.Pool{New: func() any { return new(gzip.Reader) }}
)

// Compressed returns the same scope with data stored as gzip.
func (sc *Scope) Compressed() *Scope {
	view := *sc
	view.compressed = true
	return &view
}

// Encode returns a user's data as the scope stores it, in a slice of its own.
func (sc *Scope) Encode(data []byte) ([]byte, error) {
	if !sc.compressed {
		return slices.Clone(data), nil
	}
	if len(data) > maxPlain {
		return nil, errPlainTooLarge
	}
	var stored bytes.Buffer
	w, _ := compressors.Get().(*gzip.Writer)
	defer compressors.Put(w)
	w.Reset(&stored)
	_, _ = w.Write(data) // Close reports any error.
	err := w.Close()
	return stored.Bytes(), err
}

// Decode is the inverse of Encode. A node with no data, such as a parent, reads as empty.
func (sc *Scope) Decode(stored []byte) (data []byte, err error) {
	if !sc.compressed || len(stored) == 0 {
		return stored, nil
	}
	r, _ := decompressors.Get().(*gzip.Reader)
	defer decompressors.Put(r)
	if err = r.Reset(bytes.NewReader(stored)); err == nil {
		data, err = io.ReadAll(io.LimitReader(r, maxPlain+1))
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("the node's data is not gzip: %w", err)
	case len(data) > maxPlain:
		return nil, errPlainTooLarge
	}
	return data, nil
}
