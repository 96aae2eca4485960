package session

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/docent-go/docent/internal/liveness"
	"github.com/docent-go/docent/internal/proto"
	"github.com/docent-go/docent/internal/suspend"
)

// A Tenant keeps state that lasts as long as one session. Its methods are called
// without the session's mutex and must not block.
type Tenant interface {
	// Up is called for each connection, and Down when it has broken and before its
	// calls fail. No watch survives Down.
	Up()
	Down()
	// Event reports every watch event, whoever set the watch.
	Event(proto.Event)
	// Unreachable reports that each server has been tried once more, in vain.
	Unreachable(error)
	// Renewed follows a failed Session.Hold, when it is worth trying again.
	Renewed()
	// RoomFreed follows a failed Session.Reserve, when it is worth trying again.
	RoomFreed()
	// Ended must end every lease before it returns. The session is closed afterwards.
	Ended(cause error)
}

type noTenant struct{}

func (noTenant) Up()               {}
func (noTenant) Down()             {}
func (noTenant) Event(proto.Event) {}
func (noTenant) Unreachable(error) {}
func (noTenant) Renewed()          {}
func (noTenant) RoomFreed()        {}
func (noTenant) Ended(error)       {}

// A Session is one ZooKeeper session, across any number of connections.
type Session struct {
	pool   *Pool
	config *Config

	// ctx ends when there is nothing more to say to any server.
	ctx  context.Context
	stop context.CancelFunc
	// done is closed once the session has ended and its successor, if any, exists.
	done chan struct{}
	// kick makes the keeper plan again.
	kick    chan struct{}
	running sync.WaitGroup // goroutines other than the keeper

	mu       sync.Mutex
	id       int64
	password []byte
	seen     int64         // the latest zxid in any reply
	link     *link         // nil while disconnected
	trouble  error         // why link is nil
	changed  chan struct{} // closed and replaced when link, trouble or cause changes
	tenant   Tenant

	flow    flow
	xid     int32  // of the latest call
	calls   uint64 // submitted so far
	watches watches
	budget  ledger

	life       liveness.Tracker
	awake      suspend.Mark // from before the first handshake
	wake       time.Time    // when the keeper looks next
	holds      int
	heldLately bool // there has been a Hold since the keeper last looked
	expects    int
	wanted     bool // a Hold has failed and awaits a commit
	unsynced   bool // a write may be under way that this session's reads could miss

	alone         bool                // the server is known to be part of no ensemble
	undrained     []string            // servers that may hold an unanswered write
	cannotUnwatch bool                // the server cannot remove watches
	addresses     map[string][]string // of each host, when it was last looked up

	cause   error     // non-nil once ended
	closeAt time.Time // when the server may be told; zero until the leases have ended
	closed  *link     // the connection on which it was told
	giveUp  time.Time // when to stop trying to tell it; zero for never
}

// newSession starts connecting. A successor commits a write before anything else,
// so that it cannot read older state than the session before it did.
func newSession(pool *Pool, successor bool) *Session {
	s := &Session{
		pool: pool, config: &pool.config, tenant: noTenant{}, trouble: ErrOffline, unsynced: successor,
		done: make(chan struct{}), kick: make(chan struct{}, 1), changed: make(chan struct{}),
	}
	s.addresses = map[string][]string{}
	s.flow.window = firstWindow
	s.budget = newLedger(s.config.MaxRequest)
	s.life = liveness.New(s.config.SessionTimeout)
	s.ctx, s.stop = context.WithCancel(context.Background())

	s.running.Go(s.connect)
	pool.running.Go(func() {
		s.keep()
		s.running.Wait()
	})
	return s
}

// ID returns the session's id, or 0 before its first connection.
func (s *Session) ID() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.id
}

// Timeout returns the negotiated timeout, or before that the one asked for.
func (s *Session) Timeout() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.life.Timeout()
}

// Done is closed when the session has ended.
func (s *Session) Done() <-chan struct{} { return s.done }

// Err returns why the session ended, matching ErrSessionLost or ErrClosed, or nil.
func (s *Session) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cause
}

