package zkfake

import (
	"math"
	"time"

	"github.com/docent-go/docent/internal/zkmodel"
	"github.com/docent-go/docent/zktest/internal/jute"
)

func decodeHandshake(d *jute.Decoder) zkmodel.Handshake {
	var h zkmodel.Handshake
	d.Int32() // the protocol's version
	h.LastZxid = d.Int64()
	h.Timeout = milliseconds(int64(d.Int32()))
	h.SessionID = d.Int64()
	password := d.Buffer()
	if len(password) == len(h.Password) {
		h.Password = zkmodel.Password(password)
	}
	return h
}

// decodeRequest reads a frame that has at least a header. Like ZooKeeper, it ignores any bytes
// after the last field.
func decodeRequest(frame []byte) *zkmodel.Request {
	d := jute.Decoder(frame)
	r := &zkmodel.Request{Xid: d.Int32(), Op: zkmodel.Op(d.Int32())}
	if r.Op == zkmodel.OpMulti || r.Op == zkmodel.OpMultiRead {
		decodeOps(&d, r)
	} else {
		decodeFields(&d, r)
	}
	r.Malformed = r.Malformed || d.Failed()
	return r
}

func decodeOps(d *jute.Decoder, multi *zkmodel.Request) {
	for {
		r := zkmodel.Request{Op: zkmodel.Op(d.Int32())}
		done := d.Bool()
		d.Int32() // an error code, which only results use
		if done || d.Failed() {
			return
		}
		if !mayContain(multi.Op, r.Op) {
			multi.Malformed = true
			return
		}
		decodeFields(d, &r)
		multi.Ops = append(multi.Ops, r)
	}
}

func mayContain(multi, op zkmodel.Op) bool {
	switch op {
	case zkmodel.OpCreate, zkmodel.OpCreate2, zkmodel.OpCreateContainer, zkmodel.OpCreateTTL,
		zkmodel.OpDelete, zkmodel.OpSetData, zkmodel.OpCheck:
		return multi == zkmodel.OpMulti
	case zkmodel.OpGetData, zkmodel.OpGetChildren:
		return multi == zkmodel.OpMultiRead
	}
	return false
}

func decodeFields(d *jute.Decoder, r *zkmodel.Request) {
	switch r.Op {
	case zkmodel.OpCreate, zkmodel.OpCreate2, zkmodel.OpCreateContainer, zkmodel.OpCreateTTL:
		r.Path = d.Text()
		r.Data = d.Buffer()
		r.ACL = d.ACL()
		r.Flags = d.Int32()
		if r.Op == zkmodel.OpCreateTTL {
			r.TTL = milliseconds(d.Int64())
		}
	case zkmodel.OpDelete, zkmodel.OpCheck:
		r.Path = d.Text()
		r.Version = d.Int32()
	case zkmodel.OpSetData:
		r.Path = d.Text()
		r.Data = d.Buffer()
		r.Version = d.Int32()
	case zkmodel.OpSetACL:
		r.Path = d.Text()
		r.ACL = d.ACL()
		r.Version = d.Int32()
	case zkmodel.OpExists, zkmodel.OpGetData, zkmodel.OpGetChildren, zkmodel.OpGetChildren2:
		r.Path = d.Text()
		r.Watch = d.Bool()
	case zkmodel.OpGetACL, zkmodel.OpSync, zkmodel.OpGetEphemerals, zkmodel.OpGetAllChildrenNumber:
		r.Path = d.Text()
	case zkmodel.OpAddWatch, zkmodel.OpRemoveWatches:
		r.Path = d.Text()
		r.Flags = d.Int32()
	case zkmodel.OpAuth:
		d.Int32() // a type that is always zero
		r.Scheme = d.Text()
		r.Data = d.Buffer()
	case zkmodel.OpSetWatches, zkmodel.OpSetWatches2:
		r.Watches = &zkmodel.Watches{LastZxid: d.Int64(), Data: d.Texts(), Exist: d.Texts(), Child: d.Texts()}
		if r.Op == zkmodel.OpSetWatches2 {
			r.Watches.Persistent = d.Texts()
			r.Watches.Recursive = d.Texts()
		}
	}
}

// milliseconds converts without overflow, so that a number out of range stays out of range.
func milliseconds(n int64) time.Duration {
	const most = math.MaxInt64 / int64(time.Millisecond)
	return time.Duration(min(max(n, 0), most)) * time.Millisecond
}
