package zkconn

import (
	"errors"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

// The session drops its watches with each connection, while the library's users expect theirs to
// last. So each pipe reads the watched nodes again, and makes up the event for any that has changed.

// A watch is one that the library has registered.
type watch struct {
	path string // the server's
	// kind is the read that sets it again: Children, or Exists for the node itself.
	kind proto.Kind
}

// watches has, for each watch, the node as its watcher saw it, or nil if it was missing.
type watches map[watch]*zk.Stat

// add records the watch, if any, that the library registers for this reply to a watched read.
func (ws watches) add(read proto.Op, r *session.Reply) {
	missing := read.Kind == proto.Exists && errors.Is(r.Err, zk.ErrNoNode)
	if r.Err != nil && !missing {
		return
	}
	w := watch{read.Path, proto.Exists}
	if read.Kind == proto.Children {
		w.kind = proto.Children
	}
	if _, known := ws[w]; !known {
		ws[w] = r.Stat
	}
}

// remove drops the watches that an event uses up, and reports whether there were any.
func (ws watches) remove(event proto.Event) bool {
	before := len(ws)
	switch event.Type {
	case zk.EventNodeCreated, zk.EventNodeDataChanged:
		delete(ws, watch{event.Path, proto.Exists})
	case zk.EventNodeChildrenChanged:
		delete(ws, watch{event.Path, proto.Children})
	case zk.EventNodeDeleted:
		delete(ws, watch{event.Path, proto.Exists})
		delete(ws, watch{event.Path, proto.Children})
	default:
	}
	return len(ws) < before
}

// missed returns the event that a watch has missed, given a new reading of its node.
func (ws watches) missed(w watch, now *session.Reply) (event zk.EventType, found bool) {
	before, waiting := ws[w]
	gone := errors.Is(now.Err, zk.ErrNoNode)
	// After any other error, such as a new ACL causes, the server has no watch. An event has the
	// watcher read again and find out, where it would otherwise wait for ever.
	unreadable := now.Err != nil && !gone
	switch {
	case !waiting:
		return 0, false
	case before == nil:
		return zk.EventNodeCreated, !gone
	case gone, !unreadable && now.Stat.Czxid != before.Czxid:
		return zk.EventNodeDeleted, true
	case w.kind == proto.Children:
		return zk.EventNodeChildrenChanged, unreadable || now.Stat.Pzxid != before.Pzxid
	}
	return zk.EventNodeDataChanged, unreadable || now.Stat.Mzxid != before.Mzxid
}

// fire returns the frame for an event, or nil if the library has no watch for it.
func (p *pipe) fire(event proto.Event) []byte {
	if !p.watches.remove(event) {
		return nil
	}
	event.Path = p.bridge.scope.Relative(event.Path)
	return event.Append(nil)
}

// restoreWatches sets the watches of earlier pipes again, and then lets requests through. It is
// called during the handshake, when nothing else uses the watches.
func (p *pipe) restoreWatches() {
	answered := make(chan struct{}, len(p.watches))
	var calls []*session.Call
	for w := range p.watches {
		call := &session.Call{Op: proto.Op{Kind: w.kind, Path: w.path}, Watch: true, Watcher: &p.watcher}
		call.Done = func(r *session.Reply) {
			p.send(func() []byte {
				event, found := p.watches.missed(w, r)
				if !found {
					return nil
				}
				return p.fire(proto.Event{Type: event, Path: w.path})
			})
			answered <- struct{}{}
		}
		calls = append(calls, call)
	}
	p.spawn(func() {
		if err := p.session.Submit(calls...); err != nil {
			return // These reads have been accepted before, so the connection is over.
		}
		for range calls {
			select {
			case <-answered:
			case <-p.ctx.Done():
				return
			}
		}
		close(p.restored)
	})
}
