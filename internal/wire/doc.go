// Package wire turns go-zookeeper's Conn into sessions that recipes can trust.
//
// The library speaks the protocol over a net.Conn of ours, a link, which sees
// every frame. That gives what the library's API hides, and lets us take over the
// jobs that it does unsafely:
//
//   - Requests are written in the order submitted, and none outlives its connection.
//   - Replies and watch events are delivered one at a time, in wire order.
//   - The link sets the watch flag itself, so the library keeps no watches and
//     restores none. A disconnect drops them all, and their owners read again.
//   - Credentials are presented before the library sees the handshake's reply.
//   - The library is never told of an expiry, so it cannot start another session.
//
// A [Session] also keeps the local deadline that leases rest on (see package liveness), and
// a [Pool] replaces sessions as they are lost.
package wire
