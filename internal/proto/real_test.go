package proto_test

import (
	"crypto/rand"
	"net"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/testkit"
)

// A peer talks to a real server with nothing but the codec, one request at a time.
type peer struct {
	t        *testing.T
	conn     net.Conn
	greeting proto.Greeting
	xid      int32
	zxid     int64 // of the last reply
	events   []proto.Event
}

func dialPeer(t *testing.T, addr string, h proto.Handshake) *peer {
	p := &peer{t: t, conn: testkit.Must(net.Dial("tcp", addr))(t)}
	t.Cleanup(func() { _ = p.conn.Close() })
	require.NoError(t, p.conn.SetDeadline(time.Now().Add(time.Minute)))
	testkit.Must(p.conn.Write(h.Append(nil)))(t)
	p.greeting = testkit.Must(proto.ParseGreeting(p.nextFrame()))(t)
	return p
}

// newPeer returns a peer with a new session on the shared server, and an empty directory.
func newPeer(t *testing.T) (p *peer, dir string) {
	p = dialPeer(t, testkit.Server(t).Addr(), proto.Handshake{Timeout: 30 * time.Second})
	return p, p.must(creation(testkit.Path(), zk.FlagPersistent)).Path
}

func (p *peer) nextFrame() []byte { return testkit.Must(readFrame(p.conn))(p.t) }

func (p *peer) nextXid(kind proto.Kind) int32 {
	switch kind {
	case proto.Ping:
		return proto.PingXid
	case proto.Auth:
		return proto.AuthXid
	default:
		p.xid++
		return p.xid
	}
}

// ask returns the outcome of a request, and keeps the events that come before it.
func (p *peer) ask(r proto.Request) (proto.Result, proto.Code) {
	p.t.Helper()
	xid := p.nextXid(r.Kind)
	request := r.Append(nil, xid)
	require.Len(p.t, request, proto.LengthSize+r.Size())
	testkit.Must(p.conn.Write(request))(p.t)

	frame := p.nextFrame()
	for proto.ParseHeader(frame).Xid == proto.EventXid {
		event, aboutNode, err := proto.ParseEvent(frame[proto.HeaderSize:])
		require.NoError(p.t, err)
		require.True(p.t, aboutNode)
		p.events = append(p.events, event)
		frame = p.nextFrame()
	}
	header := proto.ParseHeader(frame)
	require.Equal(p.t, xid, header.Xid)
	p.zxid = header.Zxid
	var result proto.Result
	if header.Code != proto.OK {
		return result, header.Code
	}
	code, err := r.Decode(frame[proto.HeaderSize:], &result)
	require.NoError(p.t, err)
	return result, code
}

// must returns the result of an operation that has to succeed, with its steps if it is a batch.
func (p *peer) must(op proto.Op, steps ...proto.Op) proto.Result {
	p.t.Helper()
	result, code := p.ask(proto.Request{Op: op, Ops: steps})
	require.NoError(p.t, code.Err())
	return result
}

func (p *peer) code(op proto.Op) proto.Code {
	_, code := p.ask(single(op))
	return code
}

func (p *peer) watch(kind proto.Kind, path string) {
	_, code := p.ask(proto.Request{Op: on(kind, path), Watch: true})
	require.NoError(p.t, code.Err())
}

func (p *peer) awaitGone(path string) {
	testkit.Until(p.t, path+" is gone", func() bool { return p.code(on(proto.Exists, path)) == proto.NoNode })
}

func on(kind proto.Kind, path string) proto.Op {
	return proto.Op{Kind: kind, Path: path, Version: proto.AnyVersion}
}

func creation(path string, flags int32) proto.Op {
	return proto.Op{Kind: proto.Create, Path: path, Data: []byte("data"), ACL: openACL, Flags: flags, TTL: time.Millisecond}
}

func TestAServerReadsAndWritesNodes(t *testing.T) {
	p, dir := newPeer(t)
	path := dir + "/données"
	assert.Equal(t, path, p.must(creation(path, zk.FlagEphemeral)).Path)
	created := p.zxid
	written := p.must(proto.Op{Kind: proto.Set, Path: path, Data: []byte("other")}).Stat
	assert.WithinDuration(t, time.Now(), time.UnixMilli(written.Ctime), time.Minute)
	assert.Equal(t, &zk.Stat{
		Czxid: created, Mzxid: p.zxid, Pzxid: created, Ctime: written.Ctime, Mtime: written.Mtime,
		Version: 1, EphemeralOwner: p.greeting.Session, DataLength: 5,
	}, written)

	p.must(on(proto.Sync, path))
	assert.Equal(t, proto.Result{Data: []byte("other"), Stat: written}, p.must(on(proto.Get, path)))
	assert.Equal(t, proto.Result{Stat: written}, p.must(on(proto.Exists, path)))
	listing := p.must(on(proto.Children, dir))
	assert.Equal(t, []string{"données"}, listing.Children)
	assert.EqualValues(t, 1, listing.Stat.NumChildren)

	assert.Equal(t, proto.NodeExists, p.code(creation(path, zk.FlagPersistent)))
	assert.Equal(t, proto.NoChildrenForEphemerals, p.code(creation(path+"/child", zk.FlagPersistent)))
	assert.Equal(t, proto.NotEmpty, p.code(on(proto.Delete, dir)))
	assert.Equal(t, proto.BadVersion, p.code(proto.Op{Kind: proto.Delete, Path: path}))
	p.must(proto.Op{Kind: proto.Delete, Path: path, Version: 1})
	assert.Equal(t, proto.NoNode, p.code(on(proto.Get, path)))
}

