package zkfake_test

import (
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/zktest"
	"github.com/docent-go/docent/zktest/internal/jute"
	"github.com/docent-go/docent/zktest/zkfake"
)

func TestTheLongestFrameIsTakenAndALongerOneIsNot(t *testing.T) {
	const maxBuffer = 1<<20 - 1
	e := zkfake.Start(t)
	c := openRaw(t, e.Dial, e.Addr())
	frame := createFrame("/a")
	c.send(append(frame, make([]byte, maxBuffer-len(frame))...))
	assert.NotNil(t, c.receive())
	c.send(append(frame, make([]byte, maxBuffer+1-len(frame))...))
	assert.Nil(t, c.receive())
}

func TestFramesMayBeWrittenInPieces(t *testing.T) {
	e := zkfake.Start(t)
	c := dialRaw(t, e.Dial, e.Addr())
	for piece := range slices.Chunk(jute.Encoder{}.Buffer(handshake(session{})).Buffer(createFrame("/a")), 3) {
		_, err := c.Write(piece)
		require.NoError(t, err)
	}
	assert.NotNil(t, c.receive())
	reply, _ := new(describer).frame(zktest.OpCreate, c.receive())
	assert.Contains(t, reply, "ok /a")

	require.NoError(t, c.Close())
	_, err := c.Read(make([]byte, 1))
	assert.ErrorIs(t, err, net.ErrClosed)
	_, err = c.Write([]byte{0})
	assert.ErrorIs(t, err, net.ErrClosed)
}

// Whatever one client sends, as a handshake or after one, the servers go on serving others.
func FuzzNoFrameHarmsTheServers(f *testing.F) {
	g := &generator{Rand: rand.New(rand.NewPCG(0, 0)), outside: []string{"", "/", "/zookeeper"}}
	for range 30 {
		_, first := g.request()
		_, second := g.request()
		f.Add(first, second)
	}
	f.Add([]byte(handshake(session{})), []byte(header(zktest.OpSetWatches).Int64(0).Int32(1<<31-1)))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		synctest.Test(t, func(t *testing.T) {
			e := zkfake.Start(t, zkfake.WithServers(3))
			addr := e.Members()[0].Addr()
			for _, c := range []*rawConn{dialRaw(t, e.Dial, addr), openRaw(t, e.Dial, addr)} {
				_, err := c.Write(jute.Encoder{}.Buffer(first).Buffer(second).Buffer(first))
				require.NoError(t, err)
			}
			time.Sleep(10 * time.Millisecond)

			c := openRaw(t, e.Dial, addr)
			c.send(endMulti(header(zktest.OpMulti)))
			reply, _ := new(describer).frame(zktest.OpMulti, c.receive())
			assert.Contains(t, reply, "multi: ok")
		})
	})
}

func createFrame(path string) []byte {
	return header(zktest.OpCreate).Text(path).Buffer(nil).ACL(openACL).Int32(zk.FlagPersistent)
}
