package line

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	ours     = "_c_01234567-89ab-8def-8123-456789abcdef-"
	curators = "_c_01234567-89ab-4def-8123-456789abcdef-"
	hex      = "0123456789abcdef0123456789abcdef"
)

// These names are a stored format: every later release must read them the same way.
var names = map[string]contender{
	ours + "lock-0000000042":           {kind: Mutex, number: 42, id: ours},
	ours + "latch-0000000042":          {kind: Latch, number: 42, id: ours},
	ours + "__WRIT__0000000042":        {kind: Writer, number: 42, id: ours},
	ours + "__READ__0000000042":        {kind: Reader, number: 42, id: ours},
	ours + "__lock__0000000042":        {kind: KazooLock, number: 42, id: ours},
	ours + "max16-lease-0000000042":    {kind: Permit, number: 42, id: ours, limit: 16},
	ours + "lease-0000000042":          {kind: Permit, number: 42, id: ours},
	ours + "lock--2147483640":          {kind: Mutex, number: -2147483640, id: ours},
	curators + "lock-2147483647":       {kind: Mutex, number: 2147483647},
	curators + "max1-lease-0000000042": {kind: Permit, number: 42},
	"_c_" + hex + "-lock-0000000042":   {kind: GoLock, number: 42},
	hex + "__lock__0000000042":         {kind: KazooLock, number: 42},
	hex + "__rlock__-2147483648":       {kind: KazooReader, number: -2147483648},
	"x-72057594037927936-0000000042":   {kind: Unknown, number: 42},
	"block-0000000042":                 {kind: Unknown, number: 42},
}

func TestNames(t *testing.T) {
	for name, want := range names {
		got, ok := parseName(name)
		want.name, want.permits = name, 1
		assert.True(t, ok, name)
		assert.Equal(t, want, got)
	}
	for _, name := range []string{"", "_c_", "notes", "lock-42", ours + "lock-", "order-9999999999"} {
		_, ok := parseName(name)
		assert.False(t, ok, name)
	}
}

func FuzzParseName(f *testing.F) {
	for name := range names {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		c, ok := parseName(name)
		if !ok {
			return
		}
		require.Equal(t, fmt.Sprintf("%010d", max(c.number, -c.number)), name[len(name)-digits:])
		require.GreaterOrEqual(t, c.limit, 0)
		require.Equal(t, c.id, name[:len(c.id)])
		require.NotEmpty(t, c.kind.String())
	})
}
