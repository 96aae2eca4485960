package proto_test

import (
	"bytes"
	"context"
	"math"
	"net"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/recipes/semaphore"
	"github.com/docent-go/docent/zktest"
)

// brokenPath is where a mockServer misbehaves.
const brokenPath = "/broken"

// A mockServer keeps a session alive and has no nodes. To each request that mentions brokenPath
// it sends what answer returns, and then nothing more on that connection.
type mockServer struct {
	answer  func(xid int32) []byte
	answers atomic.Int64
	mended  atomic.Bool // makes brokenPath like any other
	serving sync.WaitGroup
}

func (m *mockServer) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	m.serving.Go(func() { m.serve(server) })
	return client, nil
}

func (m *mockServer) serve(conn net.Conn) {
	defer conn.Close()
	if _, err := readFrame(conn); err != nil {
		return
	}
	_, _ = conn.Write(sized(greetingBody(proto.Greeting{Timeout: 4 * time.Second, Session: 1, Password: make([]byte, 16)})))
	silent := false
	for {
		frame, err := readFrame(conn)
		switch {
		case err != nil:
			return
		case silent:
		case !m.mended.Load() && bytes.Contains(frame, []byte(brokenPath)):
			silent = true
			m.answers.Add(1)
			_, _ = conn.Write(m.answer(xidOf(frame)))
		default:
			_, _ = conn.Write(soundAnswer(zktest.ParseRequest(frame)))
		}
	}
}

func soundAnswer(r zktest.Request) []byte {
	switch r.Op {
	case zktest.OpPing, zktest.OpSync, zktest.OpClose:
		return replyFrame(proto.Header{Xid: r.Xid, Zxid: 1}, nil)
	case zktest.OpMulti: // a renewal
		checks := bytes.Repeat(stepResult(stepCheck), len(r.Ops))
		return replyFrame(proto.Header{Xid: r.Xid, Zxid: 1}, slices.Concat(checks, endOfBatch))
	default:
		return replyFrame(proto.Header{Xid: r.Xid, Zxid: 1, Code: proto.NoNode}, nil)
	}
}

type clientCall func(context.Context, *framework.Client) error

func callGet(ctx context.Context, c *framework.Client) error {
	_, _, err := c.Get(ctx, brokenPath)
	return err
}

func callChildren(ctx context.Context, c *framework.Client) error {
	_, _, err := c.Children(ctx, brokenPath)
	return err
}

func callGetACL(ctx context.Context, c *framework.Client) error {
	_, _, err := c.GetACL(ctx, brokenPath)
	return err
}

func callCommit(ctx context.Context, c *framework.Client) error {
	_, err := c.Commit(ctx, framework.SetOp(brokenPath, nil), framework.SetOp(brokenPath, nil))
	return err
}

func callLock(ctx context.Context, c *framework.Client) error {
	_, err := mutex.New(c, brokenPath).Lock(ctx)
	return err
}

func callAcquire(ctx context.Context, c *framework.Client) error {
	_, err := semaphore.New(c, brokenPath, 4).Acquire(ctx, 2)
	return err
}

func TestAMalformedReplyFailsItsCallAndNothingElse(t *testing.T) {
	success := func(fields ...[]byte) func(int32) []byte {
		return func(xid int32) []byte { return replyFrame(proto.Header{Xid: xid, Zxid: 1}, slices.Concat(fields...)) }
	}
	always := func(sent []byte) func(int32) []byte { return func(int32) []byte { return sent } }
	for name, tc := range map[string]struct {
		call   clientCall
		answer func(xid int32) []byte
	}{
		"null listing":                {callChildren, success(ints(-1), anyStat)},
		"huge listing":                {callChildren, success(ints(1 << 24))},
		"null ACL":                    {callGetACL, success(ints(-1), anyStat)},
		"huge data":                   {callGet, success(ints(math.MaxInt32))},
		"transaction cut short":       {callCommit, success(ints(stepSet))},
		"transaction without results": {callCommit, success(endOfBatch)},
		"permits without results":     {callAcquire, success(endOfBatch)},
		"lock with an empty path":     {callLock, success(sized(""))},
		"event with an empty path":    {callLock, always(replyFrame(proto.Header{Xid: proto.EventXid}, eventBody(zk.EventNodeDeleted, "")))},
		"reply to another request":    {callGet, always(replyFrame(proto.Header{Xid: math.MaxInt32}, nil))},
		"frame without a header":      {callGet, always(sized("short"))},
		"frame of negative length":    {callGet, always(ints(-5))},
		"frame of 2 GB":               {callGet, always(ints(math.MaxInt32))},
		"frame of 200 MB that stops":  {callGet, always(slices.Concat(ints(200_000_000), make([]byte, 1000)))},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := &mockServer{answer: tc.answer}
				t.Cleanup(server.serving.Wait)
				c := testkit.Connect(t, "127.0.0.1:2181", framework.WithDialer(server.dial))
				ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
				defer cancel()

				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				err := tc.call(ctx, c)
				runtime.ReadMemStats(&after)
				assert.Error(t, err)
				answers := server.answers.Load()
				assert.Positive(t, answers)
				assert.Less(t, int64(after.TotalAlloc-before.TotalAlloc), answers*2<<20, "bytes allocated for %d answers", answers)

				server.mended.Store(true)
				_, _, err = c.Get(t.Context(), brokenPath)
				assert.ErrorIs(t, err, zk.ErrNoNode, "the client goes on")
			})
		})
	}
}
