// Package zktest runs real ZooKeeper servers for tests, and breaks the network
// in front of them.
//
//	server := zktest.Start(t)
//	relay := zktest.NewRelay(t, server.Addr())
//	// Connect to relay.Addr(), then:
//	relay.Silence(zktest.Both)
//
// A [Server] is a child JVM that listens on loopback. It comes from the
// distribution unpacked at $ZOOKEEPER_HOME, or else from Debian's or Homebrew's
// zookeeper package. An [Ensemble] is three of them. Package zkcontainer runs
// both in containers.
//
// If $ZKTEST_SERVER holds a host:port, [Start] and [Run] without options use
// that server and start none.
//
// Every value is safe for concurrent use.
package zktest
