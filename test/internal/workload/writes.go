package workload

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
)

// A ledger has, for each write, whether it is sure to have been applied or only may have been.
// A write that is not in it must not have been.
type ledger struct {
	mu   sync.Mutex
	sure map[string]bool
}

// note records how the write of an id ended. The client's retries are limited, so an outage
// may fail it.
func (l *ledger) note(t *testing.T, id string, err error) {
	unknown := errors.Is(err, framework.ErrOutcomeUnknown)
	if err != nil && !unknown {
		outage := errors.Is(err, lease.ErrUnavailable) || errors.Is(err, framework.ErrSessionLost)
		assert.True(t, outage || errors.Is(err, context.Canceled), "a write failed: %v", err)
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sure[id] = !unknown
}

// startWrites makes the client's own writes from every client: sequential creates that are
// bare, protected, or part of a transaction with a receipt, and sets without a version. Any of
// them would show if it were repeated. Each must be applied once if it succeeded, at most once if
// its outcome is unknown, and otherwise not at all.
func startWrites(t *testing.T, s Stage) (run, verify func(context.Context)) {
	items, receipts, target := s.Root+"/items", s.Root+"/receipts", s.Root+"/target"
	for _, p := range []string{items, receipts, target} {
		testkit.Must(s.Observer.Create(t.Context(), p, nil))(t)
	}
	creates := &ledger{sure: map[string]bool{}}
	sets := &ledger{sure: map[string]bool{}}

	create := func(opts ...framework.WriteOption) func(context.Context, *framework.Client, string) {
		return func(ctx context.Context, c *framework.Client, id string) {
			_, err := c.Create(ctx, items+"/"+id+"-", nil, opts...)
			creates.note(t, id, err)
		}
	}
	commit := func(ctx context.Context, c *framework.Client, id string) {
		results, err := c.Commit(ctx,
			framework.CreateOp(items+"/"+id+"-", nil, framework.Sequential()),
			framework.CreateOp(receipts+"/r", nil, framework.Ephemeral(), framework.Protected()))
		creates.note(t, id, err)
		if err == nil {
			// Whatever this returns, the receipt must be gone in the end.
			_ = c.Delete(ctx, results[1].Path, framework.Guaranteed())
		}
	}
	set := func(ctx context.Context, c *framework.Client, id string) {
		_, err := c.Set(ctx, target, []byte("same"))
		sets.note(t, id, err)
	}
	kinds := []func(context.Context, *framework.Client, string){
		create(framework.Sequential()), create(framework.Sequential(), framework.Protected()), commit, set,
	}

	var turn atomic.Int64
	run = writers(s, func(ctx context.Context, c *framework.Client) {
		kinds[turn.Add(1)%int64(len(kinds))](ctx, c, rand.Text())
	})
	return run, func(ctx context.Context) {
		// The observer's reads come after its own write, so they see every write that has returned.
		stat := testkit.Must(s.Observer.Set(ctx, target, nil))(t)
		sets.judgeCount(t, int(stat.Version)-1)
		names, _, err := s.Observer.Children(ctx, items)
		require.NoError(t, err)
		creates.judgeNodes(t, names)
		testkit.Children(t, s.Observer, receipts, 0)
	}
}

// judgeCount judges writes of which only the number that were applied is known.
func (l *ledger) judgeCount(t *testing.T, applied int) {
	sure := 0
	for _, isSure := range l.sure {
		if isSure {
			sure++
		}
	}
	t.Logf("writes: %d sets, %d in doubt, %d applied", sure, len(l.sure)-sure, applied)
	assert.Positive(t, sure)
	assert.GreaterOrEqual(t, applied, sure, "a set was lost")
	assert.LessOrEqual(t, applied, len(l.sure), "a set was applied twice")
}

// judgeNodes judges creates by the names that they made, which end in an id, a dash and a number.
func (l *ledger) judgeNodes(t *testing.T, names []string) {
	made := map[string]bool{}
	for _, name := range names {
		parts := strings.Split(name, "-")
		id := parts[len(parts)-2]
		_, possible := l.sure[id]
		assert.True(t, possible, "a create that failed made %s", name)
		assert.False(t, made[id], "a create was applied twice, once as %s", name)
		made[id] = true
	}
	assert.NotEmpty(t, made)
	for id, sure := range l.sure {
		assert.True(t, made[id] || !sure, "a create that succeeded made no node")
	}
}
