// Package cell changes the data of one znode atomically and exactly once. It is the
// engine of counters and shared values.
package cell

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/recipes/internal/znode"
)

// A Cell is one znode's data.
type Cell struct{ znode.Ref }

// A State is a cell at one moment.
type State struct {
	Data   []byte
	Exists bool
	// Zxid is that of the write that stored Data, or 0 if none has yet.
	Zxid int64
	// Session is the one that saw the state.
	Session *session.Session

	version int32
	unkept  error // why a value written to the node would not stay, if that is so
}

// State interprets the reply to a Get.
func (c *Cell) State(s *session.Session, r *session.Reply) (State, error) {
	if r.Err != nil {
		return State{Session: s}, znode.Failure(r)
	}
	data, err := c.Scope.Decode(r.Data)
	if err != nil {
		return State{}, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return State{Data: data, Exists: true, Zxid: r.Stat.Mzxid, Session: s, version: r.Stat.Version}, nil
}

// Load returns a state no older than any write completed before the call.
func (c *Cell) Load(ctx context.Context) (state State, err error) {
	err = c.Run(ctx, func(s *session.Session) (err error) {
		state, err = c.State(s, znode.Latest(ctx, s, proto.Get, c.Path))
		return err
	})
	return state, err
}

// ErrCorrupt means that a node's data is not in the expected encoding.
var ErrCorrupt = errors.New("the node holds something else")

// An Integer is a Java int or long.
type Integer interface{ int32 | int64 }

// Encode returns n as Java stores it: big-endian two's complement.
func Encode[N Integer](n N) []byte {
	return binary.BigEndian.AppendUint64(nil, uint64(n))[8-binary.Size(n):]
}

// Decode is the inverse of Encode. No data reads as 0. Curator also accepts data that is
// too long, and so lets an int overwrite a long.
func Decode[N Integer](data []byte) (n N, err error) {
	if size := binary.Size(n); len(data) != 0 && len(data) != size {
		return 0, fmt.Errorf("%w: %d bytes, where an %T has %d", ErrCorrupt, len(data), n, size)
	}
	for _, b := range data {
		n = n<<8 | N(b)
	}
	return n, nil
}
