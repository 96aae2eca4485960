//go:build !race

package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A bug replaces one piece of Docent's source.
type bug struct {
	name string
	// file is below internal.
	file, old, new string
	// rule matches the judge that has to catch it.
	rule string
}

var bugs = []bug{
	{
		"a lease is granted on a stale deadline", "liveness/liveness.go",
		"return t.Deadline().Sub(now) >= needed", "return needed > 0", "told first",
	},
	{
		"time alone proves that a follower has reported", "liveness/liveness.go",
		"t.proven = later(t.proven, r.reported)", "t.proven = later(t.proven, r.aged)", "told first",
	},
	{
		"the deadline leaves no time to stop", "liveness/liveness.go",
		"t.proven.Add(t.timeout - t.Grace())", "t.proven.Add(t.timeout)", "told first",
	},
	{
		"a writer misses Curator's downgrade", "line/machine/watch.go",
		"v.entryDeleted(i, !e.watched || !e.Docent())", "v.entryDeleted(i, !e.watched)", "exclusion|order",
	},
	{
		"a downgrade does not write to the old node first", "line/machine/downgrade.go",
		"ops := []proto.Op{{Kind: proto.Set, Path: t.path(t.nodes[0]), Version: proto.AnyVersion}}", "var ops []proto.Op", "exclusion|order",
	},
	{
		"only a writer looks for a downgraded reader", "line/machine/admit.go",
		"v.mayHideReader && !t.kind.Shared()", "v.mayHideReader && t.kind == contender.Writer", "exclusion|order",
	},
	{
		"a local waiter overtakes an exposed node", "line/machine/ticket.go",
		"return t.exposed || !t.machine()", "return !t.machine()", "order",
	},
	{
		"an acquisition counts as one permit", "line/contender/rule.go",
		"t.permits += c.Permits", "t.permits++", "exclusion|order",
	},
	{
		"a stale shared limit admits", "line/machine/admit.go",
		"return current", "return current || limit > 0", "exclusion",
	},
	{
		"a lock does not look for a semaphore", "line/machine/rival.go",
		"t.kind != contender.Permit && hasPermits", "t.kind != contender.Permit && hasPermits && false", "exclusion",
	},
	{
		"a grant does not wait for its token", "line/machine/admit.go",
		"case e.Exclusive() && t.czxid == 0:", "case false:", "tokens",
	},
	{
		"the backlog is overtaken", "line/machine/backlog.go",
		"if b.tickets.empty() && t.reserve(t.view.rank(t)) {", "if t.reserve(t.view.rank(t) + 1) {", "order",
	},
	{
		"only a ticket's first node needs room", "line/machine/claim.go",
		"session.EphemeralSize(t.creates...)", "session.EphemeralSize(t.creates[0])", "budget",
	},
	{
		"an unanswered create is taken as lost", "line/machine/create.go",
		"t.nodeState = createUnanswered", "t.nodeState = absent", "invariant|tokens|orphans",
	},
	{
		"nobody looks for a create that lands late", "line/machine/create.go",
		"t.view.scanForOrphans(t.id)", "", "orphans",
	},
	{
		"an interrupted delete is taken as done", "line/machine/remove.go",
		"case r.Err == nil, errors.Is(r.Err, zk.ErrNoNode):", "case r.Err == nil, errors.Is(r.Err, zk.ErrNoNode), r.Unanswered:", "orphans",
	},
	{
		"a failed batch of deletes is taken as done", "line/machine/batch.go",
		"if r.Err != nil {", "if r.Err != nil && !r.Unanswered {", "orphans|progress",
	},
	{
		"the directory's watch is trusted after a disconnect", "line/machine/machine.go",
		"v.directoryWatched = false", "", "promptness",
	},
	{
		"an admission is not announced behind a discounted node", "line/machine/listing.go",
		"v.forgetLastRemote()\n\t\t\tcontinue", "continue", "promptness",
	},
	{
		"a holder does not watch its node again after a disconnect", "line/machine/machine.go",
		"t.forgetSelfWatches()", "", "promptness",
	},
	{
		"a renewal wakes nobody", "line/machine/machine.go",
		"for v := range m.awaitingRenewal.all {", "for v := range new(list[*view]).all {", "promptness",
	},
	{
		"watches on its own nodes are not paced", "line/machine/selfwatch.go",
		"send := m.sendPaced", "send := m.send", "progress",
	},
	{
		"an unsent delete is taken as done", "line/machine/remove.go",
		"case r.Err == nil, errors.Is(r.Err, zk.ErrNoNode):", "case r.Err == nil, errors.Is(r.Err, zk.ErrNoNode), interrupted(r) && !r.Unanswered:", "orphans",
	},
	{
		"an unsent swap is taken as done", "line/machine/downgrade.go",
		"case interrupted(r):", "case interrupted(r):\nt.swapped()", "order|orphans|promptness",
	},
	{
		"a caller who leaves waits out an outage", "line/machine/remove.go",
		"t.reportRemoval(nil)", "", "promptness",
	},
	{
		"a removal is reported twice", "line/machine/remove.go",
		"t.removal.reported = true", "", "notices",
	},
	{
		"a try is refused behind anyone", "line/machine/admit.go",
		"case ahead.Admits(&e.Contender, t.limit):", "case ahead.Admits(&e.Contender, t.limit) && (i == 0 || !t.claim.Try):", "errors",
	},
	{
		"a try waits while no server can be reached", "line/machine/machine.go",
		"t.claim.Try || errors.Is(err, zk.ErrAuthFailed)", "errors.Is(err, zk.ErrAuthFailed)", "promptness",
	},
	{
		"the deadline is not kept fresh for whoever is next", "line/machine/view.go",
		"v.expect(next)", "v.expect(next && false)", "promptness",
	},
	{
		"a directory is never vacated", "line/machine/view.go",
		"m.outbox.next.Vacated = append(m.outbox.next.Vacated, v.dir)", "", "leak",
	},
	{
		"a holder's session is not renewed", "liveness/plan.go",
		"stake != Nothing && !t.renewal.underWay", "stake == Expected && !t.renewal.underWay", "needless loss",
	},
	{
		"the first in a line does not wait for room", "line/machine/backlog.go",
		"if t.claim.Try {", "if t.claim.Try || t.view.tickets.empty() && t.view.backlog.tickets.empty() {", "errors",
	},
	{
		"a path is taken to have no lock for good", "line/machine/rival.go",
		"return !now.Before(freeUntil) &&", "return freeUntil.IsZero() &&", "exclusion",
	},
	{
		"a full batch of deletes loses a ticket", "line/machine/machine.go",
		"case m.deletes.full():", "case m.deletes.full():\nm.deletes.tickets = m.deletes.tickets[1:]", "orphans|promptness",
	},
	{
		"a refused directory is reported as missing", "line/machine/create.go",
		"t.fail(directory.err)", "t.fail(r.Err)", "errors",
	},
	{
		"a node that may not be watched is taken as gone", "line/machine/watch.go",
		"case errors.Is(r.Err, zk.ErrNoNode):", "case errors.Is(r.Err, zk.ErrNoNode), errors.Is(r.Err, zk.ErrNoAuth):", "exclusion|order",
	},
	{
		"the watch on a rival is relied on for good", "line/machine/rival.go",
		"t.scheduleRivalRefresh(c)", "", "promptness|progress",
	},
}

