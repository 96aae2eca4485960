package proto_test

import (
	"io"
	"log"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/testkit"
)

var libraryGreeting = proto.Greeting{Timeout: 30 * time.Second, Session: 0x0102030405060708, Password: []byte("0123456789abcdef")}

// A library is a go-zookeeper client whose server is played by the test. It needs a synctest
// bubble, where it pings only when the test waits for that.
type library struct {
	*zk.Conn
	t      *testing.T
	dialed chan net.Conn
	server net.Conn
}

func startLibrary(t *testing.T) *library {
	l := &library{t: t, dialed: make(chan net.Conn, 8)}
	dial := func(string, string, time.Duration) (net.Conn, error) {
		client, server := net.Pipe()
		l.dialed <- server
		return client, nil
	}
	conn, events, err := zk.Connect([]string{"127.0.0.1:2181"}, libraryGreeting.Timeout,
		zk.WithDialer(dial), zk.WithLogger(log.New(io.Discard, "", 0)))
	require.NoError(t, err)
	l.Conn = conn
	t.Cleanup(func() {
		conn.Close()
		for range events { // The channel closes when the client's goroutines have ended.
		}
	})
	l.accept(proto.Handshake{Timeout: libraryGreeting.Timeout})
	return l
}

// accept requires the next connection to begin with this handshake, and answers it.
func (l *library) accept(want proto.Handshake) {
	l.server = <-l.dialed
	got := testkit.Must(readFrame(l.server))(l.t)
	const readOnly = 0 // The library leaves out this last field.
	require.Equal(l.t, sized(append(got, readOnly)), want.Append(nil))
	l.send(sized(greetingBody(libraryGreeting)))
}

// expect requires the library's next frame to be the request's, and returns its xid.
func (l *library) expect(r proto.Request) int32 {
	frame := testkit.Must(readFrame(l.server))(l.t)
	xid := xidOf(frame)
	require.Equal(l.t, sized(frame), r.Append(nil, xid), "%+v", r)
	require.Equal(l.t, len(frame), r.Size(), "%+v", r)
	return xid
}

func (l *library) send(frame []byte) { testkit.Must(l.server.Write(frame))(l.t) }

// call makes the library's call for a request.
func (l *library) call(r proto.Request) (result proto.Result, err error) {
	switch {
	case r.Kind == proto.Get && r.Watch:
		result.Data, result.Stat, _, err = l.GetW(r.Path)
	case r.Kind == proto.Get:
		result.Data, result.Stat, err = l.Get(r.Path)
	case r.Kind == proto.Exists && r.Watch:
		_, result.Stat, _, err = l.ExistsW(r.Path)
	case r.Kind == proto.Exists:
		_, result.Stat, err = l.Exists(r.Path)
	case r.Kind == proto.Children && r.Watch:
		result.Children, result.Stat, _, err = l.ChildrenW(r.Path)
	case r.Kind == proto.Children:
		result.Children, result.Stat, err = l.Children(r.Path)
	case r.Kind == proto.GetACL:
		result.ACL, result.Stat, err = l.GetACL(r.Path)
	case r.Kind == proto.Sync:
		_, err = l.Sync(r.Path)
	case r.Kind == proto.Auth:
		err = l.AddAuth(r.Path, r.Data)
	case r.Kind == proto.Create && r.Flags == zk.FlagContainer:
		result.Path, err = l.CreateContainer(r.Path, r.Data, r.Flags, r.ACL)
	case r.Kind == proto.Create && r.Flags >= zk.FlagTTL:
		result.Path, err = l.CreateTTL(r.Path, r.Data, r.Flags, r.ACL, r.TTL)
	case r.Kind == proto.Create:
		result.Path, err = l.Create(r.Path, r.Data, r.Flags, r.ACL)
	case r.Kind == proto.Set:
		result.Stat, err = l.Set(r.Path, r.Data, r.Version)
	case r.Kind == proto.Delete:
		err = l.Delete(r.Path, r.Version)
	case r.Kind == proto.SetACL:
		result.Stat, err = l.SetACL(r.Path, r.ACL, r.Version)
	case r.Kind == proto.Multi:
		result.Results, err = l.Multi(librarySteps(r.Ops)...)
	}
	return result, err
}

