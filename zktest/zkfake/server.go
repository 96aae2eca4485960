package zkfake

import "github.com/docent-go/docent/internal/zkmodel"

// A Server is one member of an ensemble.
type Server struct {
	ensemble *Ensemble
	index    int
	stopped  bool
	isolated bool
}

// Addr returns the server's host:port. A client that is given no other stays with this server.
func (s *Server) Addr() string { return zkmodel.Address(s.index) }

// Stop ends the server, which closes its connections and refuses new ones. Its data stays.
func (s *Server) Stop() {
	s.ensemble.driver.do(func() {
		s.stopped = true
		s.ensemble.model.Stop(s.index)
	})
}

// Restart starts the server again, and stops it first if it is running. It does not wait: the
// server takes clients after 200 ms, if it finds a quorum. [Ensemble.Followers] waits for that.
func (s *Server) Restart() {
	s.ensemble.driver.do(func() {
		s.stopped = false
		s.ensemble.model.Restart(s.index)
	})
}
