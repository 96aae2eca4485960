package zktest

import (
	"bufio"
	"bytes"
	"testing"
	"testing/iotest"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func multiHeader(e encoder, op Op, done byte) encoder {
	return append(e.int32(int32(op)), done).int32(-1)
}

// multi is a transaction that creates path with data, and then checks the root.
func multi(path, data string) encoder {
	e := encoder{}.int32(7).int32(int32(OpMulti))
	e = multiHeader(e, OpCreateTTL, 0).string(path).string(data).int32(1).int32(31).string("world").string("anyone").int32(5).int64(1000)
	e = multiHeader(e, OpCheck, 0).string("/").int32(-1)
	return multiHeader(e, -1, 1)
}

// Whatever passes a relay, it is passed on unchanged and crashes nothing.
func FuzzFramesPassUnchanged(f *testing.F) {
	event := encoder{}.int32(-1).int64(-1).int32(0).int32(int32(zk.EventNodeDeleted)).int32(3).string("/gone")
	hugeACL := encoder{}.int32(1).int32(int32(OpCreate)).string("/a").int32(-1).int32(1<<31 - 1)
	for _, body := range []encoder{multi("/a", "data"), event, hugeACL, nil} {
		frame := encoder{}.string(string(body))
		f.Add([]byte(frame))
		f.Add([]byte(frame[:len(frame)-1]))
		f.Add(append(bytes.Repeat(frame, 2), "ruok"...))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		frames := frameReader{r: bufio.NewReader(iotest.OneByteReader(bytes.NewReader(stream)))}
		var passed []byte
		for {
			piece, body, err := frames.next()
			if body != nil {
				require.Equal(t, piece, []byte(encoder{}.string(string(body))))
				assert.Contains(t, string(body), parseRequest(body).Path)
				reply, _ := parseReply(body)
				assert.Contains(t, string(body), reply.Path)
			}
			if passed = append(passed, piece...); err != nil {
				break
			}
		}
		require.Equal(t, string(stream), string(passed))
	})
}

func FuzzDataIsNeverTakenForOperations(f *testing.F) {
	f.Add("a", "")
	f.Add("é", string(multi("/inner", "")))
	f.Fuzz(func(t *testing.T, name, data string) {
		want := Request{Op: OpMulti, Path: "/" + name, Write: true, Ops: []Op{OpCreateTTL, OpCheck}, Xid: 7}
		require.Equal(t, want, parseRequest(decoder(multi("/"+name, data))))
	})
}
