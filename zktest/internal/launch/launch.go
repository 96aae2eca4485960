// Package launch is the contract between zktest, which decides how a server
// is configured, and the two things that can run one: a child process and a
// container.
package launch

import (
	"context"
	"time"
)

// DebianClasspath finds ZooKeeper as Debian packages it. The server's manifest
// names most of its libraries, but no logger and only part of Netty.
const DebianClasspath = "/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar:" +
	"/usr/share/java/netty-codec.jar:/usr/share/java/netty-resolver.jar:" +
	"/usr/share/java/netty-transport-native-unix-common.jar"

// Config is the sum of a caller's options.
type Config struct {
	Tick       time.Duration
	Production bool
	Lines      []string         // for zoo.cfg
	Properties []string         // name=value, for the JVM
	Sequences  map[string]int32 // directory to its next sequence number

	// Container, if set, runs servers in place of a child process.
	Container func(context.Context, Spec) (Instance, error)
}

// A Spec describes one server.
type Spec struct {
	Files  map[string][]byte // by slash-separated path under the working directory
	Args   []string          // for java, after the class path
	Port   int               // for clients
	Member bool              // it reaches the rest of its ensemble on loopback
}

// An Instance is one server with its data, at first not running. Its caller
// makes one call at a time, and only calls that fit the state.
type Instance interface {
	Start(ctx context.Context) error
	// Stop returns once the server has exited.
	Stop(kill bool) error
	Pause() error
	Resume() error
	// Exited reports whether the last run is over.
	Exited() bool
	// Log returns the output of all runs.
	Log() string
	// Remove deletes all that is left of a stopped server.
	Remove() error
}
