package zkconn

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/session"
)

var errOtherIdentity = fmt.Errorf("%w: AddAuth would change the identity of the whole client; "+
	"give the credential to the client, with WithAuth or WithDigestAuth", zk.ErrAuthFailed)

// A request is as the library sent it, with the user's paths.
type request struct {
	proto.Request
	xid int32
}

// handle answers a frame, or starts the work of doing so.
func (p *pipe) handle(frame []byte) {
	xid, parsed, err := proto.ParseRequest(frame)
	req := &request{parsed, xid}
	switch {
	case errors.Is(err, proto.ErrSetWatches):
		p.acknowledge(req, nil) // The handshake has begun that already.
	case err != nil, req.Kind == proto.Ping:
		p.acknowledge(req, err)
	case req.Kind == proto.Auth:
		p.acknowledge(req, p.authenticate(req))
	case req.Kind == proto.Close:
		p.bridge.running.Go(func() {
			p.stop()
			p.ephemerals.removeAll(p.bridge.ctx)
			p.acknowledge(req, nil)
		})
	default:
		// Each of the library's callers waits for its reply, so requests that overlap have no order to keep.
		p.spawn(func() { p.forward(req) })
	}
}

// acknowledge answers a request that is not for the server.
func (p *pipe) acknowledge(req *request, err error) {
	p.enqueue(func() []byte { return p.bridge.encodeStatus(req, err) })
}

func (p *pipe) authenticate(req *request) error {
	if !p.bridge.scope.Pool().Presents(session.Credential{Scheme: req.Path, Secret: req.Data}) {
		return errOtherIdentity
	}
	return nil
}

// forward passes a request on to the session, once the events of the last outage have been queued.
func (p *pipe) forward(req *request) {
	select {
	case <-p.restored:
	case <-p.ctx.Done():
		return
	}
	resolved, err := p.bridge.resolve(req.Request)
	switch {
	case err != nil:
		p.answer(req, &session.Reply{Err: err})
	case req.Kind.Write():
		p.answer(req, p.write(resolved))
	default:
		p.read(req, resolved)
	}
}

func (p *pipe) answer(req *request, r *session.Reply) {
	p.send(func() []byte { return p.bridge.encodeReply(req, r) })
}

// read queues its reply from the session's reader. So the library has registered a watch before it gets the event.
func (p *pipe) read(req *request, resolved proto.Request) {
	call := &session.Call{Op: resolved.Op, Watch: req.Watch, Watcher: &p.watcher}
	call.Done = func(r *session.Reply) {
		p.send(func() []byte {
			if r.Err == nil && req.Kind == proto.Get {
				r.Data, r.Err = p.bridge.scope.Decode(r.Data)
			}
			if req.Watch {
				p.watches.add(resolved.Op, r)
			}
			return p.bridge.encodeReply(req, r)
		})
	}
	if err := p.session.Submit(call); err != nil {
		p.answer(req, &session.Reply{Err: err})
	}
}

// write applies a write at most once. Like the client's own, it makes the namespace for its first node.
func (p *pipe) write(resolved proto.Request) *session.Reply {
	// mostRounds bounds the attempts, since a Multi may itself delete the namespace.
	const mostRounds = 10
	for round := 1; ; round++ {
		call := &session.Call{Op: resolved.Op, Ops: resolved.Ops}
		ops := call.Steps()
		r := p.session.Do(p.ctx, call)[0]
		p.ephemerals.note(p.bridge.ctx, ops, r)
		if r.Err == nil {
			p.afterWrite(ops, r)
			return r
		}
		refused := slices.IndexFunc(r.Outcomes(), func(o zk.MultiResponse) bool { return o.Error != nil })
		if refused >= len(ops) || ops[refused].Kind != proto.Create {
			return r
		}
		create := ops[refused]
		if errors.Is(r.Err, zk.ErrNodeExists) && create.Flags == zk.FlagPersistent {
			// The caller will take it that the node stays, as the one that it asked for would.
			p.bridge.scope.Pool().Disown(create.Path)
		}
		dir := proto.Parent(create.Path)
		if !errors.Is(r.Err, zk.ErrNoNode) || p.bridge.scope.Relative(dir) != "/" || round == mostRounds {
			return r
		}
		if err := p.bridge.scope.MakeDirectory(p.ctx, p.session, session.Directory{Path: dir}); err != nil {
			return &session.Reply{Err: err}
		}
	}
}

// afterWrite waits for the bridge's AfterWrite, which goes on even if the pipe ends.
func (p *pipe) afterWrite(ops []proto.Op, r *session.Reply) {
	b := p.bridge
	done := make(chan struct{})
	b.running.Go(func() {
		defer close(done)
		if err := b.afterWrite(b.ctx, p.session, ops, r); err != nil {
			b.log.Warn("ZKConn: cannot protect a value", "error", err)
		}
	})
	select {
	case <-done:
	case <-p.ctx.Done():
	}
}
