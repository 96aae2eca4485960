// Package storetest runs real Redis and etcd servers on loopback, for Docent's
// tests and benchmarks. It needs redis-server and etcd on the PATH.
package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"
)

const startTimeout = time.Minute

// A Server is a child process with a data directory of its own. On Linux it dies
// with its parent. Only Addr is safe for concurrent use.
type Server struct {
	addr  string
	dir   string
	argv  []string
	ready string // what the server logs once it serves clients
	ports []net.PacketConn

	child  *os.Process
	exited chan struct{}
}

// StartRedis is [RunRedis] for a test, at whose end the server is closed.
func StartRedis(t testing.TB, args ...string) *Server {
	t.Helper()
	return start(t, RunRedis, args)
}

// StartSentinel starts a Redis Sentinel for a test. It needs to write to the config file.
func StartSentinel(t testing.TB, config string) *Server {
	t.Helper()
	return start(t, func(ctx context.Context, _ ...string) (*Server, error) {
		return run(ctx, "+monitor", 1, func(addrs []string) []string {
			host, port, _ := net.SplitHostPort(addrs[0])
			return []string{"redis-server", config, "--sentinel", "--bind", host, "--port", port}
		})
	}, nil)
}

// NoFsync is the argument that keeps etcd from stalling on a busy disk.
const NoFsync = "--unsafe-no-fsync"

// StartEtcd is [RunEtcd] with [NoFsync] for a test, at whose end the server is closed.
func StartEtcd(t testing.TB, args ...string) *Server {
	t.Helper()
	return start(t, RunEtcd, append([]string{NoFsync}, args...))
}

func start(t testing.TB, run func(context.Context, ...string) (*Server, error), args []string) *Server {
	t.Helper()
	s, err := run(t.Context(), args...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// RunRedis starts a Redis server without persistence, with args added to its
// command line. The caller closes it; ctx bounds only the start.
func RunRedis(ctx context.Context, args ...string) (*Server, error) {
	return run(ctx, "Ready to accept connections", 1, func(addrs []string) []string {
		host, port, _ := net.SplitHostPort(addrs[0])
		return slices.Concat([]string{"redis-server", "--bind", host, "--port", port, "--save", ""}, args)
	})
}

// RunEtcd starts a one-member etcd cluster with its default timing and fsync, and
// args added to its command line. The caller closes it; ctx bounds only the start.
func RunEtcd(ctx context.Context, args ...string) (*Server, error) {
	return run(ctx, "ready to serve client requests", 2, func(addrs []string) []string {
		client, peer := "http://"+addrs[0], "http://"+addrs[1]
		return slices.Concat([]string{
			"etcd", "--data-dir", "data", "--listen-client-urls", client, "--advertise-client-urls", client,
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default=" + peer,
		}, args)
	})
}

func run(ctx context.Context, ready string, ports int, argv func(addrs []string) []string) (_ *Server, err error) {
	s := &Server{ready: ready}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if s.dir, err = os.MkdirTemp("", "storetest-"); err != nil {
		return nil, err
	}
	addrs := make([]string, ports)
	for i := range addrs {
		if addrs[i], err = s.reserve(); err != nil {
			return nil, err
		}
	}
	s.addr, s.argv = addrs[0], argv(addrs)
	if err := s.launch(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

// reserve picks an address that stays the server's across restarts. The port is
// below those of zktest and of outgoing connections, and holding its UDP twin
// keeps other users of this package off it.
func (s *Server) reserve() (addr string, err error) {
	for range 100 {
		addr = fmt.Sprintf("127.0.0.1:%d", 10000+rand.IntN(2000))
		var claim net.PacketConn
		if claim, err = net.ListenPacket("udp4", addr); err != nil {
			continue
		}
		s.ports = append(s.ports, claim)
		var probe net.Listener
		if probe, err = net.Listen("tcp4", addr); err == nil {
			return addr, probe.Close()
		}
	}
	return "", fmt.Errorf("storetest: no free port: %w", err)
}

func (s *Server) launch(ctx context.Context) error {
	log, err := os.Create(filepath.Join(s.dir, "server.log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(s.argv[0], s.argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = s.dir, log, log, dieWithParent()

	started, exited := make(chan error), make(chan struct{})
	go func() {
		defer close(exited)
		runtime.LockOSThread() // the parent that Linux watches is the thread
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait()
		}
	}()
	if err := <-started; err != nil {
		return fmt.Errorf("storetest: %w (Debian's packages are redis-server and etcd-server)", err)
	}
	s.child, s.exited = cmd.Process, exited

	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for problem := ""; ; {
		said, err := os.ReadFile(log.Name())
		if problem != "" {
			return fmt.Errorf("storetest: %s %s:\n%s", s.argv[0], problem, said)
		}
		if err != nil || bytes.Contains(said, []byte(s.ready)) {
			return err
		}
		select {
		case <-exited:
			problem = "exited"
		case <-ctx.Done():
			problem = "was not ready in time"
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// Addr returns the host:port for clients. It survives restarts.
func (s *Server) Addr() string { return s.addr }

// Kill ends the server as a crash would, and waits until it has gone.
func (s *Server) Kill() {
	if s.child != nil {
		_ = s.child.Kill() // it may have gone already
		<-s.exited
	}
}

// Restart kills the server and starts it on the same port and directory.
func (s *Server) Restart() error {
	s.Kill()
	return s.launch(context.Background())
}

// Close kills the server and deletes its data.
func (s *Server) Close() error {
	s.Kill()
	for _, port := range s.ports {
		_ = port.Close()
	}
	return os.RemoveAll(s.dir)
}