func TestAServerMakesEveryKindOfNodeAloneAndInAMulti(t *testing.T) {
	for name, create := range map[string]func(*peer, proto.Op) string{
		"alone": func(p *peer, op proto.Op) string { return p.must(op).Path },
		"in a Multi": func(p *peer, op proto.Op) string {
			// A step behind the create shows that all of its result was read.
			return p.must(proto.Op{Kind: proto.Multi}, op, on(proto.Check, "/")).Results[0].String
		},
	} {
		t.Run(name, func(t *testing.T) {
			p, dir := newPeer(t)
			assert.Equal(t, dir+"/0000000000", create(p, creation(dir+"/", zk.FlagSequence)))
			assert.Equal(t, dir+"/e0000000001", create(p, creation(dir+"/e", zk.FlagEphemeralSequential)))
			assert.Equal(t, dir+"/t0000000002", create(p, creation(dir+"/t", zk.FlagPersistentSequentialWithTTL)))
			assert.Equal(t, dir+"/t", create(p, creation(dir+"/t", zk.FlagTTL)))
			lasting := creation(dir+"/hour", zk.FlagTTL)
			lasting.TTL = time.Hour
			create(p, lasting)
			assert.Equal(t, dir+"/box", create(p, creation(dir+"/box", zk.FlagContainer)))
			p.must(on(proto.Delete, create(p, creation(dir+"/box/child", zk.FlagPersistent))))

			p.awaitGone(dir + "/box")
			p.awaitGone(dir + "/t")
			p.awaitGone(dir + "/t0000000002")
			assert.ElementsMatch(t, []string{"0000000000", "e0000000001", "hour"}, p.must(on(proto.Children, dir)).Children)
		})
	}
}

func TestAServerAppliesAMultiWholeOrNamesItsFailingStep(t *testing.T) {
	p, dir := newPeer(t)
	box := creation(dir+"/box", zk.FlagContainer)
	failed, code := p.ask(batch(proto.Multi, box, proto.Op{Kind: proto.Check, Path: dir, Version: 7}, on(proto.Set, dir)))
	assert.Equal(t, proto.BadVersion, code)
	assert.Equal(t, []zk.MultiResponse{{}, {Error: zk.ErrBadVersion}, {Error: proto.Skipped.Err()}}, failed.Results)

	applied := p.must(proto.Op{Kind: proto.Multi}, box, on(proto.Check, dir), on(proto.Delete, box.Path), on(proto.Set, dir))
	stat := p.must(on(proto.Exists, dir)).Stat
	assert.Equal(t, []zk.MultiResponse{{String: box.Path}, {}, {}, {Stat: stat}}, applied.Results)
	assert.Empty(t, p.must(proto.Op{Kind: proto.Multi}).Results)
}

func TestAServerCannotReadAnUnknownStep(t *testing.T) {
	p, dir := newPeer(t)
	// This is also how ZooKeeper 3.4 answers the create of a container in a Multi.
	_, code := p.ask(batch(proto.Multi, on(proto.Sync, dir)))
	assert.Equal(t, proto.MarshallingError, code)
	assert.ErrorContains(t, code.Err(), "too old")
}

func TestEachStepOfAMultiReadFailsByItself(t *testing.T) {
	p, dir := newPeer(t)
	private := creation(dir+"/private", zk.FlagPersistent)
	private.ACL = zk.DigestACL(zk.PermAll, "user", rand.Text())
	p.must(private)
	result := p.must(proto.Op{Kind: proto.MultiRead},
		on(proto.Get, dir+"/missing"), on(proto.Get, dir), on(proto.Children, private.Path),
		on(proto.Children, dir), on(proto.Get, private.Path), on(proto.Children, dir+"/missing"))
	assert.Equal(t, []proto.Read{
		{Err: zk.ErrNoNode}, {Data: []byte("data"), Stat: p.must(on(proto.Exists, dir)).Stat}, {Err: zk.ErrNoAuth},
		{Children: []string{"private"}}, {Err: zk.ErrNoAuth}, {Err: zk.ErrNoNode},
	}, result.Reads)
	assert.Empty(t, p.must(proto.Op{Kind: proto.MultiRead}).Reads)
}