// Each bug is compiled in through an overlay, so the source on disk stays as it is.
func TestPlantedBugsAreCaught(t *testing.T) {
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel() // Most of the time goes to linking, which uses one core.
			out, err := exec.CommandContext(t.Context(), "go", "run", "-overlay", b.overlay(t), ".", "-schedules", "30000").CombinedOutput()
			require.Error(t, err, "it was not caught")
			require.Regexp(t, `^schedule \d+ failed: (`+b.rule+`): `, string(out))
			verdict, _, _ := strings.Cut(string(out), "\n")
			t.Log(verdict)
		})
	}
}

// overlay returns the path of a file that tells the go command to use the changed source.
func (b bug) overlay(t *testing.T) string {
	original, err := filepath.Abs(filepath.Join("..", "..", "internal", b.file))
	require.NoError(t, err)
	source, err := os.ReadFile(original)
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(source), b.old), "%s must have the text to replace once", b.file)

	dir := t.TempDir()
	changed := filepath.Join(dir, "changed.go")
	require.NoError(t, os.WriteFile(changed, []byte(strings.Replace(string(source), b.old, b.new, 1)), 0o600))
	overlay, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{original: changed}})
	require.NoError(t, err)
	path := filepath.Join(dir, "overlay.json")
	require.NoError(t, os.WriteFile(path, overlay, 0o600))
	return path
}
