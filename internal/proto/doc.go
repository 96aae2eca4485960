// Package proto is ZooKeeper's client protocol: frames, requests and replies, error codes, and
// the rules for paths. It does no I/O.
//
// A frame is a four-byte length and then that many bytes. The first on a connection are a
// [Handshake] and its [Greeting]. After those, a request begins with an xid and an opcode, and
// a reply with a [Header] that has the same xid. A watch event is a reply that nobody asked for.
//
// Decoding trusts nothing. Whatever does not parse, or does not fit its request, is
// [ErrMalformed], and no count in a frame can make it allocate more than the frame's size warrants.
package proto
