package session

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"
)

// closeWait bounds how long Close tries to tell a server.
const closeWait = time.Second

// Config describes a pool's sessions.
type Config struct {
	Servers        []string
	Fixed          bool // ignore reconfigurations
	SessionTimeout time.Duration
	MaxRequest     int
	Dial           func(ctx context.Context, network, address string) (net.Conn, error) // may be nil
	TLS            *tls.Config
	Credentials    []Credential
	SASL           func(server string, send func([]byte) ([]byte, error)) error
	Log            *slog.Logger
	Observe        func(Observation)
}

// A Pool keeps one session in use, and opens another whenever that is lost.
type Pool struct {
	config   Config
	states   states
	observer observer
	closing  chan struct{}
	close    func()
	follow   func() // starts followEnsemble, once
	running  sync.WaitGroup
	tidier   tidier
	origins  origins
	suspects suspects
	turns    sync.Map // path to a channel that is closed when the turn is over

	mu      sync.Mutex
	current *Session
	retired []*Session // lost, and perhaps still trying to tell a server
	members []string   // addresses learnt from the ensemble
	closed  bool
}

// NewPool starts connecting.
func NewPool(config Config) *Pool {
	if config.Log == nil {
		config.Log = slog.New(slog.DiscardHandler)
	}
	p := &Pool{config: config, closing: make(chan struct{})}
	p.tidier.pool = p
	p.close = sync.OnceFunc(p.shutDown)
	p.follow = sync.OnceFunc(func() { p.Go(p.followEnsemble) })
	p.observer.start(config.Observe)
	p.states.changed = make(chan struct{})
	p.states.observe = func(s State) { p.Observe(Observation{Kind: StateChanged, State: s}) }

	p.mu.Lock()
	defer p.mu.Unlock()
	p.current = newSession(p, false)
	return p
}

// Session returns the session in use, which may not have connected yet. After Close
// it returns the last one, and ErrClosed.
func (p *Pool) Session() (*Session, error) {
	for {
		p.mu.Lock()
		s, closed := p.current, p.closed
		p.mu.Unlock()
		if closed {
			return s, ErrClosed
		}
		if s.Err() == nil {
			return s, nil
		}
		<-s.done
	}
}

// GaveUp adds to a context's error that the servers are out of reach, if they are.
func (p *Pool) GaveUp(ended error) error {
	s, _ := p.Session()
	if trouble := s.Trouble(); trouble != nil {
		return fmt.Errorf("%w: %w", ended, trouble)
	}
	return ended
}

// Log returns the pool's logger.
func (p *Pool) Log() *slog.Logger { return p.config.Log }

// Go runs fn in the background with a context that ends on Close, which waits for
// it. After Close it does nothing.
func (p *Pool) Go(fn func(context.Context)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	p.running.Go(func() {
		defer cancel()
		fn(ctx)
	})
	p.running.Go(func() {
		select {
		case <-p.closing:
			cancel()
		case <-ctx.Done():
		}
	})
}

// Turn waits until no other goroutine has a turn on path, and returns the function
// that ends this one.
func (p *Pool) Turn(ctx context.Context, path string) (func(), error) {
	mine := make(chan struct{})
	for {
		other, taken := p.turns.LoadOrStore(path, mine)
		if !taken {
			return func() {
				p.turns.Delete(path)
				close(mine)
			}, nil
		}
		over, _ := other.(chan struct{})
		select {
		case <-over:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Close ends the leases, closes the session, removes the empty directories that the pool
// made, and waits for the pool's goroutines.
func (p *Pool) Close() { p.close() }

func (p *Pool) shutDown() {
	p.mu.Lock()
	p.closed = true
	sessions := append(slices.Clone(p.retired), p.current)
	p.mu.Unlock()

	deadline := time.Now().Add(closeWait)
	for _, s := range sessions {
		s.closeBy(deadline)
	}
	close(p.closing)
	p.states.publish(Closed)
	p.tidier.finish(sessions, deadline)
	p.running.Wait()
	p.observer.stop()
}

// closeBy ends the session at once, and lets it try until deadline to tell a server.
func (s *Session) closeBy(deadline time.Time) {
	s.end(ErrClosed, 0)
	<-s.done
	s.abandonBy(deadline)
}

// replace opens a successor to a session that has ended.
func (p *Pool) replace(old *Session) {
	cause := old.Err()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	p.states.publish(Lost)
	p.retired = append(slices.DeleteFunc(p.retired, func(s *Session) bool { return s.ctx.Err() != nil }), old)
	p.current = newSession(p, true)
	p.running.Go(func() { p.config.Log.Warn("ZooKeeper session lost", "error", cause) })
}

// connected notes that the ensemble is serving, and so will have expired any
// earlier session within its timeout.
func (p *Pool) connected(s *Session) {
	p.mu.Lock()
	retired := slices.Clone(p.retired)
	p.mu.Unlock()
	for _, old := range retired {
		if old != s {
			old.abandonBy(time.Now().Add(old.Timeout()))
		}
	}
}
