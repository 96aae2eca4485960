package session

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"time"

	"github.com/docent-go/docent/internal/liveness"
	"github.com/docent-go/docent/retry"
)

const (
	// firstPatience is for one step of an attempt, while no lease is at stake. It doubles for a server that has been too slow.
	firstPatience   = time.Second
	longestPatience = 16 * time.Second
	shortestBackoff = 5 * time.Millisecond
	longestBackoff  = time.Second
	// freeFlaps is how many connections in a row may break within a second before
	// reconnecting slows down.
	freeFlaps = 32
)

// A dialer makes a session's connections, trying the servers in rounds.
//
// An attempt first opens a connection, which may take a look-up and a TLS handshake. If that is
// slow the next attempt begins, and the first goes on beside it. Whichever opens is used. Only
// one at a time gets the session's handshake, since each of those moves the session to its server.
type dialer struct {
	session *Session

	// opened gets the outcome of each attempt to open a connection.
	opened   chan opening
	attempts int

	round    []string // servers not yet tried in this round
	failures []error  // of this round
	rounds   int      // failed since the last connection
	// timeouts counts how often each server has been too slow.
	timeouts map[string]int

	flaps     int
	server    string // of the last connection
	connected time.Time
}

// An opening is the outcome of one attempt to open a connection.
type opening struct {
	attempt int
	server  string
	conn    net.Conn
	err     error
}

var errDialTimeout = fmt.Errorf("no connection yet: %w", os.ErrDeadlineExceeded)

// connect uses one link after another, until the session has nothing more to say.
func (s *Session) connect() {
	d := &dialer{session: s, opened: make(chan opening), timeouts: map[string]int{}}
	for l := d.dial(); l != nil; l = d.dial() {
		l.serve()
		l.detach()
	}
}

// dial returns a link that has had its handshake, or nil once the session has stopped.
func (d *dialer) dial() (l *link) {
	ctx, abandonAttempts := context.WithCancel(d.session.ctx)
	defer abandonAttempts()
	for l == nil && ctx.Err() == nil {
		if len(d.round) == 0 {
			l = d.beginRound(ctx)
		} else {
			l = d.tryNext(ctx)
		}
	}
	if l != nil {
		d.round = nil
		d.failures = nil
		d.rounds = 0
		d.server = l.server
		d.connected = time.Now()
	}
	return l
}

// beginRound waits out the backoff and orders the servers at random, the one that
// has just failed us last. It returns a link if an earlier attempt succeeds meanwhile.
func (d *dialer) beginRound(ctx context.Context) *link {
	if d.rounds == 0 {
		d.flaps++
		if time.Since(d.connected) > time.Second {
			d.flaps = 0
		}
	}
	if retries := d.rounds + max(d.flaps-freeFlaps, 0); retries > 0 {
		wait, _ := retry.Exponential(shortestBackoff, d.longestBackoff(), -1)(retries-1, 0)
		if l, _ := d.await(ctx, noAttempt, wait, d.session.pool.closing); l != nil {
			return l
		}
	}
	d.round = d.session.pool.servers()
	rand.Shuffle(len(d.round), func(i, j int) { d.round[i], d.round[j] = d.round[j], d.round[i] })
	if i := slices.Index(d.round, d.server); i >= 0 {
		d.round = append(slices.Delete(d.round, i, i+1), d.server)
	}
	return nil
}

// tryNext makes an attempt on the round's next server.
func (d *dialer) tryNext(ctx context.Context) *link {
	server := d.round[0]
	d.round = d.round[1:]
	patience := d.patience(server)
	l, err := d.await(ctx, d.open(ctx, server, patience), patience, nil)
	if err != nil && !errors.Is(err, errDrained) && ctx.Err() == nil {
		d.failed(server, err)
	}
	return l
}

// noAttempt is not the number of any.
const noAttempt = 0

// open begins to open a connection, and returns the number of that attempt.
func (d *dialer) open(ctx context.Context, server string, patience time.Duration) int {
	s := d.session
	d.attempts++
	o := opening{attempt: d.attempts, server: server}
	s.running.Go(func() {
		o.conn, o.err = s.openConnection(ctx, server, patience)
		select {
		case d.opened <- o:
		case <-ctx.Done():
			if o.err == nil {
				closeAbruptly(o.conn)
			}
		}
	})
	return o.attempt
}

// await waits for the outcome of one attempt, and shakes hands on any connection that opens
// meanwhile. It gives up when patience has passed or interrupt is closed.
func (d *dialer) await(ctx context.Context, attempt int, patience time.Duration, interrupt <-chan struct{}) (*link, error) {
	timer := time.NewTimer(patience)
	defer timer.Stop()
	for {
		select {
		case o := <-d.opened:
			l, err := d.establish(o)
			if err == nil || o.attempt == attempt {
				return l, err
			}
		case <-timer.C:
			return nil, errDialTimeout
		case <-interrupt:
			return nil, ErrClosed
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// establish makes a link of a connection that has opened, or closes it.
func (d *dialer) establish(o opening) (*link, error) {
	if o.err != nil {
		return nil, o.err
	}
	s := d.session
	l := newLink(s, o.server, o.conn)
	l.detach = context.AfterFunc(s.ctx, func() { _ = l.fail(ErrClosed) })
	p := prelude{link: l, patience: d.patience(o.server)}
	var err error
	if s.needsDrain(l) {
		err = p.drain()
	} else {
		err = p.greet()
	}
	if err == nil {
		return l, nil
	}
	l.detach()
	_ = l.fail(err)
	switch {
	case errors.Is(err, errDrained):
		d.round = slices.Insert(d.round, 0, o.server)
	case errors.Is(err, ErrSessionLost):
		s.expired(err)
	}
	return nil, explain(err)
}

// patience returns the time allowed for each step of an attempt on server.
func (d *dialer) patience(server string) time.Duration {
	s := d.session
	s.mu.Lock()
	defer s.mu.Unlock()
	timeout := s.life.Timeout()
	learnt := min(firstPatience<<min(d.timeouts[server], 8), longestPatience)
	switch {
	case s.id == 0 || s.cause != nil:
		return learnt
	case s.stake() == liveness.Nothing:
		return min(learnt, timeout/3)
	}
	// A server that stays silent must not use up the deadline. But no step can be quicker than the network.
	return max(timeout/12, 2*s.flow.roundTrip)
}

// longestBackoff returns the longest pause between rounds.
func (d *dialer) longestBackoff() time.Duration {
	s := d.session
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.id == 0 || s.cause != nil:
		return longestBackoff
	case s.stake() == liveness.Nothing:
		return min(longestBackoff, s.life.Timeout()/12)
	}
	return min(longestBackoff, s.life.Timeout()/48)
}

func (d *dialer) failed(server string, err error) {
	s := d.session
	err = certificateError(err)
	s.config.Log.Debug("cannot connect to ZooKeeper", "server", server, "error", err)
	if timedOut(err) {
		d.timeouts[server]++
	}
	d.failures = append(d.failures, fmt.Errorf("%s: %w", server, err))
	over := len(d.round) == 0
	s.unreachable(roundError(slices.Clone(d.failures)), over)
	if over {
		d.rounds++
		d.failures = nil
	}
}
