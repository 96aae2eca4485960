package wire

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/liveness"
	"github.com/docent-go/docent/retry"
)

const (
	firstPatience   = time.Second // for one attempt, while no lease is at stake
	longestPatience = 16 * time.Second
	shortestBackoff = 5 * time.Millisecond
	longestBackoff  = time.Second
	// freeFlaps is how many connections in a row may break within a second before
	// reconnecting slows down.
	freeFlaps = 32
)

// A dialer makes a session's connections, trying the servers in rounds. Only the
// library's connecting goroutine uses it.
type dialer struct {
	session *Session

	round     []string // servers not yet tried in this round
	failures  []error  // of this round
	rounds    int      // failed since the last connection
	slow      int      // how many of those were nothing but timeouts
	flaps     int
	server    string // of the last connection
	connected time.Time
	unhook    func() bool // detaches the last connection from the session's context
}

// dial is the library's Dialer, and makes one attempt. greet finishes it.
func (d *dialer) dial(string, string, time.Duration) (net.Conn, error) {
	s := d.session
	if len(d.round) == 0 {
		d.beginRound()
	}
	if s.ctx.Err() != nil {
		return s.standIn(), nil
	}
	server := d.round[0]
	d.round = d.round[1:]

	l, err := d.open(server)
	for err == nil && s.needsDrain(l) {
		if err = explain(d.drain(l)); err == nil {
			l, err = d.open(server)
		}
	}
	if err != nil {
		return nil, d.failed(server, err)
	}
	return l, nil
}

// open connects to server, with a deadline that also covers the handshake.
func (d *dialer) open(server string) (*link, error) {
	s := d.session
	if d.unhook != nil {
		d.unhook()
	}
	patience, _ := d.limits()
	deadline := time.Now().Add(patience)
	ctx, cancel := context.WithDeadline(s.ctx, deadline)
	defer cancel()
	conn, err := s.config.connect(ctx, server)
	if err != nil {
		return nil, err
	}
	l := &link{Conn: conn, session: s, server: server, in: bufio.NewReaderSize(conn, flushAt)}
	d.unhook = context.AfterFunc(s.ctx, func() { _ = l.fail(ErrClosed) })
	_ = conn.SetDeadline(deadline)
	return l, nil
}

// limits returns the time allowed for an attempt, and the longest pause between rounds.
func (d *dialer) limits() (patience, backoff time.Duration) {
	s := d.session
	s.mu.Lock()
	defer s.mu.Unlock()
	patience = min(firstPatience<<min(d.slow, 8), longestPatience)
	switch timeout := s.life.Timeout(); {
	case s.id == 0 || s.cause != nil:
		return patience, longestBackoff
	case s.stake() == liveness.Nothing:
		return min(patience, timeout/3), min(longestBackoff, timeout/12)
	default:
		return timeout / 12, min(longestBackoff, timeout/48)
	}
}

// beginRound waits out the backoff and orders the servers at random, the one that
// has just failed us last.
func (d *dialer) beginRound() {
	if d.rounds == 0 {
		if d.flaps++; time.Since(d.connected) > time.Second {
			d.flaps = 0
		}
	}
	if retries := d.rounds + max(d.flaps-freeFlaps, 0); retries > 0 {
		_, longest := d.limits()
		wait, _ := retry.Exponential(shortestBackoff, longest, -1)(retries-1, 0)
		select {
		case <-time.After(wait):
		case <-d.session.pool.closing:
		case <-d.session.ctx.Done():
		}
	}
	d.round = d.session.pool.servers()
	rand.Shuffle(len(d.round), func(i, j int) { d.round[i], d.round[j] = d.round[j], d.round[i] })
	if i := slices.Index(d.round, d.server); i >= 0 {
		d.round = append(slices.Delete(d.round, i, i+1), d.server)
	}
}

func (d *dialer) failed(server string, err error) error {
	s := d.session
	if s.ctx.Err() != nil {
		return err
	}
	err = certificateError(err)
	s.config.Log.Debug("cannot connect to ZooKeeper", "server", server, "error", err)
	d.failures = append(d.failures, fmt.Errorf("%s: %w", server, err))
	over := len(d.round) == 0
	s.unreachable(roundError(slices.Clone(d.failures)), over)
	if over {
		d.rounds++
		if !slices.ContainsFunc(d.failures, func(err error) bool { return !timedOut(err) }) {
			d.slow++
		}
		d.failures = nil
	}
	return err
}

func (d *dialer) succeeded(server string) {
	d.round, d.failures, d.rounds = nil, nil, 0
	d.server, d.connected = server, time.Now()
}

// certificateError makes either side's refusal of a certificate match zk.ErrAuthFailed.
// Under TLS 1.3 the server's refusal comes after the TLS handshake, in place of its first reply.
func certificateError(err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return alias(err.Error(), zk.ErrAuthFailed)
	}
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" && strings.Contains(alert.Error(), "certificate") {
		return alias("the server wants a client certificate that it trusts: "+alert.Error(), zk.ErrAuthFailed)
	}
	return err
}

func timedOut(err error) bool {
	return errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded)
}

// A roundError is why each server could not be used. Of its causes it matches only
// a refusal of credentials, so that an attempt's timeout is not taken for the caller's.
type roundError []error

func (r roundError) Error() string {
	causes := make([]string, len(r))
	for i, err := range r {
		causes[i] = err.Error()
	}
	return "not connected: " + strings.Join(causes, "; ")
}

func (r roundError) Unwrap() error {
	if errors.Is(errors.Join(r...), zk.ErrAuthFailed) {
		return zk.ErrAuthFailed
	}
	return ErrOffline
}

// connect opens a connection to server, ready for the ZooKeeper handshake.
func (c *Config) connect(ctx context.Context, server string) (net.Conn, error) {
	conn, err := c.Dial(ctx, "tcp", server)
	if err != nil || c.TLS == nil {
		return conn, err
	}
	config := c.TLS
	if config.ServerName == "" {
		config = config.Clone()
		config.ServerName, _, _ = net.SplitHostPort(server)
	}
	secure := tls.Client(conn, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("TLS handshake: %w", err)
	}
	return secure, nil
}

// dialAny resolves address and tries its IP addresses in random order. In a fixed
// order, one that accepts connections but does not serve would hide the others.
func dialAny(ctx context.Context, network, address string) (conn net.Conn, err error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	ips, err := net.DefaultResolver.LookupHost(ctx, host)
	for _, i := range rand.Perm(len(ips)) {
		if conn, err = new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(ips[i], port)); err == nil {
			break
		}
	}
	return conn, err
}

// anyHost stands in for the library's HostProvider, since the dialer picks the
// server. It never reports the end of a round, after which the library would sleep.
type anyHost struct{}

func (anyHost) Init([]string) error  { return nil }
func (anyHost) Len() int             { return 1 }
func (anyHost) Next() (string, bool) { return "", false }
func (anyHost) Connected()           {}
