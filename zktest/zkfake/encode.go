package zkfake

import (
	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/zkmodel"
	"github.com/docent-go/docent/zktest/internal/jute"
)

const (
	eventXid = -1
	pingXid  = -2
)

func encodeGreeting(g zkmodel.Greeting, withReadOnly bool) []byte {
	const version = 0
	e := jute.Encoder{}.Int32(version).Int32(int32(g.Timeout.Milliseconds())).Int64(g.SessionID).Buffer(g.Password[:])
	if withReadOnly {
		e = e.Bool(false)
	}
	return e
}

func encodeEvent(event zkmodel.Event) []byte {
	const noZxid, syncConnected = -1, 3
	header := jute.Encoder{}.Int32(eventXid).Int64(noZxid).Int32(int32(zkmodel.OK))
	return header.Int32(int32(event.Type)).Int32(syncConnected).Text(event.Path)
}

func encodeReply(r *zkmodel.Reply) []byte {
	xid := r.Request.Xid
	if r.Op == zkmodel.OpPing {
		xid = pingXid
	}
	e := make(jute.Encoder, 0, 128).Int32(xid).Int64(r.Zxid).Int32(int32(r.Code))
	if r.Code != zkmodel.OK {
		return e
	}
	if r.Op != zkmodel.OpMulti && r.Op != zkmodel.OpMultiRead {
		return appendResult(e, &r.Result)
	}
	for i := range r.Results {
		result := &r.Results[i]
		e = e.Int32(int32(result.Op)).Bool(false).Int32(int32(result.Code))
		e = appendResult(e, result)
	}
	return e.Int32(-1).Bool(true).Int32(-1) // the mark that ends the results
}

func appendResult(e jute.Encoder, r *zkmodel.Result) jute.Encoder {
	switch r.Op {
	case zkmodel.OpCreate, zkmodel.OpSync:
		return e.Text(r.Path)
	case zkmodel.OpCreate2, zkmodel.OpCreateContainer, zkmodel.OpCreateTTL:
		return appendStat(e.Text(r.Path), &r.Stat)
	case zkmodel.OpExists, zkmodel.OpSetData, zkmodel.OpSetACL:
		return appendStat(e, &r.Stat)
	case zkmodel.OpGetData:
		return appendStat(e.Buffer(r.Data), &r.Stat)
	case zkmodel.OpGetACL:
		return appendStat(e.ACL(r.ACL), &r.Stat)
	case zkmodel.OpGetChildren, zkmodel.OpGetEphemerals:
		return e.Texts(r.Children)
	case zkmodel.OpGetChildren2:
		return appendStat(e.Texts(r.Children), &r.Stat)
	case zkmodel.OpGetAllChildrenNumber:
		return e.Int32(r.Count)
	case zkmodel.OpError, zkmodel.OpAddWatch:
		return e.Int32(int32(r.Code))
	}
	return e
}

func appendStat(e jute.Encoder, s *zk.Stat) jute.Encoder {
	e = e.Int64(s.Czxid).Int64(s.Mzxid).Int64(s.Ctime).Int64(s.Mtime)
	e = e.Int32(s.Version).Int32(s.Cversion).Int32(s.Aversion).Int64(s.EphemeralOwner)
	return e.Int32(s.DataLength).Int32(s.NumChildren).Int64(s.Pzxid)
}
