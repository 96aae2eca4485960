package zktest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/docent-go/docent/zktest/internal/launch"
)

const (
	startTimeout   = 2 * time.Minute
	commandTimeout = 10 * time.Second
	probeTimeout   = 2 * time.Second
	pollInterval   = 25 * time.Millisecond
)

// ErrNotOwned is the error of stopping, pausing or restarting the server at
// $ZKTEST_SERVER.
var ErrNotOwned = errors.New("the server is the one at ZKTEST_SERVER; start one with WithOwnServer")

// The states of a server.
const (
	stopped int32 = iota
	running
	paused
	closed
)

// A Server is one real ZooKeeper server, alone or in an [Ensemble].
type Server struct {
	addr     string
	ensemble *Ensemble // nil for a server on its own

	mu       sync.Mutex      // held through each change of state
	state    atomic.Int32    // read without mu, so that a slow restart blocks no observer
	instance launch.Instance // nil for an existing server
	claims   closers
}

// Start returns a server that is ready for clients and is closed when the test
// ends. It fails the test if there is none to be had.
func Start(t testing.TB, opts ...Option) *Server {
	t.Helper()
	s, err := Run(t.Context(), opts...)
	manage(t, s, err)
	return s
}

// Run is [Start] for use outside a test. The caller closes the server; ctx
// bounds only the start.
func Run(ctx context.Context, opts ...Option) (*Server, error) {
	if addr := strings.TrimSpace(os.Getenv("ZKTEST_SERVER")); addr != "" && len(opts) == 0 {
		return useExisting(ctx, addr)
	}
	c, err := configure(opts)
	if err != nil {
		return nil, err
	}
	s := new(Server)
	port, err := reservePort(&s.claims)
	if err != nil {
		return nil, err
	}
	s.addr = localAddr(port)
	addresses := []string{fmt.Sprint("clientPort=", port)}
	if c.Container == nil { // a container has a network of its own, published on loopback
		addresses = append(addresses, "clientPortAddress="+loopback)
	}
	if err = s.create(ctx, c, newSpec(c, port, addresses)); err == nil {
		err = s.start(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("zktest: %w", err), s.Close())
	}
	return s, nil
}

func useExisting(ctx context.Context, setting string) (*Server, error) {
	addr := strings.TrimSuffix(strings.TrimPrefix(setting, "zk://"), "/")
	if strings.ContainsAny(addr, ",/") {
		return nil, fmt.Errorf("zktest: ZKTEST_SERVER is %q, but must be the host:port of one server", setting)
	}
	if _, _, err := net.SplitHostPort(addr); err != nil {
		addr = net.JoinHostPort(strings.Trim(addr, "[]"), "2181")
	}
	s := &Server{addr: addr}
	if _, err := s.command(ctx, "srvr", commandTimeout); err != nil {
		return nil, fmt.Errorf("zktest: no server at ZKTEST_SERVER (%s): %w", addr, err)
	}
	return s, nil
}

func (s *Server) create(ctx context.Context, c *launch.Config, spec launch.Spec) (err error) {
	if c.Container != nil {
		s.instance, err = c.Container(ctx, spec)
	} else {
		s.instance, err = newProcess(spec)
	}
	return err
}

// Addr returns the host:port for clients. It survives restarts.
func (s *Server) Addr() string { return s.addr }

// Stop asks the server to exit and waits until it has. Its data stays. Stopping
// a stopped server does nothing.
func (s *Server) Stop() error { return s.control("stop", func() error { return s.stop(false) }) }

// Kill is [Server.Stop] with no warning to the server, as in a crash.
func (s *Server) Kill() error { return s.control("kill", func() error { return s.stop(true) }) }

// Restart stops the server if need be, starts it with the same port and data,
// and waits until it serves clients. For a member of an ensemble that cannot
// reach a majority, it waits only until the member listens.
func (s *Server) Restart() error {
	return s.control("restart", func() error {
		if err := s.stop(false); err != nil {
			return err
		}
		return s.start(context.Background())
	})
}

// Pause freezes the server, as a long garbage collection would: connections
// stay open and new ones are accepted, but nothing is answered. Windows cannot
// pause a process.
func (s *Server) Pause() error {
	return s.control("pause", func() error { return s.shift(paused, s.instance.Pause) })
}

