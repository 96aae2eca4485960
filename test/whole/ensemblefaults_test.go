package whole

import (
	"context"
	"slices"
	"time"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/test/internal/dice"
	"github.com/docent-go/docent/zktest"
	"github.com/docent-go/docent/zktest/zkfake"
)

// A quorum is an ensemble at a moment when every running server serves. The followers are
// in random order. There is only one if the other has been stopped.
type quorum struct {
	*zkfake.Ensemble
	leader    *zkfake.Server
	followers []*zkfake.Server
}

// partitions break the links between servers. Their clients still reach them.
var partitions = []fault{
	partition("follower isolated", func(q quorum) []*zkfake.Server {
		q.Isolate(q.followers[0], zktest.Silently)
		return q.followers[:1]
	}),
	partition("leader isolated", func(q quorum) []*zkfake.Server {
		q.Isolate(q.leader, zktest.Silently)
		return []*zkfake.Server{q.leader}
	}),
	// It goes on answering while its successor expires its clients' sessions.
	partition("leader isolated, and only the followers told", func(q quorum) []*zkfake.Server {
		q.Isolate(q.leader, zktest.OneSided)
		return []*zkfake.Server{q.leader}
	}),
	partition("quorum lost", func(q quorum) []*zkfake.Server {
		for _, follower := range q.followers {
			q.Isolate(follower, zktest.OneSided)
		}
		return q.followers
	}),
	// A stall cuts nobody off for sure, since a restart may give the follower another leader.
	partition("stall from the leader to a follower", func(q quorum) []*zkfake.Server {
		q.Stall(q.leader, q.followers[0])
		return nil
	}),
	partition("stall from a follower to the leader", func(q quorum) []*zkfake.Server {
		q.Stall(q.followers[0], q.leader)
		return nil
	}),
	// The follower's clients see their writes commit, although the leader has had no report of
	// their sessions since the first stall began.
	{"stall to a follower, and then only from it", func(ctx context.Context, r *round, _ *site, d dice.Dice) error {
		q, err := r.settled(ctx, d)
		if err != nil {
			return err
		}
		defer q.Heal()
		follower := q.followers[0]
		q.Stall(q.leader, follower)
		testkit.Rest(ctx, d.UpTo(dice.Pick(d, []time.Duration{timeout / 8, 5 * timeout / 8})))
		q.Stall(follower, q.leader)
		q.Unstall(q.leader, follower)
		testkit.Rest(ctx, d.UpTo(3*timeout/2))
		return nil
	}},
}

// partition makes a fault of begin, which returns the servers that it has cut off.
func partition(name string, begin func(quorum) []*zkfake.Server) fault {
	return fault{name, func(ctx context.Context, r *round, _ *site, d dice.Dice) error {
		q, err := r.settled(ctx, d)
		if err != nil {
			return err
		}
		mend := r.history.CutOff(r.tiedTo(begin(q))...)
		testkit.Rest(ctx, d.UpTo(dice.Pick(d, []time.Duration{timeout / 3, 2 * timeout, syncLimit + timeout})))
		mend()
		q.Heal()
		return nil
	}}
}

// restarts do not wait for a whole ensemble, so they also strike during a partition.
var restarts = []fault{
	{"server restarted", func(ctx context.Context, r *round, _ *site, d dice.Dice) error {
		restart(ctx, dice.Pick(d, r.ensemble.Members()), d)
		return nil
	}},
	{"leader restarted", func(ctx context.Context, r *round, _ *site, d dice.Dice) error {
		leader, err := r.ensemble.Leader(ctx)
		if err == nil {
			restart(ctx, leader, d)
		}
		return err
	}},
}

func restart(ctx context.Context, server *zkfake.Server, d dice.Dice) {
	server.Stop()
	testkit.Rest(ctx, d.UpTo(timeout))
	server.Restart()
}

func (r *round) settled(ctx context.Context, d dice.Dice) (quorum, error) {
	for {
		followers, err := r.ensemble.Followers(ctx)
		if err != nil {
			return quorum{}, err
		}
		leader, err := r.ensemble.Leader(ctx)
		// A restart between the two calls may have made a follower the leader.
		if err != nil || !slices.Contains(followers, leader) {
			return quorum{r.ensemble, leader, dice.Shuffled(d, followers)}, err
		}
	}
}

// tiedTo returns the names of the sites that know only one of these servers.
func (r *round) tiedTo(servers []*zkfake.Server) (names []string) {
	for _, s := range slices.Concat(r.sites, r.idle) {
		if slices.Contains(servers, s.only) {
			names = append(names, s.name)
		}
	}
	return names
}
