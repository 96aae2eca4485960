package whole

import (
	"context"
	"errors"
	"time"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/test/internal/dice"
	"github.com/docent-go/docent/test/internal/workload"
	"github.com/docent-go/docent/zktest"
	"github.com/docent-go/docent/zktest/zkfake"
)

// outages keep a client from the servers, some for longer than its session lasts.
var outages = []fault{
	outage("connections refused", func(r *zkfake.Relay) { r.Refuse(true) }),
	outage("silence towards the server", func(r *zkfake.Relay) { r.Silence(zktest.ToServer) }),
	outage("silence towards the client", func(r *zkfake.Relay) { r.Silence(zktest.ToClient) }),
	outage("silence both ways", func(r *zkfake.Relay) { r.Silence(zktest.Both) }),
}

func outage(name string, begin func(*zkfake.Relay)) fault {
	return fault{name, func(ctx context.Context, r *round, s *site, d dice.Dice) error {
		begin(s.relay)
		mend := r.history.CutOff(s.name)
		testkit.Rest(ctx, d.UpTo(dice.Pick(d, []time.Duration{timeout / 3, 2 * timeout})))
		mend()
		s.relay.Heal()
		return nil
	}}
}

// losses break a connection, and let the client make another at once.
var losses = []fault{
	{"reset", func(_ context.Context, _ *round, s *site, _ dice.Dice) error {
		s.relay.Reset()
		return nil
	}},
	lose("requests lost", (*zkfake.Relay).DropRequests, anyRequest),
	lose("replies lost", (*zkfake.Relay).DropReplies, anyRequest),
	lose("writes lost", (*zkfake.Relay).DropRequests, isWrite),
	lose("replies to writes lost", (*zkfake.Relay).DropReplies, isWrite),
}

// A matcher recognises some requests.
type matcher = func(zktest.Request) bool

func anyRequest(zktest.Request) bool { return true }
func isWrite(q zktest.Request) bool  { return q.Write }

// lose drops a share of the matching messages for a while, so that it also strikes the
// requests with which a client recovers from the last loss.
func lose(name string, drop func(*zkfake.Relay, matcher), match matcher) fault {
	return fault{name, func(ctx context.Context, _ *round, s *site, d dice.Dice) error {
		length := d.UpTo(timeout / 2)
		share := dice.Pick(d, []int{5, 20, 50})
		dropped := false
		drop(s.relay, func(q zktest.Request) bool {
			hit := match(q) && d.Percent(share)
			dropped = dropped || hit
			return hit
		})
		testkit.Rest(ctx, length)
		drop(s.relay, nil)
		if !dropped {
			return workload.ErrMissed
		}
		return nil
	}}
}

// These two are an operator's doing. The history hears of them first, since the victim can
// only be told after the fact.
var (
	expiry = fault{"session closed from outside", func(ctx context.Context, r *round, s *site, _ dice.Dice) error {
		session := s.client.SessionID()
		if session == 0 {
			return workload.ErrMissed
		}
		r.history.Closing(session)
		err := r.ensemble.Expire(ctx, session)
		if errors.Is(err, zktest.ErrNoSession) {
			return workload.ErrMissed
		}
		return err
	}}
	deletion = fault{"lock node deleted from outside", func(ctx context.Context, r *round, _ *site, d dice.Dice) error {
		return r.locks.DeleteNode(ctx, d)
	}}
)
