// Package sasl has the SASL mechanisms that framework.WithSASL takes.
package sasl

// A Mechanism proves a client's identity to a server. It is used for every
// connection, and by several goroutines at once.
type Mechanism interface {
	// Authenticate runs one exchange with server, a host:port. send sends a token and
	// returns the server's. An error of the mechanism's own counts as rejected
	// credentials, and must not quote them.
	Authenticate(server string, send func(token []byte) ([]byte, error)) error
}
