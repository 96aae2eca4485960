// Package session keeps ZooKeeper sessions that recipes can trust. It speaks the protocol of
// package proto over connections that it dials itself.
//
//   - The calls of one Submit are written in order, without waiting for replies, and none outlives its connection.
//   - Replies and watch events are delivered one at a time, in the order in which the server sent them.
//   - A disconnect drops every watch, and their owners read again.
//   - Credentials are presented before any call is written.
//   - A session that is lost stays lost. A [Pool] replaces it by another.
//
// A [Session] has three goroutines. One dials and then reads (dial.go, receive.go), one writes
// what flow control lets through (send.go, flow.go), and the keeper does all that is a matter of
// time (keeper.go). Above all it keeps the deadline on which leases rest; see package liveness.
package session
