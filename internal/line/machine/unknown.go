package machine

import (
	"errors"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

// A lifetime says whether a node with an unfamiliar name is ephemeral. If so, it may be the
// lock of a library that we do not know, and it is waited for. If not, it is somebody's data.
type lifetime uint8

const (
	lifetimeUnasked lifetime = iota
	lifetimeAsked
	ephemeral
	notEphemeral
)

func (v *view) askLifetime(e *entry) {
	if e.lifetime != lifetimeUnasked {
		return
	}
	e.lifetime = lifetimeAsked
	v.readEntry(ReadUnknown, read(proto.Exists, proto.Join(v.dir, e.Name)), func(i int, r *session.Reply) {
		// A node that we may not read is taken for a lock, which is the safe side.
		v.entries[i].lifetime = ephemeral
		if errors.Is(r.Err, zk.ErrNoNode) || r.Err == nil && r.Stat.EphemeralOwner == 0 {
			v.entries[i].lifetime = notEphemeral
		}
	})
}
