package zkfake

import (
	"context"
	"fmt"

	"github.com/docent-go/docent/zktest"
)

// Leader waits until a server leads and is in touch with a quorum, and returns it. A
// standalone server leads while it serves.
func (e *Ensemble) Leader(ctx context.Context) (*Server, error) {
	var leader *Server
	err := e.driver.await(ctx, func() bool {
		leader, _ = e.quorum()
		return leader != nil
	})
	if err != nil {
		return nil, fmt.Errorf("zkfake: no leader: %w", err)
	}
	return leader, nil
}

// Followers waits until every server that is neither stopped nor isolated serves clients under
// one leader, with no stall between the two, and returns those that follow.
func (e *Ensemble) Followers(ctx context.Context) ([]*Server, error) {
	var leader *Server
	var followers []*Server
	err := e.driver.await(ctx, func() bool {
		for _, m := range e.members {
			if !m.stopped && !m.isolated && !e.model.InQuorum(m.index) {
				return false
			}
		}
		leader, followers = e.quorum()
		return leader != nil
	})
	if err != nil {
		return nil, fmt.Errorf("zkfake: the ensemble did not settle: %w", err)
	}
	return followers, nil
}

// quorum returns the leader and the followers that are in touch with it, if they are a majority.
func (e *Ensemble) quorum() (leader *Server, followers []*Server) {
	index, led := e.model.Leader()
	for _, m := range e.members {
		if m.index != index && e.model.InQuorum(m.index) {
			followers = append(followers, m)
		}
	}
	if !led || 1+len(followers) <= len(e.members)/2 {
		return nil, nil
	}
	return e.members[index], followers
}

// Isolate cuts a server from the others until [Ensemble.Heal], while its clients still reach it.
func (e *Ensemble) Isolate(member *Server, how zktest.Isolation) {
	index := e.indexOf(member)
	e.driver.do(func() {
		member.isolated = true
		for other := range e.members {
			switch {
			case other == index:
			case how == zktest.OneSided:
				e.model.Break(other, index)
			default:
				e.model.Cut(other, index)
			}
		}
	})
}

// Stall holds back all that one server sends to another, until [Ensemble.Unstall] or
// [Ensemble.Heal]. The opposite direction stays as it is. Neither server is told, and they
// give up on each other only when syncLimit runs out.
func (e *Ensemble) Stall(from, to *Server) {
	e.driver.do(func() { e.model.Stall(e.indexOf(from), e.indexOf(to)) })
}

// Unstall ends the stall from one server to another, and what was held back arrives in order.
// Other stalls stay, and an isolated server stays cut off.
func (e *Ensemble) Unstall(from, to *Server) {
	e.driver.do(func() { e.model.Unstall(e.indexOf(from), e.indexOf(to)) })
}

// Heal ends every isolation and every stall. Stopped servers and the faults of relays stay. To
// wait until the servers have rejoined, call [Ensemble.Followers].
func (e *Ensemble) Heal() {
	e.driver.do(func() {
		for _, m := range e.members {
			m.isolated = false
		}
		e.model.Heal()
	})
}

func (e *Ensemble) indexOf(member *Server) int {
	if member.ensemble != e {
		panic("zkfake: the server is not a member of this ensemble")
	}
	return member.index
}
