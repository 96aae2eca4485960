package faults

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/test/internal/dice"
	"github.com/docent-go/docent/test/internal/workload"
	"github.com/docent-go/docent/zktest"
)

var (
	expiry = silence("silence past the timeout", zktest.Both, 5*timeout/4, 7*timeout/4)

	linkFaults = []fault{
		{"reset", func(_ context.Context, _ *round, s *site, _ dice.Dice) error {
			s.each((*zktest.Relay).Reset)
			return nil
		}},
		outage("connections refused", 0, timeout, func(r *zktest.Relay) { r.Refuse(true) }),
		silence("silence towards the server", zktest.ToServer, 0, 3*timeout/2),
		silence("silence towards the client", zktest.ToClient, 0, 3*timeout/2),
		silence("silence both ways", zktest.Both, 0, timeout),
		expiry,
	}
)

func outage(name string, shortest, longest time.Duration, begin func(*zktest.Relay)) fault {
	return fault{name, func(ctx context.Context, r *round, s *site, d dice.Dice) error {
		s.each(begin)
		mend := r.history.CutOff(s.name)
		testkit.Rest(ctx, shortest+d.UpTo(longest-shortest))
		mend()
		s.each((*zktest.Relay).Heal)
		return nil
	}}
}

func silence(name string, way zktest.Direction, shortest, longest time.Duration) fault {
	return outage(name, shortest, longest, func(r *zktest.Relay) { r.Silence(way) })
}

// A step recognises one kind of request.
type step = func(zktest.Request) bool

// inLine matches a request about a lock's nodes, alone or as the first of a transaction.
func inLine(op zktest.Op) step {
	return func(q zktest.Request) bool {
		return strings.Contains(q.Path, workload.LanesDir) && (q.Op == op || len(q.Ops) > 0 && q.Ops[0] == op)
	}
}

func transaction(ops ...zktest.Op) step {
	return func(q zktest.Request) bool { return slices.Equal(q.Ops, ops) }
}

var (
	creation  = inLine(zktest.OpCreate)
	deletion  = inLine(zktest.OpDelete)
	guarded   = transaction(zktest.OpCheck, zktest.OpSetData)
	downgrade = transaction(zktest.OpSetData, zktest.OpCreate, zktest.OpDelete)

	// lineTraps break the connection at each step of an acquire and a release.
	lineTraps = []fault{
		dropReply("directory", inLine(zktest.OpCreateContainer)),
		dropReply("create", creation),
		dropReply("listing", inLine(zktest.OpGetChildren2)),
		dropReply("watch", inLine(zktest.OpGetData)),
		dropReply("admission", func(q zktest.Request) bool { return q.Op == zktest.OpSetData && inLine(q.Op)(q) }),
		dropReply("downgrade", downgrade),
		dropReply("delete", deletion),
		dropRequest("create", creation),
		dropRequest("downgrade", downgrade),
		dropRequest("delete", deletion),
	}
)

func trapFaults() []fault {
	return append(slices.Clone(lineTraps),
		dropReply("keep-alive sync", zktest.Is(zktest.OpPing)),
		dropReply("renewal", transaction(zktest.OpCheck)),
		dropReply("guarded write", guarded),
		fault{"dropped reply: handshake", func(ctx context.Context, _ *round, s *site, _ dice.Dice) error {
			return s.trap(ctx, func(r *zktest.Relay) <-chan struct{} {
				defer r.Reset()
				return r.DropReply(func(q zktest.Request) bool { return q.Op == zktest.OpHandshake })
			})
		}},
		// The client may give up on the connection, and the create arrive after it has looked for its node.
		fault{"delayed request: create", func(ctx context.Context, _ *round, s *site, d dice.Dice) error {
			return s.delay(ctx, creation, func(string) error {
				testkit.Rest(ctx, d.UpTo(timeout/2))
				return nil
			})
		}},
		dropReply("another recipe's write", func(q zktest.Request) bool {
			return q.Write && strings.Contains(q.Path, workloadsDir)
		}),
	)
}

func dropReply(name string, match step) fault {
	return drop("dropped reply: "+name, match, (*zktest.Relay).DropReply)
}

func dropRequest(name string, match step) fault {
	return drop("dropped request: "+name, match, (*zktest.Relay).DropRequest)
}

func drop(name string, match step, set func(*zktest.Relay, step) <-chan struct{}) fault {
	return fault{name, func(ctx context.Context, _ *round, s *site, _ dice.Dice) error {
		return s.trap(ctx, func(r *zktest.Relay) <-chan struct{} { return set(r, match) })
	}}
}

// trap sets a trap on each of the site's relays, and waits a while for one to spring.
func (s *site) trap(ctx context.Context, set func(*zktest.Relay) <-chan struct{}) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer s.each((*zktest.Relay).Disarm)
	var sprung [3]<-chan struct{}
	for i, r := range s.relays {
		sprung[i] = set(r)
	}
	select {
	case <-sprung[0]:
	case <-sprung[1]:
	case <-sprung[2]:
	case <-ctx.Done():
		return workload.ErrMissed
	}
	return nil
}

// delay keeps back one of the site's requests while meanwhile runs, which is given its path.
func (s *site) delay(ctx context.Context, match step, meanwhile func(path string) error) error {
	var caught atomic.Pointer[string]
	var releases []func()
	defer func() {
		for _, release := range releases {
			release()
		}
	}()
	err := s.trap(ctx, func(r *zktest.Relay) <-chan struct{} {
		held, release := r.HoldRequest(func(q zktest.Request) bool { return match(q) && caught.CompareAndSwap(nil, &q.Path) })
		releases = append(releases, release)
		return held
	})
	if err != nil {
		return err
	}
	return meanwhile(*caught.Load())
}
