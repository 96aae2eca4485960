package proto

// The xids that the protocol reserves.
const (
	EventXid = -1
	PingXid  = -2
	AuthXid  = -4
)

// Append appends the request's frame to b.
func (r *Request) Append(b []byte, xid int32) []byte {
	e := beginFrame(b)
	e.request(r, xid)
	return e.endFrame()
}

// Size returns the length of the request's frame, which the servers hold against jute.maxbuffer.
func (r *Request) Size() int {
	e := encoder{measure: true}
	e.request(r, 0)
	return e.size
}

func (e *encoder) request(r *Request, xid int32) {
	e.int32(xid)
	e.int32(int32(r.opcode(false)))
	if !r.batch() {
		e.op(&r.Op, r.Watch)
		return
	}
	for i := range r.Ops {
		e.stepHeader(r.Ops[i].opcode(true), false)
		e.op(&r.Ops[i], false)
	}
	e.stepHeader(opError, true)
}

// stepHeader goes before each step of a batch, and once more after the last.
func (e *encoder) stepHeader(code opcode, done bool) {
	e.int32(int32(code))
	e.bool(done)
	e.int32(-1)
}

func (e *encoder) op(op *Op, watch bool) {
	const recursive = 1 // addWatch's mode
	switch op.Kind {
	case Get, Exists, Children:
		e.string(op.Path)
		e.bool(watch)
	case GetACL, Sync, Ephemerals:
		e.string(op.Path)
	case WatchTree:
		e.string(op.Path)
		e.int32(recursive)
	case RemoveWatches:
		e.string(op.Path)
		e.int32(op.Flags)
	case Auth:
		e.int32(0) // A type that servers ignore.
		e.string(op.Path)
		e.bytes(op.Data)
	case SASL:
		e.bytes(op.Data)
	case Create:
		e.string(op.Path)
		e.bytes(op.Data)
		e.acl(op.ACL)
		e.int32(op.Flags)
		if op.expiring() {
			e.int64(op.TTL.Milliseconds())
		}
	case Set:
		e.string(op.Path)
		e.bytes(op.Data)
		e.int32(op.Version)
	case SetACL:
		e.string(op.Path)
		e.acl(op.ACL)
		e.int32(op.Version)
	case Delete, Check:
		e.string(op.Path)
		e.int32(op.Version)
	case Ping, Close, Multi, MultiRead:
	}
}
