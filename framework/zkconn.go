package framework

import (
	"context"
	"fmt"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
	"github.com/docent-go/docent/internal/zkconn"
)

// ZKConn returns a go-zookeeper connection inside the client's own session, and its events, as
// zk.Connect would. Code written for that library runs on it unchanged, with the client's dialling,
// TLS and login, and the view's chroot, namespace and compression. It reads what the last holder
// of a lock wrote with no Sync. Each call makes a new one, which takes about 3 MB.
//
// It behaves as the library does. Errors are the library's own values, no request is repeated,
// and watches survive reconnects. After a lost session it reports zk.StateExpired, ends its
// watches, and a second later joins the client's next session. It differs in these ways:
//
//   - Closing it leaves the session open, and deletes the ephemeral nodes that it has created. If no
//     server can be reached, that goes on in the background. Closing the client closes it too.
//   - A request that is queued when the session is lost fails with zk.ErrNoServer, instead of
//     running in the next session.
//   - AddAuth succeeds only for a credential that the client has, since any other would change the
//     identity of the whole session. Otherwise it returns zk.ErrAuthFailed. Reconfig is refused.
//   - A request that is too large, or whose ephemeral nodes are over the session's budget, fails with
//     zk.ErrBadArguments; see [WithMaxRequestSize]. The client's logger gets the reason for each refusal.
//   - Nil data is stored as empty.
//
// ZKConn does not wait for a server, and fails only if the client is closed.
func (c *Client) ZKConn() (*zk.Conn, <-chan zk.Event, error) {
	conn, events, err := zkconn.Open(c.scope(), c.afterZKConnWrite)
	if err != nil {
		return nil, nil, fmt.Errorf("docent: ZKConn: %w", err)
	}
	return conn, events, nil
}

// afterZKConnWrite does what follows each of the client's own writes, so that no directory is
// removed with a value in it.
func (c *Client) afterZKConnWrite(ctx context.Context, s *session.Session, ops []proto.Op, r *session.Reply) error {
	if len(ops) == 0 {
		return nil
	}
	t := c.transaction("set", c.scope().Relative(ops[0].Path))
	for _, op := range ops {
		st := step{Op: op}
		switch op.Flags {
		case zk.FlagEphemeral, zk.FlagEphemeralSequential:
			st.flags = ephemeral
		case zk.FlagContainer:
			st.flags = container
		}
		t.steps = append(t.steps, st)
	}
	t.sent = t.steps
	t.record(r.Outcomes())
	t.noteChanges(s, r.Zxid)
	return t.keepValues(ctx)
}
