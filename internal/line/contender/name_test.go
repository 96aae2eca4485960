package contender

import (
	"fmt"
	"math/rand/v2"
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
var names = map[string]Contender{
	ours + "lock-0000000042":           {Kind: Mutex, Number: 42, ID: ours},
	ours + "latch-0000000042":          {Kind: Latch, Number: 42, ID: ours},
	ours + "__WRIT__0000000042":        {Kind: Writer, Number: 42, ID: ours},
	ours + "__READ__0000000042":        {Kind: Reader, Number: 42, ID: ours},
	ours + "__lock__0000000042":        {Kind: KazooLock, Number: 42, ID: ours},
	ours + "max16-lease-0000000042":    {Kind: Permit, Number: 42, ID: ours, Limit: 16},
	ours + "lease-0000000042":          {Kind: Permit, Number: 42, ID: ours},
	ours + "lock--2147483640":          {Kind: Mutex, Number: -2147483640, ID: ours},
	curators + "lock-2147483647":       {Kind: Mutex, Number: 2147483647},
	curators + "max1-lease-0000000042": {Kind: Permit, Number: 42},
	"_c_" + hex + "-lock-0000000042":   {Kind: GoLock, Number: 42},
	hex + "__lock__0000000042":         {Kind: KazooLock, Number: 42},
	hex + "__rlock__-2147483648":       {Kind: KazooReader, Number: -2147483648},
	"x-72057594037927936-0000000042":   {Kind: Unknown, Number: 42},
	"block-0000000042":                 {Kind: Unknown, Number: 42},
}

func TestNames(t *testing.T) {
	for name, want := range names {
		got, ok := Parse(name)
		want.Name, want.Permits = name, 1
		assert.True(t, ok, name)
		assert.Equal(t, want, got)
	}
	for _, name := range []string{"", "_c_", "notes", "lock-42", ours + "lock-", "order-9999999999"} {
		_, ok := Parse(name)
		assert.False(t, ok, name)
	}
}

func FuzzParse(f *testing.F) {
	for name := range names {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		c, ok := Parse(name)
		if !ok {
			return
		}
		require.Equal(t, fmt.Sprintf("%010d", max(c.Number, -c.Number)), name[len(name)-digits:])
		require.GreaterOrEqual(t, c.Limit, 0)
		require.Equal(t, c.ID, name[:len(c.ID)])
		require.NotEmpty(t, c.Kind.String())
	})
}

func TestNewNodesAreNamedInTheStoredFormat(t *testing.T) {
	assert.Equal(t, ours+"lock-", Stem(ours, Mutex, 0))
	assert.Equal(t, ours+"max16-lease-", Stem(ours, Permit, 16))
	assert.Equal(t, ours+"down-__READ__0000000042", Downgraded(ours+"__WRIT__0000000042"))
	assert.Equal(t, ours+"__rlock__0000000043", Downgraded(ours+"__lock__0000000043"))
}

func TestANodeNamedByHandDoesNotSplitAnAcquisition(t *testing.T) {
	line := List([]string{ours + "max4-lease-0000000007", "backup-0000000007", ours + "max4-lease-0000000008"})
	require.Len(t, line, 2)
	assert.Equal(t, 2, line[0].Permits)
}

func TestALongLineIsPutInOrderWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for length := range 200 {
		var names []string
		for _, number := range random.Perm(length) {
			names = append(names, fmt.Sprintf("%slock-%010d", curators, number))
		}
		line := List(names)
		require.Len(t, line, length)
		for number, c := range line {
			require.Equal(t, fmt.Sprintf("%slock-%010d", curators, number), c.Name)
		}
	}
}
