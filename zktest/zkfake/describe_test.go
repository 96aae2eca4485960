package zkfake_test

import (
	"fmt"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/zktest"
	"github.com/docent-go/docent/zktest/internal/jute"
)

// A describer puts a server's frames into words that two servers can agree on. It counts zxids
// from the start of the test, numbers sessions, hides times and sorts what has no order.
type describer struct {
	firstZxid int64
	sessions  []int64
}

// frame describes an event, or else the reply to a request of the given kind.
func (s *describer) frame(op zktest.Op, d jute.Decoder) (text string, isEvent bool) {
	xid := d.Int32()
	text = fmt.Sprintf("xid %d zxid %d", xid, s.zxid(d.Int64()))
	code := d.Int32()
	switch {
	case xid == -1:
		text += fmt.Sprintf(" %v state %d %q", zk.EventType(d.Int32()), d.Int32(), d.Text())
	case code != 0:
		text += fmt.Sprintf(" %v: code %d", op, code)
	default:
		text += fmt.Sprintf(" %v: ok %s", op, s.result(op, &d))
	}
	if d.Failed() || len(d) > 0 {
		text += fmt.Sprintf(" and a wrong length, with %x left", []byte(d))
	}
	return text, xid == -1
}

func (s *describer) result(op zktest.Op, d *jute.Decoder) string {
	const opError = -1
	switch op {
	case zktest.OpCreate, zktest.OpSync:
		return d.Text()
	case zktest.OpCreate2, zktest.OpCreateContainer, zktest.OpCreateTTL:
		return d.Text() + s.stat(d)
	case zktest.OpExists, zktest.OpSetData, zktest.OpSetACL:
		return s.stat(d)
	case zktest.OpGetData:
		return fmt.Sprintf("%#v", d.Buffer()) + s.stat(d)
	case zktest.OpGetACL:
		var entries []string
		for _, entry := range d.ACL() {
			entries = append(entries, fmt.Sprint(entry))
		}
		return sorted(entries) + s.stat(d)
	case zktest.OpGetChildren, zktest.OpGetEphemerals:
		return sorted(d.Texts())
	case zktest.OpGetChildren2:
		return sorted(d.Texts()) + s.stat(d)
	case zktest.OpGetAllChildrenNumber, zktest.OpAddWatch, opError:
		return fmt.Sprint(d.Int32())
	case zktest.OpMulti, zktest.OpMultiRead:
		var text string
		for done := false; !done && !d.Failed(); {
			op := zktest.Op(d.Int32())
			done = d.Bool()
			text += fmt.Sprintf("; %v code %d ", op, d.Int32())
			if !done {
				text += s.result(op, d)
			}
		}
		return text
	}
	return ""
}

func (s *describer) stat(d *jute.Decoder) string {
	return fmt.Sprintf(" czxid %d mzxid %d ctime %t mtime %t version %d cversion %d aversion %d owner %d length %d children %d pzxid %d",
		s.zxid(d.Int64()), s.zxid(d.Int64()), d.Int64() > 0, d.Int64() > 0, d.Int32(), d.Int32(), d.Int32(),
		s.session(d.Int64()), d.Int32(), d.Int32(), s.zxid(d.Int64()))
}

func (s *describer) zxid(zxid int64) int64 {
	if zxid <= 0 {
		return 0
	}
	return zxid - s.firstZxid + 1
}

func (s *describer) session(id int64) int {
	if id != 0 && !slices.Contains(s.sessions, id) {
		s.sessions = append(s.sessions, id)
	}
	return slices.Index(s.sessions, id) + 1
}

func sorted(list []string) string { return fmt.Sprintf("%q", slices.Sorted(slices.Values(list))) }
