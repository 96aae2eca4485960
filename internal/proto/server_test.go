package proto_test

import (
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/proto"
)

// serverExchanges pairs each request that go-zookeeper can send with a result.
func serverExchanges() map[*proto.Request]proto.Result {
	acl := zk.WorldACL(zk.PermAll)
	data := []byte("data")
	stat := &zk.Stat{
		Czxid: 1 << 40, Mzxid: 2, Ctime: 3, Mtime: 4, Version: 5, Cversion: 6, Aversion: 7,
		EphemeralOwner: -8, DataLength: 9, NumChildren: 10, Pzxid: 11,
	}
	create := proto.Op{Kind: proto.Create, Path: "/a", Data: data, ACL: acl}
	container := proto.Op{Kind: proto.Create, Path: "/a", Data: data, ACL: acl, Flags: zk.FlagContainer}
	expiring := proto.Op{Kind: proto.Create, Path: "/a", Data: data, ACL: acl, Flags: zk.FlagTTL, TTL: time.Minute}
	set := proto.Op{Kind: proto.Set, Path: "/a", Data: data, Version: 3}
	remove := proto.Op{Kind: proto.Delete, Path: "/a", Version: 4}
	multi := proto.Op{Kind: proto.Multi}
	return map[*proto.Request]proto.Result{
		{Op: proto.Op{Kind: proto.Get, Path: "/a"}, Watch: true}:      {Data: data, Stat: stat},
		{Op: proto.Op{Kind: proto.Get, Path: "/null"}}:                {Stat: stat},
		{Op: proto.Op{Kind: proto.Exists, Path: "/a"}, Watch: true}:   {Stat: stat},
		{Op: proto.Op{Kind: proto.Children, Path: "/a"}, Watch: true}: {Children: []string{"b", "c"}, Stat: stat},
		{Op: proto.Op{Kind: proto.GetACL, Path: "/a"}}:                {ACL: acl, Stat: stat},
		{Op: proto.Op{Kind: proto.SetACL, Path: "/a", ACL: acl}}:      {Stat: stat},
		{Op: proto.Op{Kind: proto.Sync, Path: "/a"}}:                  {},
		{Op: proto.Op{Kind: proto.Auth, Path: "digest", Data: data}}:  {},

		{Op: create}:    {Path: "/a"},
		{Op: container}: {Path: "/a"},
		{Op: expiring}:  {Path: "/a"},
		{Op: set}:       {Stat: stat},
		{Op: remove}:    {},

		{Op: multi, Ops: []proto.Op{create, set, remove}}: {Results: []zk.MultiResponse{{String: "/a"}, {Stat: stat}, {}}},
		{Op: multi, Ops: []proto.Op{set, remove}}:         {Results: []zk.MultiResponse{{}, {Error: zk.ErrNotEmpty}}},
	}
}

func TestTheServersHalfIsTheInverseOfTheClients(t *testing.T) {
	for request, result := range serverExchanges() {
		frame := request.Append(nil, 7)[proto.LengthSize:]
		xid, parsed, err := proto.ParseRequest(frame)
		require.NoError(t, err)
		require.EqualValues(t, 7, xid)
		require.Equal(t, *request, parsed)
		for n := range frame {
			_, _, err = proto.ParseRequest(frame[:n])
			require.ErrorIs(t, err, proto.ErrMalformed)
		}

		header := proto.Header{Xid: 7, Zxid: 9}
		frame = request.AppendReply(nil, header, &result)[proto.LengthSize:]
		require.Equal(t, header, proto.ParseHeader(frame))
		var decoded proto.Result
		_, err = request.Decode(frame[proto.HeaderSize:], &decoded)
		require.NoError(t, err)
		require.Equal(t, result, decoded)
	}
}