// Attach returns the session's tenant, which the first call makes.
func (s *Session) Attach(create func(*Session) Tenant) Tenant {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tenant == (noTenant{}) {
		s.tenant = create(s)
	}
	return s.tenant
}

// Await waits for a connection. It fails if the session ends, the servers refuse
// the credentials, or ctx ends, and then says why each server could not be used.
func (s *Session) Await(ctx context.Context) error {
	for {
		s.mu.Lock()
		err, changed := s.usable(), s.changed
		s.mu.Unlock()
		if !Transient(err) {
			return err
		}
		if ctx.Err() != nil {
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// Trouble returns nil if the session is connected and being answered.
func (s *Session) Trouble() error {
	const overdue = 250 * time.Millisecond
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.usable(); err != nil {
		return err
	}
	if s.life.Silence(time.Now()) > overdue {
		return fmt.Errorf("%w: %s is not answering", ErrOffline, s.link.server)
	}
	return nil
}

func (s *Session) usable() error {
	if s.cause != nil {
		return s.cause
	}
	return s.trouble
}

func (s *Session) broadcast() {
	close(s.changed)
	s.changed = make(chan struct{})
	s.wakeKeeper()
}

// up is called by a link's reader before it reads any reply.
func (s *Session) up(l *link) {
	s.mu.Lock()
	if s.id == 0 {
		s.awake = l.awake
	}
	s.link = l
	s.trouble = nil
	s.id = l.greeting.Session
	s.password = l.greeting.Password
	s.flow.roundTrip = l.roundTrip
	s.seen = max(s.seen, l.zxid)
	s.life.Connect(l.greeted, l.greeting.Timeout)
	s.broadcast()
	if s.cause != nil {
		s.mu.Unlock()
		return
	}
	// A session's reads wait for its earlier writes, and writes commit in order, so
	// whatever follows this one sees any that went unanswered. Sync would not do: on
	// the leader it does not wait for proposals that came through a follower.
	if s.unsynced || s.stake() != liveness.Nothing {
		s.renew(time.Now())
	}
	s.pool.states.publish(Connected)
	tenant := s.tenant
	s.mu.Unlock()

	tenant.Up()
	s.pool.connected(s)
	s.config.Log.Info("connected to ZooKeeper", "server", l.server,
		"session", fmt.Sprintf("%#x", l.greeting.Session), "timeout", l.greeting.Timeout)
}

// down is called by a link's reader as its last act.
func (s *Session) down(l *link, cause error) {
	s.mu.Lock()
	s.link = nil
	s.trouble = roundError{fmt.Errorf("%s: %w", l.server, cause)}
	s.life.Disconnect()
	s.broadcast()
	interrupted := ErrInterrupted
	if errors.Is(cause, proto.ErrMalformed) { // That is no passing trouble, so the callers should see it.
		interrupted = fmt.Errorf("%w: %w", ErrInterrupted, cause)
	}
	fail := s.abandonCalls(interrupted, ErrOffline)
	s.noteUnanswered(l)
	live := s.cause == nil
	tenant := s.tenant
	if live {
		s.pool.suspects.connectionBroke(s.flow.inFlight, time.Now())
		s.pool.states.publish(Suspended)
	}
	s.flow.disconnect()
	s.mu.Unlock()

	if live {
		tenant.Down()
	}
	fail()
	if live {
		s.config.Log.Warn("disconnected from ZooKeeper", "server", l.server, "error", cause)
	}
}

// unreachable is called by the dialer after each failed attempt.
func (s *Session) unreachable(err roundError, roundOver bool) {
	s.mu.Lock()
	// Part of a round must not replace a whole one's causes, nor give a verdict
	// on the credentials that another server could overturn.
	known, _ := errors.AsType[roundError](s.trouble)
	if roundOver || len(err) >= len(known) && Transient(err) && Transient(s.trouble) {
		s.trouble = err
		s.broadcast()
	}
	tenant := s.tenant
	s.mu.Unlock()
	if !roundOver {
		return
	}
	tenant.Unreachable(err)
	select {
	case <-s.pool.closing:
		s.end(ErrClosed, 0)
		s.stop()
	default:
	}
}
