package faults

import (
	"context"
	"strings"

	"github.com/docent-go/docent/test/internal/dice"
	"github.com/docent-go/docent/test/internal/workload"
	"github.com/docent-go/docent/zktest"
)

// outsideFaults are an operator's doing. The history hears of them first, since the
// victim can only be told after the fact.
var outsideFaults = []fault{
	{"node deleted from outside", func(ctx context.Context, r *round, _ *site, d dice.Dice) error {
		return r.locks.DeleteNode(ctx, d)
	}},
	{"session closed from outside", func(_ context.Context, r *round, s *site, d dice.Dice) error {
		session := s.client.SessionID()
		if session == 0 {
			return workload.ErrMissed
		}
		if r.history.Closing(session); dice.Pick(d, r.ensemble.Members()).Expire(session) != nil {
			return workload.ErrMissed
		}
		return nil
	}},
	// The holder has had its last look at its lease, so only the server can refuse the write.
	{"node deleted while a guarded write is on its way", func(ctx context.Context, r *round, s *site, _ dice.Dice) error {
		match := func(q zktest.Request) bool { return guarded(q) && !strings.Contains(q.Path, workloadsDir) }
		return s.delay(ctx, match, func(node string) error { return r.locks.Usurp(ctx, node) })
	}},
}
