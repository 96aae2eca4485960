package conformance

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/zktest"
)

func TestACutOffHolderIsToldBeforeARivalIsGranted(t *testing.T) {
	inEveryOutage(t, short, func(s scene, cut func(*zktest.TCPRelay)) {
		c, n := s.relayed()
		rival := s.direct()
		old := s.hold(c)
		s.untilRenewed(old)

		n.each(cut)
		next := s.hold(rival)
		s.is(context.Cause(old.Context()), lease.ErrLost)
		if s.fenced {
			require.Greater(s, next.Token(), old.Token())
		}

		// Coming back and releasing does not touch the successor's lock.
		n.heal()
		require.ErrorIs(s, old.Release(s.ctx), lease.ErrLost)
		s.warm(c)
		_, err := c.mutex(s.lock).TryLock(s.ctx)
		s.is(err, lease.ErrBusy)
		require.NoError(s, next.Release(s.ctx))
		s.freeSoon(c)
	})
}

func TestTheDeadlineCountsFromTheRequestNotTheReply(t *testing.T) {
	onEveryStore(t, short, func(s scene) {
		const late = short / 10 // twice the margin that any store leaves
		c, n := s.relayed()
		rival := s.direct()
		n.each(func(r *zktest.TCPRelay) { r.Silence(zktest.ToClient) })
		w := s.wait(s.ctx, c)
		s.stillWaiting(w, late)
		n.heal()
		old := w.Must(s)
		n.each(silence)

		s.hold(rival)
		s.is(context.Cause(old.Context()), lease.ErrLost)
		n.heal()
	})
}

func TestABlipCostsNeitherTheLeaseNorThePlaceInLine(t *testing.T) {
	// A starved process adds to the outage, so what is left of the TTL has to be seconds.
	inEveryOutage(t, 2*short, func(s scene, cut func(*zktest.TCPRelay)) {
		c, n := s.relayed()
		rival := s.direct()
		l := s.hold(c)
		first := s.queue(s.ctx, c)
		second := s.queue(s.ctx, rival)

		n.each(cut)
		s.stillWaiting(second, s.ttl/4)
		n.heal()
		s.stillWaiting(second, s.ttl*3/4)

		require.NoError(s, l.Release(s.ctx))
		s.grantedInTurn(first, second)
	})
}

func TestAnUnreachableStoreIsNeitherBusyNorTheEndOfAWait(t *testing.T) {
	inEveryOutage(t, short, func(s scene, cut func(*zktest.TCPRelay)) {
		n := s.network()
		n.each(cut)
		c := s.connect(s.T, n.addrs(), s.ttl)
		patient := s.wait(s.ctx, c)

		_, err := c.mutex(s.lock).TryLock(s.within(s.ttl))
		s.is(err, lease.ErrUnavailable)
		_, err = c.mutex(s.lock).Lock(s.within(s.ttl / 4))
		s.is(err, context.DeadlineExceeded, lease.ErrUnavailable)

		s.stillWaiting(patient, moment)
		n.heal()
		require.NoError(s, patient.Must(s).Release(s.ctx))
	})
}

func TestAWaitThatEndsInAnOutageSaysSoAndLeavesTheLine(t *testing.T) {
	inEveryOutage(t, short, func(s scene, cut func(*zktest.TCPRelay)) {
		c, n := s.relayed()
		rival := s.direct()
		l := s.hold(rival)
		ctx, cancel := context.WithCancel(s.ctx)
		w := s.queue(ctx, c)

		n.each(cut)
		s.stillWaiting(w, s.ttl*2/5)
		cancel()
		s.is(failure(w), context.Canceled, lease.ErrUnavailable)

		n.heal()
		s.untilWaiting(0)
		require.NoError(s, l.Release(s.ctx))
		s.freeSoon(rival)
	})
}

func TestAReleaseDuringAnOutageIsFinishedInTheBackground(t *testing.T) {
	inEveryOutage(t, short, func(s scene, cut func(*zktest.TCPRelay)) {
		c, n := s.relayed()
		rival := s.direct()
		l := s.hold(c)
		n.each(cut)
		ctx := s.within(s.ttl / 2)
		require.NoError(s, l.Release(ctx))
		require.NoError(s, ctx.Err(), "Release waited for the store")
		n.heal()
		s.freeSoon(rival)
	})
}

func TestAnAcquireWhoseReplyIsLostHoldsOrLeavesNothing(t *testing.T) {
	onEveryStore(t, long, func(s scene) {
		c, n := s.relayed()
		rival := s.direct()
		for _, giveUp := range []bool{false, true} {
			n.each(func(r *zktest.TCPRelay) { r.Silence(zktest.ToClient) })
			ctx, cancel := context.WithCancel(s.ctx)
			w := s.wait(ctx, c)
			s.stillWaiting(w, moment)
			if giveUp {
				cancel()
				require.ErrorIs(s, failure(w), context.Canceled)
			}
			n.each((*zktest.TCPRelay).Reset)
			n.heal()
			if !giveUp {
				require.NoError(s, w.Must(s).Release(s.ctx))
			}
			cancel()
			s.freeSoon(rival)
			s.warm(c)
		}
	})
}

func TestAWaiterWhoseReplyIsLostKeepsItsPlace(t *testing.T) {
	onEveryStore(t, long, func(s scene) {
		c, n := s.relayed()
		rival := s.direct()
		l := s.hold(rival)
		n.each(func(r *zktest.TCPRelay) { r.Silence(zktest.ToClient) })
		first := s.queue(s.ctx, c)
		second := s.queue(s.ctx, rival)
		n.each((*zktest.TCPRelay).Reset)
		n.heal()
		s.warm(c)
		s.stillWaiting(first, moment)

		require.NoError(s, l.Release(s.ctx))
		s.grantedInTurn(first, second)
	})
}

func TestAReleaseWhoseReplyIsLostIsNoLoss(t *testing.T) {
	onEveryStore(t, long, func(s scene) {
		c, n := s.relayed()
		rival := s.direct()
		l := s.hold(c)
		n.each(func(r *zktest.TCPRelay) { r.Silence(zktest.ToClient) })
		released := testkit.Go(s, func(ctx context.Context) (struct{}, error) { return struct{}{}, l.Release(ctx) })
		s.hold(rival)
		n.each((*zktest.TCPRelay).Reset)
		n.heal()
		released.Must(s)
	})
}

func TestAnExpiredWaiterIsNeverGrantedAndRejoins(t *testing.T) {
	onEveryStore(t, short, func(s scene) {
		c, n := s.relayed()
		l := s.hold(s.direct())
		expired := s.queue(s.ctx, c)
		behind := s.queue(s.ctx, s.direct())

		n.each(silence)
		require.NoError(s, l.Release(s.cancelled()))
		l = behind.Must(s)
		n.heal()
		s.warm(c)
		s.untilWaiting(1)
		require.NoError(s, context.Cause(l.Context()))
		s.stillWaiting(expired, moment)

		require.NoError(s, l.Release(s.ctx))
		if token := expired.Must(s).Token(); s.fenced {
			require.Greater(s, token, l.Token())
		}
	})
}

func TestCloseDoesNotWaitForAnUnreachableStore(t *testing.T) {
	inEveryOutage(t, short, func(s scene, cut func(*zktest.TCPRelay)) {
		c, n := s.relayed()
		l := s.hold(c)
		w := s.queue(s.ctx, c)
		n.each(cut)

		start := time.Now()
		require.NoError(s, c.Close())
		require.Less(s, time.Since(start), s.ttl)
		s.is(context.Cause(l.Context()), lease.ErrLost)
		require.Error(s, failure(w))
	})
}
