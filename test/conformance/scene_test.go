package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/zktest"
)

// A scene is one test's lock on one store.
type scene struct {
	*testing.T
	store
	ctx     context.Context // ends if the test hangs
	ttl     time.Duration
	lock    string
	waiting func() int
}

// onEveryStore runs test against each store. The runs mostly wait, so they are
// not held to the limit on parallel tests.
func onEveryStore(t *testing.T, ttl time.Duration, test func(s scene)) {
	t.Parallel()
	var wg sync.WaitGroup
	for _, store := range stores {
		wg.Go(func() {
			t.Run(store.name, func(t *testing.T) {
				lock := testkit.Path()
				test(scene{t, store, testkit.Context(t), ttl, lock, store.waiters(t, store.addrs, lock)})
			})
		})
	}
	wg.Wait()
}

// direct returns a new client, connected and warm.
func (s scene) direct() client { return s.warm(s.connect(s.T, s.addrs, s.ttl)) }

// relayed returns a new client, connected and warm, and the network it is on.
func (s scene) relayed() (client, network) {
	n := s.network()
	return s.warm(s.connect(s.T, n.addrs(), s.ttl)), n
}

func (s scene) warm(c client) client {
	require.NoError(s, lease.Do(s.ctx, c.mutex(s.lock+"-warm"), func(context.Context) error { return nil }))
	return c
}

// A network has a relay for each of a store's servers.
type network []*zktest.TCPRelay

func (s scene) network() (n network) {
	for _, addr := range s.addrs {
		n = append(n, zktest.NewTCPRelay(s.T, addr))
	}
	return n
}

func (n network) addrs() (addrs []string) {
	n.each(func(r *zktest.TCPRelay) { addrs = append(addrs, r.Addr()) })
	return addrs
}

func (n network) each(do func(*zktest.TCPRelay)) {
	for _, relay := range n {
		do(relay)
	}
}

func (n network) heal() { n.each((*zktest.TCPRelay).Heal) }

func (n network) delay(oneWay time.Duration) {
	n.each(func(r *zktest.TCPRelay) { r.Delay(oneWay) })
}

func refuse(r *zktest.TCPRelay)  { r.Refuse(true) }
func silence(r *zktest.TCPRelay) { r.Silence(zktest.Both) }

// inEveryOutage runs test against each store, for a loud outage and a silent one.
func inEveryOutage(t *testing.T, ttl time.Duration, test func(s scene, cut func(*zktest.TCPRelay))) {
	t.Parallel()
	t.Run("refused", func(t *testing.T) { onEveryStore(t, ttl, func(s scene) { test(s, refuse) }) })
	t.Run("silent", func(t *testing.T) { onEveryStore(t, ttl, func(s scene) { test(s, silence) }) })
}

// hold takes the scene's lock.
func (s scene) hold(c client) *lease.Lease {
	s.Helper()
	l, err := c.mutex(s.lock).Lock(s.ctx)
	require.NoError(s, err)
	return l
}

// A wait is a call of Lock in the background.
type wait = testkit.Future[*lease.Lease]

func (s scene) wait(ctx context.Context, c client) *wait {
	return testkit.Go(s, func(context.Context) (*lease.Lease, error) { return c.mutex(s.lock).Lock(ctx) })
}

func failure(w *wait) error {
	_, err := w.Result()
	return err
}

// grantedInTurn releases each waiter's lease as it is granted, which must be in this order.
func (s scene) grantedInTurn(line ...*wait) {
	s.Helper()
	for ; len(line) > 0; line = line[1:] {
		testkit.Until(s, "one is granted", func() bool { return slices.ContainsFunc(line, (*wait).Done) })
		require.True(s, line[0].Done(), "a later waiter went first")
		require.NoError(s, line[0].Must(s).Release(s.ctx))
	}
}

// queue is wait for a lock that is held. It returns once the waiter is in line.
func (s scene) queue(ctx context.Context, c client) *wait {
	s.Helper()
	ahead := s.waiting()
	w := s.wait(ctx, c)
	s.untilWaiting(ahead + 1)
	return w
}

func (s scene) untilWaiting(n int) {
	s.Helper()
	testkit.Until(s, fmt.Sprint(n, " wait"), func() bool { return s.waiting() == n })
}

func (s scene) untilRenewed(l *lease.Lease) {
	s.Helper()
	deadline := l.ValidUntil()
	testkit.Until(s, "the deadline moves", func() bool { return !l.ValidUntil().Equal(deadline) })
	require.Greater(s, l.ValidUntil(), deadline)
}

// stillWaiting fails if w ends within d.
func (s scene) stillWaiting(w *wait, d time.Duration) {
	s.Helper()
	if time.Sleep(d); w.Done() {
		s.Fatalf("the wait ended with error %v", failure(w))
	}
}

func (s scene) within(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(s.ctx, d)
	s.Cleanup(cancel)
	return ctx
}

func (s scene) cancelled() context.Context {
	ctx, cancel := context.WithCancel(s.ctx)
	cancel()
	return ctx
}

// freeSoon fails unless c gets the lock sooner than an expiry could explain.
func (s scene) freeSoon(c client) {
	s.Helper()
	l, err := c.mutex(s.lock).Lock(s.within(s.ttl / 2))
	require.NoError(s, err, "something was left behind")
	require.NoError(s, l.Release(s.ctx))
}

// is fails unless err matches exactly the wanted ones of the errors that callers tell apart.
func (s scene) is(err error, want ...error) {
	s.Helper()
	var got []error
	for _, known := range []error{
		context.Canceled, context.DeadlineExceeded,
		lease.ErrBusy, lease.ErrUnavailable, lease.ErrLost, lease.ErrReleased, lease.ErrAlreadyHeld,
	} {
		if errors.Is(err, known) {
			got = append(got, known)
		}
	}
	require.ElementsMatch(s, want, got, "the error is: %v", err)
}
