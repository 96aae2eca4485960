package zktest

import (
	"bufio"
	"bytes"
	"testing"
	"testing/iotest"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/zktest/internal/jute"
)

func multiHeader(e jute.Encoder, op Op, done byte) jute.Encoder {
	return append(e.Int32(int32(op)), done).Int32(-1)
}

// multi is a transaction that creates path with data, and then checks the root.
func multi(path, data string) jute.Encoder {
	e := jute.Encoder{}.Int32(7).Int32(int32(OpMulti))
	e = multiHeader(e, OpCreateTTL, 0).Text(path).Text(data).Int32(1).Int32(31).Text("world").Text("anyone").Int32(5).Int64(1000)
	e = multiHeader(e, OpCheck, 0).Text("/").Int32(-1)
	return multiHeader(e, -1, 1)
}

// Whatever passes a relay, it is passed on unchanged and crashes nothing.
func FuzzFramesPassUnchanged(f *testing.F) {
	event := jute.Encoder{}.Int32(-1).Int64(-1).Int32(0).Int32(int32(zk.EventNodeDeleted)).Int32(3).Text("/gone")
	hugeACL := jute.Encoder{}.Int32(1).Int32(int32(OpCreate)).Text("/a").Int32(-1).Int32(1<<31 - 1)
	for _, body := range []jute.Encoder{multi("/a", "data"), event, hugeACL, nil} {
		frame := jute.Encoder{}.Text(string(body))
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
				require.Equal(t, piece, []byte(jute.Encoder{}.Text(string(body))))
				assert.Contains(t, string(body), ParseRequest(body).Path)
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
		require.Equal(t, want, ParseRequest(multi("/"+name, data)))
	})
}
