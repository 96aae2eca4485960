package etcdlock

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/connectivity"

	"github.com/docent-go/docent/backends/internal/engine"
	"github.com/docent-go/docent/internal/suspend"
)

var errExpired = errors.New("its etcd lease has expired or was revoked")

// longestDelay is well past the quarter of an hour for which TCP keeps resending a request.
const longestDelay = time.Hour

// A session is an etcd lease, renewed until etcd no longer knows it. It stands in
// for concurrency.Session, which does not say when a renewal was sent and so
// cannot give a deadline that is safely ahead of the server's.
type session struct {
	*Store
	id     clientv3.LeaseID
	alive  context.Context
	expire context.CancelFunc

	mu      sync.Mutex
	until   time.Time
	asked   suspend.Mark         // taken before the request on which until rests
	probe   string               // a key that the client's user may read
	slots   int                  // how many have been made
	free    []string             // the slots that no contender has
	retired map[string]time.Time // keys for which a request may still be on its way, and since when
}

// session returns the live session, making one if need be, with probe as the key to read.
func (s *Store) session(ctx context.Context, probe string) (*session, error) {
	select {
	case s.granting <- struct{}{}:
		defer func() { <-s.granting }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if ses := s.current.Load(); ses != nil && ses.alive.Err() == nil {
		return ses, nil
	}
	if s.engine.Open().Err() != nil { // Close ended that one, and a contender that moved on would leave its key in it.
		return nil, ErrClosed
	}
	asked := suspend.Now()
	sent := time.Now()
	granted, err := s.client.Grant(ctx, int64((s.engine.TTL+time.Second-1)/time.Second))
	if err != nil {
		return nil, err
	}
	ses := &session{Store: s, id: granted.ID, until: s.engine.Deadline(sent), asked: asked, retired: map[string]time.Time{}, probe: probe}
	ses.alive, ses.expire = context.WithCancel(s.engine.Open())
	s.current.Store(ses)
	s.engine.Go(ses.keepAlive)
	return ses, nil
}

func (s *session) validUntil() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.until
}

// fresh reports whether the session is sure to last long enough for a new hold to rest on it.
func (s *session) fresh() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Until(s.until) > s.engine.TTL/2 && !suspend.Since(s.asked)
}

// takeSlot returns an ending for a key that no other contender is using. Slots are
// used again, because etcd walks over every key ever deleted under a prefix when it
// lists it, until its history is compacted.
func (s *session) takeSlot() (slot string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.free) - 1; last >= 0 {
		slot, s.free = s.free[last], s.free[:last]
		return slot
	}
	s.slots++
	// The slash, a second one after the prefix's, shows the key to those who end the
	// lock's name with one.
	return fmt.Sprintf("/%x-%x", s.id, s.slots)
}

// freeSlot is for a contender whose key is deleted and whose every request was answered.
func (s *session) freeSlot(slot string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free = append(s.free, slot)
}

// retire is for any other contender. A late put could bring its key back, and a late
// delete would hit the next to use it.
func (s *session) retire(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retired[key] = time.Now()
}

// notePut records what the outcome of a put says about the session.
func (s *session) notePut(key string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.probe = key
	} else if errors.Is(err, rpctypes.ErrLeaseNotFound) {
		s.expire()
	}
}

func (s *session) keepAlive() {
	for engine.Sleep(s.alive, time.Until(s.engine.RenewAt(s.validUntil()))) {
		for failures := 0; s.alive.Err() == nil; failures++ {
			ctx, cancel := context.WithTimeout(s.alive, s.engine.Timeout)
			err := s.classify(s.renew(ctx))
			if err == nil {
				s.sweep(ctx)
				cancel()
				break
			}
			cancel()
			s.engine.Pause(s.alive, failures)
		}
	}
}

// renew moves the deadline. A leader that has been deposed, and does not know it
// yet, still answers keep-alives. So one counts only if a read, which takes a
// quorum, then finds the same Raft term.
func (s *session) renew(ctx context.Context) error {
	asked := suspend.Now()
	sent := time.Now()
	s.mu.Lock()
	probe := s.probe
	s.mu.Unlock()

	kept, err := s.client.KeepAliveOnce(ctx, s.id)
	if errors.Is(err, rpctypes.ErrLeaseNotFound) {
		s.expire()
	}
	if err != nil {
		return err
	}
	read, err := s.client.Get(ctx, probe, clientv3.WithCountOnly())
	if err != nil {
		return err
	}
	if read.Header.GetRaftTerm() != kept.GetRaftTerm() {
		return rpctypes.ErrLeaderChanged
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if until := s.engine.Deadline(sent); until.After(s.until) {
		s.until = until
		s.asked = asked
	}
	return nil
}

// sweep deletes retired keys. Nothing else would ever remove one whose put arrived
// late, since the session lives on.
func (s *session) sweep(ctx context.Context) {
	s.mu.Lock()
	inDoubt := len(s.retired) > 0
	s.mu.Unlock()
	if !inDoubt {
		return
	}
	attached, err := s.client.TimeToLive(ctx, s.id, clientv3.WithAttachedKeys())
	if err != nil {
		return
	}
	var landed []string
	s.mu.Lock()
	for _, key := range attached.Keys {
		if _, retired := s.retired[string(key)]; retired {
			landed, s.retired[string(key)] = append(landed, string(key)), time.Now()
		}
	}
	maps.DeleteFunc(s.retired, func(_ string, since time.Time) bool { return time.Since(since) > longestDelay })
	s.mu.Unlock()
	for _, key := range landed {
		_, _ = s.client.Delete(ctx, key) // or else the next sweep will
	}
}

// outage returns an error if etcd seems to be out of reach.
func (s *session) outage() error {
	if conn := s.client.ActiveConnection(); conn != nil && conn.GetState() != connectivity.Ready {
		return engine.Unavailable(errors.New("not connected"))
	}
	return s.engine.Overdue(s.engine.RenewAt(s.validUntil()))
}