// Resume undoes [Server.Pause].
func (s *Server) Resume() error { return s.control("resume", s.resume) }

// Close kills the server and deletes its data. It leaves the server at
// $ZKTEST_SERVER as it is.
func (s *Server) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	if s.instance != nil && s.state.Load() != closed {
		err = errors.Join(s.stop(true), s.instance.Remove())
	}
	s.state.Store(closed)
	return errors.Join(err, s.claims.Close())
}

// Log returns the warnings and errors that the server has written.
func (s *Server) Log() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.instance == nil {
		return ""
	}
	return s.instance.Log()
}

// Command sends a four-letter word, such as "mntr" or "wchp", and returns the
// answer. A server that zktest started allows them all.
func (s *Server) Command(word string) (string, error) {
	word = strings.ToLower(strings.TrimSpace(word))
	if len(word) != 4 {
		return "", fmt.Errorf("zktest: %q is not a four-letter word", word)
	}
	answer, err := s.command(context.Background(), word, commandTimeout)
	if err != nil {
		return "", fmt.Errorf("zktest: %s: %w", word, err)
	}
	return answer, nil
}

func (s *Server) command(ctx context.Context, word string, timeout time.Duration) (string, error) {
	var answer []byte
	err := s.converse(ctx, timeout, func(conn net.Conn) error {
		_, err := io.WriteString(conn, word)
		if err == nil {
			answer, err = io.ReadAll(conn)
		}
		return err
	})
	return string(answer), err
}

// converse runs talk on a new connection, which it cuts when time is up.
func (s *Server) converse(ctx context.Context, timeout time.Duration, talk func(net.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	return talk(conn)
}

// mode returns "standalone", "leader" or "follower" from a server that serves
// clients, and whether the server answered at all.
func (s *Server) mode(ctx context.Context) (mode string, answered bool) {
	answer, _ := s.command(ctx, "srvr", probeTimeout)
	_, mode, _ = strings.Cut(answer, "Mode: ")
	mode, _, _ = strings.Cut(mode, "\n")
	return strings.TrimSpace(mode), answer != ""
}

func (s *Server) control(verb string, change func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	switch {
	case s.instance == nil:
		err = ErrNotOwned
	case s.state.Load() == closed:
		err = errors.New("the server is closed")
	default:
		err = change()
	}
	if err != nil {
		return fmt.Errorf("zktest: %s %s: %w", verb, s.addr, err)
	}
	return nil
}

// shift moves a live server between running and paused.
func (s *Server) shift(to int32, change func() error) error {
	switch s.state.Load() {
	case stopped:
		return errors.New("the server is stopped")
	case to:
		return nil
	}
	if err := change(); err != nil {
		return err
	}
	s.state.Store(to)
	return nil
}

func (s *Server) resume() error { return s.shift(running, s.instance.Resume) }

func (s *Server) stop(kill bool) error {
	state := s.state.Load()
	if state == stopped {
		return nil
	}
	// A paused server could not act on a request to exit.
	if err := s.instance.Stop(kill || state == paused); err != nil {
		return err
	}
	s.state.Store(stopped)
	return nil
}

func (s *Server) start(ctx context.Context) error {
	if err := s.spawn(ctx); err != nil {
		return err
	}
	return s.awaitReady(ctx)
}

func (s *Server) spawn(ctx context.Context) error {
	if err := s.instance.Start(ctx); err != nil {
		return err
	}
	s.state.Store(running)
	return nil
}

func (s *Server) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	err := poll(ctx, func() (bool, error) {
		if s.instance.Exited() {
			s.state.Store(stopped)
			return false, errors.New("it exited")
		}
		mode, answered := s.mode(ctx)
		return mode != "" || answered && s.ensemble != nil && !s.ensemble.inMajority(s), nil
	})
	if err != nil {
		const tail = 4000
		log := s.instance.Log()
		return fmt.Errorf("the server did not start: %w; its log ends:\n%s", err, log[max(len(log)-tail, 0):])
	}
	return nil
}

// poll calls check until it reports true or fails, or ctx ends.
func poll(ctx context.Context, check func() (bool, error)) error {
	for {
		if done, err := check(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}