func TestACredentialOpensWhatAnACLHasClosed(t *testing.T) {
	p, dir := newPeer(t)
	password := rand.Text()
	acl := zk.DigestACL(zk.PermAll, "user", password)
	assert.Equal(t, proto.InvalidACL, p.code(proto.Op{Kind: proto.SetACL, Path: dir}))
	stat := p.must(proto.Op{Kind: proto.SetACL, Path: dir, ACL: acl}).Stat
	assert.EqualValues(t, 1, stat.Aversion)
	assert.Equal(t, proto.NoAuth, p.code(on(proto.Get, dir)))

	p.must(proto.Op{Kind: proto.Auth, Path: "digest", Data: []byte("user:" + password)})
	assert.Equal(t, proto.Result{ACL: acl, Stat: stat}, p.must(on(proto.GetACL, dir)))
	assert.Equal(t, proto.AuthFailed, p.code(proto.Op{Kind: proto.Auth, Path: "unknown"}))
}

func TestAServerAnswersASASLToken(t *testing.T) {
	server := testkit.SASLServer(t, map[string]string{"user": rand.Text()})
	p := dialPeer(t, server.Addr(), proto.Handshake{Timeout: 30 * time.Second})
	assert.Contains(t, string(p.must(proto.Op{Kind: proto.SASL}).Data), "nonce=")
	assert.Equal(t, proto.NeedsAuth, p.code(on(proto.Get, "/")))
}

func TestATreeWatchLastsAndReportsAllBelowIt(t *testing.T) {
	p, dir := newPeer(t)
	p.must(on(proto.WatchTree, dir))
	p.must(creation(dir+"/a", zk.FlagPersistent))
	p.must(creation(dir+"/a/b", zk.FlagPersistent))
	p.must(on(proto.Set, dir))
	p.must(on(proto.Delete, dir+"/a/b"))
	assert.Equal(t, []proto.Event{
		{Type: zk.EventNodeCreated, Path: dir + "/a"}, {Type: zk.EventNodeCreated, Path: dir + "/a/b"},
		{Type: zk.EventNodeDataChanged, Path: dir}, {Type: zk.EventNodeDeleted, Path: dir + "/a/b"},
	}, p.events)

	p.events = nil
	p.must(proto.Op{Kind: proto.RemoveWatches, Path: dir, Flags: proto.AllWatches})
	p.must(on(proto.Delete, dir+"/a"))
	assert.Empty(t, p.events)
}

func TestARemovalTakesOnlyItsKindOfWatch(t *testing.T) {
	for removed, left := range map[int32][]zk.EventType{
		proto.ChildWatches: {zk.EventNodeDataChanged},
		proto.DataWatches:  {zk.EventNodeChildrenChanged},
		proto.AllWatches:   nil,
	} {
		p, dir := newPeer(t)
		p.watch(proto.Get, dir)
		p.watch(proto.Exists, dir)
		p.watch(proto.Children, dir)
		removal := proto.Op{Kind: proto.RemoveWatches, Path: dir, Flags: removed}
		p.must(removal)
		assert.Equal(t, proto.NoWatcher, p.code(removal))

		p.must(on(proto.Set, dir))
		p.must(creation(dir+"/child", zk.FlagPersistent))
		var fired []zk.EventType
		for _, event := range p.events {
			fired = append(fired, event.Type)
		}
		assert.Equal(t, left, fired, "after removing %d", removed)
	}
}

func TestASessionListsItsEphemeralsIsResumedAndEnds(t *testing.T) {
	first, dir := newPeer(t)
	other, _ := newPeer(t)
	for _, name := range []string{"/a", "/ab", "/b"} {
		first.must(creation(dir+name, zk.FlagEphemeral))
	}
	other.must(creation(dir+"/another", zk.FlagEphemeral))
	assert.Equal(t, 30*time.Second, first.greeting.Timeout)

	resume := proto.Handshake{Seen: first.zxid, Timeout: time.Minute, Session: first.greeting.Session, Password: first.greeting.Password}
	p := dialPeer(t, testkit.Server(t).Addr(), resume)
	assert.Equal(t, resume.Session, p.greeting.Session)
	p.must(proto.Op{Kind: proto.Ping})
	assert.ElementsMatch(t, []string{dir + "/a", dir + "/ab"}, p.must(on(proto.Ephemerals, dir+"/a")).Children)
	assert.Len(t, p.must(on(proto.Ephemerals, "/")).Children, 3)

	p.must(proto.Op{Kind: proto.Close})
	assert.Equal(t, []string{"another"}, other.must(on(proto.Children, dir)).Children)
	assert.Zero(t, dialPeer(t, testkit.Server(t).Addr(), resume).greeting.Session)
}

func TestCleanPathAllowsTheCharactersThatAServerDoes(t *testing.T) {
	p, dir := newPeer(t)
	for _, r := range []rune{0, 1, 0x1f, 0x20, '.', 0x7e, 0x7f, 0x9f, 0xa0, 0xd7ff, 0xe000, 0xf8ff, 0xf900, 0xffef, 0xfff0, 0xffff, 0x1f600} {
		path := dir + "/a" + string(r)
		_, err := proto.CleanPath(path)
		assert.Equal(t, p.code(creation(path, zk.FlagPersistent)) == proto.OK, err == nil, "%U", r)
	}
}
