package queue

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func FuzzDecode(f *testing.F) {
	whole := fifo.encode([]byte("hi"), nil, []byte("there"))
	for n := range len(whole) + 1 {
		f.Add(whole[:n])
	}
	f.Add([]byte("\x00\x01\x00\x01\x01\xff\xff\xff\xff\x02"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if payloads, err := fifo.decode(data); err == nil {
			again := fifo.encode(payloads...)
			assert.Equal(t, data[:len(again)], again)
		}
	})
}

func FuzzNames(f *testing.F) {
	for _, rest := range []string{"", "|", "||", "|zz|1", "1", "-2147483648", "1000000050000000001"} {
		f.Add(rest)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		for k := range withID + 1 {
			e := k.entry(k.prefix() + rest)
			k.message(e, nil)
			assert.Len(t, k.items([]string{k.requeueStem(e)}), 1)
		}
	})
}

func TestStrikeKeepsTheRestInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		x, want, struck := newIndex(fifo, "", ""), []entry{}, []string{"queue-absent"}
		for i := range random.IntN(12) {
			e := fifo.entry(fmt.Sprintf("queue-%010d", i))
			if x.entries = append(x.entries, e); random.IntN(2) == 0 {
				want = append(want, e)
			} else {
				struck = slices.Insert(struck, random.IntN(len(struck)), e.name)
			}
		}
		require.Equal(t, len(struck)-1, x.strike(struck...))
		require.Equal(t, want, append([]entry{}, x.entries...))
	}
}
