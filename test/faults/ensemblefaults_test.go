package faults

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/test/internal/dice"
	"github.com/docent-go/docent/zktest"
)

// A quorum is an ensemble at a moment when every member serves.
type quorum struct {
	*zktest.Ensemble
	leader    *zktest.Server
	followers []*zktest.Server
	// isolated, if set, is told of each member that has been cut off.
	isolated func(*zktest.Server)
}

func settled(ctx context.Context, e *zktest.Ensemble) (quorum, error) {
	for {
		followers, err := e.Followers(ctx)
		if err != nil {
			return quorum{}, err
		}
		leader, err := e.Leader(ctx)
		if err != nil || !slices.Contains(followers, leader) {
			return quorum{Ensemble: e, leader: leader, followers: followers}, err
		}
	}
}

func (q quorum) isolate(member *zktest.Server, how zktest.Isolation) error {
	return q.cutOff(member, q.Isolate(member, how))
}

// stallFrom holds back all that member sends to the others.
func (q quorum) stallFrom(member *zktest.Server) error {
	others := q.others(member)
	return q.cutOff(member, errors.Join(q.Stall(member, others[0]), q.Stall(member, others[1])))
}

// stallTo holds back all that the others send to member.
func (q quorum) stallTo(member *zktest.Server) error {
	others := q.others(member)
	return q.cutOff(member, errors.Join(q.Stall(others[0], member), q.Stall(others[1], member)))
}

// cutOff passes on the outcome of breaking a member's links, and reports a success to
// q.isolated. One broken direction is enough: either the leader hears nothing more of
// the member's clients, or they cannot learn that it has.
func (q quorum) cutOff(member *zktest.Server, err error) error {
	if err == nil && q.isolated != nil {
		q.isolated(member)
	}
	return err
}

func (q quorum) others(member *zktest.Server) []*zktest.Server {
	return slices.DeleteFunc(q.Members(), func(m *zktest.Server) bool { return m == member })
}

// breakQuorum parts every member from the others. The leader sees its links close.
func (q quorum) breakQuorum() error {
	return errors.Join(q.isolate(q.followers[0], zktest.OneSided), q.isolate(q.followers[1], zktest.OneSided))
}

// roll restarts the members one at a time, each once the last has rejoined.
func (q quorum) roll(ctx context.Context, order []*zktest.Server) error {
	for _, m := range order {
		if err := m.Restart(); err != nil {
			return err
		}
		if _, err := q.Followers(ctx); err != nil {
			return err
		}
	}
	return nil
}

// together does the same to several members at once.
func together(do func(*zktest.Server) error, members ...*zktest.Server) error {
	var group errgroup.Group
	for _, m := range members {
		group.Go(func() error { return do(m) })
	}
	return group.Wait()
}

var ensembleFaults = []fault{
	onEnsemble("leader killed", func(_ context.Context, q quorum, _ dice.Dice) error {
		return errors.Join(q.leader.Kill(), q.leader.Restart())
	}),
	onEnsemble("rolling restart", func(ctx context.Context, q quorum, d dice.Dice) error {
		return q.roll(ctx, dice.Shuffled(d, q.Members()))
	}),
	onEnsemble("follower isolated", func(ctx context.Context, q quorum, d dice.Dice) error {
		defer testkit.Rest(ctx, 3*timeout/2)
		return q.isolate(dice.Pick(d, q.followers), zktest.Silently)
	}),
	stallFollower("stall from the leader to a follower", quorum.stallTo),
	stallFollower("stall from a follower to the leader", quorum.stallFrom),
	lockInStall("lock taken in a short stall, and then a cut", timeout/16, shortStall),
	lockInStall("lock taken in a long stall, and then a cut", timeout/2, longStall),
	isolateLeader("leader isolated", zktest.Silently, 0),
	// It goes on answering while its successor expires its clients' sessions.
	isolateLeader("leader isolated, and only the followers told", zktest.OneSided, 5*timeout/4),
	loseQuorum("quorum lost for less than the timeout", 0, timeout/3),
	loseQuorum("quorum lost for more than the timeout", timeout, 3*timeout/2),
	onEnsemble("server frozen", func(ctx context.Context, q quorum, d dice.Dice) error {
		m := dice.Pick(d, q.Members())
		err := m.Pause()
		testkit.Rest(ctx, timeout/2+d.UpTo(3*timeout/2))
		return errors.Join(err, m.Resume())
	}),
}

// onEnsemble makes a fault that needs only the ensemble.
func onEnsemble(name string, inject func(context.Context, quorum, dice.Dice) error) fault {
	return fault{name, func(ctx context.Context, r *round, _ *site, d dice.Dice) error {
		return r.disturb(ctx, func(q quorum) error { return inject(ctx, q, d) })
	}}
}

// disturb calls inject on a whole ensemble, and returns when it is whole again.
func (r *round) disturb(ctx context.Context, inject func(quorum) error) error {
	q, err := settled(ctx, r.ensemble)
	if err != nil {
		return err
	}
	var mends []func()
	q.isolated = func(m *zktest.Server) { mends = append(mends, r.history.CutOff(r.tiedTo(m)...)) }
	err = inject(q)
	for _, mend := range mends {
		mend()
	}
	q.Heal()
	_, unsettled := settled(ctx, r.ensemble)
	return errors.Join(err, unsettled)
}

// isolateLeader lasts until the others have elected a leader, and then for linger.
func isolateLeader(name string, how zktest.Isolation, linger time.Duration) fault {
	return onEnsemble(name, func(ctx context.Context, q quorum, _ dice.Dice) error {
		if err := q.isolate(q.leader, how); err != nil {
			return err
		}
		_, err := q.Leader(ctx)
		testkit.Rest(ctx, linger)
		return err
	})
}

func loseQuorum(name string, shortest, longest time.Duration) fault {
	return onEnsemble(name, func(ctx context.Context, q quorum, d dice.Dice) error {
		defer testkit.Rest(ctx, shortest+d.UpTo(longest-shortest))
		return q.breakQuorum()
	})
}