func librarySteps(ops []proto.Op) []any {
	steps := make([]any, len(ops))
	for i, op := range ops {
		switch op.Kind {
		case proto.Create:
			steps[i] = &zk.CreateRequest{Path: op.Path, Data: op.Data, Acl: op.ACL, Flags: op.Flags}
		case proto.Set:
			steps[i] = &zk.SetDataRequest{Path: op.Path, Data: op.Data, Version: op.Version}
		case proto.Delete:
			steps[i] = &zk.DeleteRequest{Path: op.Path, Version: op.Version}
		default:
			steps[i] = &zk.CheckVersionRequest{Path: op.Path, Version: op.Version}
		}
	}
	return steps
}

// compare plays one exchange with the library, and requires the codec to write and read the same.
func (l *library) compare(e exchange) {
	var want proto.Result
	done := make(chan error, 1)
	go func() {
		var err error
		want, err = l.call(e.request)
		done <- err
	}()
	header := proto.Header{Xid: l.expect(e.request), Zxid: 1 << 40, Code: e.code}
	frame := replyFrame(header, e.body)
	l.send(frame)
	wantErr := <-done

	require.Equal(l.t, header, proto.ParseHeader(frame[proto.LengthSize:]))
	if e.code != proto.OK {
		require.ErrorIs(l.t, e.code.Err(), wantErr)
		return
	}
	var got proto.Result
	code, err := e.request.Decode(e.body, &got)
	require.NoError(l.t, err, "%+v", e)
	require.ErrorIs(l.t, code.Err(), wantErr)
	for i, step := range got.Results {
		if step.Error == proto.Skipped.Err() { //nolint:errorlint // It is that very error.
			require.EqualError(l.t, want.Results[i].Error, "unknown error: -2")
		} else {
			require.ErrorIs(l.t, step.Error, want.Results[i].Error)
		}
		want.Results[i].Error = step.Error // They match, but some have a better text here.
	}
	require.Equal(l.t, want, got, "%+v", e)
}

func TestRequestsAndRepliesAreCodedAsGoZookeeperDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLibrary(t)
		for _, kind := range libraryKinds {
			exchanges := someExchange(kind)
			for seed := range 200 {
				l.compare(exchanges.Example(seed))
			}
		}
	})
}

func TestASessionIsKeptAndEndedAsGoZookeeperDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLibrary(t)
		assert.EqualValues(t, proto.PingXid, l.expect(single(proto.Op{Kind: proto.Ping})))
		assert.Equal(t, libraryGreeting, testkit.Must(proto.ParseGreeting(greetingBody(libraryGreeting)))(t))
		assert.Equal(t, libraryGreeting.Session, l.SessionID())
		l.compare(exchange{request: single(proto.Op{Kind: proto.Delete, Path: "/a"})})

		require.NoError(t, l.server.Close())
		l.accept(proto.Handshake{
			Seen: 1 << 40, Timeout: libraryGreeting.Timeout, Session: libraryGreeting.Session, Password: libraryGreeting.Password,
		})
		go l.Close()
		l.send(replyFrame(proto.Header{Xid: l.expect(single(proto.Op{Kind: proto.Close}))}, nil))
	})
}

func TestNilDataIsWrittenAsEmpty(t *testing.T) {
	null := single(proto.Op{Kind: proto.Set, Path: "/a"})
	empty := single(proto.Op{Kind: proto.Set, Path: "/a", Data: []byte{}})
	assert.Equal(t, empty.Append(nil, 1), null.Append(nil, 1))
}

func TestAFrameIsAppendedBehindOthers(t *testing.T) {
	request := single(proto.Op{Kind: proto.Get, Path: "/a"})
	first := request.Append(nil, 1)
	second := request.Append(nil, 2)
	assert.Equal(t, string(first)+string(second), string(request.Append(first, 2)))
}
