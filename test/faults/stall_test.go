package faults

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/test/internal/dice"
	"github.com/docent-go/docent/test/internal/history"
	"github.com/docent-go/docent/test/internal/workload"
	"github.com/docent-go/docent/zktest"
)

const (
	// shortStall ends before a client that waits for the leader gives up its connection.
	shortStall = timeout / 8
	// longStall ends before the leader expires the sessions that it no longer hears of.
	longStall = 5 * timeout / 8
)

// stallFollower stalls one direction of a follower's links, often for longer than a session lasts.
func stallFollower(name string, stall func(quorum, *zktest.Server) error) fault {
	return onEnsemble(name, func(ctx context.Context, q quorum, d dice.Dice) error {
		defer testkit.Rest(ctx, timeout/4+d.UpTo(5*timeout/4))
		return stall(q, dice.Pick(d, q.followers))
	})
}

// lockInStall plays a stalledLock in a round, whose other clients suffer it too.
func lockInStall(name string, shortest, longest time.Duration) fault {
	return fault{name, func(ctx context.Context, r *round, _ *site, d dice.Dice) error {
		return r.disturb(ctx, func(q quorum) error {
			dir := r.create(ctx, fmt.Sprint(r.root, "/stalled-", d.Uint64()), "")
			s := newStalledLock(r.t, q, dice.Pick(d, q.followers), r.history, dir)
			defer s.close()
			return s.play(ctx, shortest+d.UpTo(longest-shortest))
		})
	}}
}

func toldFirstAfterStall(t *testing.T, q quorum, stall time.Duration) {
	ctx, h := testkit.Context(t), record(t, 0, q.Ensemble)
	follower := q.followers[0]
	bystander := connect(t, longTimeout, follower)
	dir := testkit.Must(bystander.Create(ctx, testkit.Path(), nil))(t)

	s := newStalledLock(t, q, follower, h, dir)
	require.NoError(t, s.play(ctx, stall))
	workload.Judge(t, h)

	marker := testkit.Must(s.rival.Create(ctx, testkit.Path(), nil))(t)
	exists, _, err := bystander.Exists(ctx, marker)
	require.NoError(t, err, "the follower should still answer, or the holder had an easy warning")
	assert.False(t, exists, "the follower should be cut off")
	q.Heal() // so that the clients can close their sessions
}

// A stalledLock is a lock whose create commits although the leader has not heard of its
// session for some time.
//
// A follower reports its clients only in answer to the leader's pings. While the way from
// the leader is stalled it reports nobody, but it still passes writes on. If the way back
// is stalled before the backlog arrives, the client sees its write commit, and the reports
// never reach the leader. The session then expires one timeout after the stall began.
type stalledLock struct {
	quorum
	t        *testing.T
	follower *zktest.Server
	history  *history.History
	line     *history.Line
	// idle is on the follower. It holds no lease beforehand, so it sends no renewal whose
	// delay would warn it.
	idle *framework.Client
	// rival is on the leader.
	rival *framework.Client
}

// newStalledLock needs dir to exist, so that the lock takes a single write.
func newStalledLock(t *testing.T, q quorum, follower *zktest.Server, h *history.History, dir string) *stalledLock {
	return &stalledLock{
		quorum: q, t: t, follower: follower, history: h, line: h.Line(dir, 1),
		idle: connect(t, timeout, follower), rival: connect(t, longTimeout, q.leader),
	}
}

func (s *stalledLock) close() {
	_ = s.idle.Close()
	_ = s.rival.Close()
}

// play returns once the rival has the lock, and leaves the follower isolated. The idle
// client may or may not be granted the lock first: the history shows whether that was safe.
func (s *stalledLock) play(ctx context.Context, stall time.Duration) error {
	err := s.Stall(s.leader, s.follower)
	if err != nil {
		return err
	}
	testkit.Rest(ctx, stall)

	var locking sync.WaitGroup
	defer locking.Wait()
	attempt, giveUp := context.WithCancel(ctx)
	defer giveUp()
	waiting, done := context.WithCancel(ctx)
	locking.Go(func() {
		defer done()
		err := s.lock(attempt, "idle client", s.idle)
		if err != nil {
			assert.ErrorIs(s.t, err, context.Canceled, "the idle client should wait through the outage")
		}
	})
	s.awaitCreate(ctx)

	err = s.stallFrom(s.follower)
	defer s.history.CutOff("idle client")()
	err = errors.Join(err, s.Unstall(s.leader, s.follower))
	testkit.Rest(waiting, timeout/8)
	return errors.Join(err, s.isolate(s.follower, zktest.Silently), s.lock(ctx, "rival", s.rival))
}

// awaitCreate waits until the leader has the idle client's node. It gives up well before
// that client would, since a client that has noticed the stall sends no create.
func (s *stalledLock) awaitCreate(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, timeout/8)
	defer cancel()
	testkit.Eventually(ctx, func() bool {
		names, _, _ := s.rival.Children(ctx, s.line.Path)
		return len(names) > 0
	})
}

func (s *stalledLock) lock(ctx context.Context, name string, c *framework.Client) error {
	a := s.line.Call(name, "mutex", 1)
	held, err := mutex.New(c, s.line.Path).Lock(ctx)
	if err != nil {
		s.line.Fail(a, err)
		return err
	}
	s.line.Grant(a, held, workload.SessionOf(c))
	return nil
}
