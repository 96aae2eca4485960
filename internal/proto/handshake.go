package proto

import "time"

// A Handshake asks for a session.
type Handshake struct {
	// Seen is the latest zxid that the client has seen. A server that is behind it hangs up.
	Seen    int64
	Timeout time.Duration
	// Session is 0 for a new one.
	Session  int64
	Password []byte
}

// passwordSize is the size of ZooKeeper's session passwords.
const passwordSize = 16

// Append appends the handshake's frame to b.
func (h *Handshake) Append(b []byte) []byte {
	password := h.Password
	if password == nil {
		password = make([]byte, passwordSize)
	}
	e := beginFrame(b)
	e.int32(0) // The version of the protocol.
	e.int64(h.Seen)
	e.int32(int32(h.Timeout.Milliseconds()))
	e.int64(h.Session)
	e.bytes(password)
	e.bool(false) // A read-only server will not do. Without this field, servers warn of an old client.
	return e.endFrame()
}

// A Greeting is the answer to a handshake.
type Greeting struct {
	Timeout time.Duration
	// Session is 0 if the one asked for has expired.
	Session  int64
	Password []byte
}

// ParseGreeting reads the first frame from a server.
func ParseGreeting(frame []byte) (Greeting, error) {
	d := decoder{rest: frame}
	d.int32() // The version of the protocol.
	g := Greeting{Timeout: time.Duration(d.int32()) * time.Millisecond, Session: d.int64(), Password: d.bytes()}
	d.require(g.Session == 0 || g.Timeout > 0)
	return g, d.err()
}
