package main

import (
	"bytes"
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/test/bench/worker"
)

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, workerFlag) {
		main()
		return
	}
	goleak.VerifyTestMain(m)
}

func find(t *testing.T, name string) (table, workload) {
	t.Helper()
	for _, table := range tables {
		if i := slices.IndexFunc(table.workloads, func(w workload) bool { return w.name == name }); i >= 0 {
			return table, table.workloads[i]
		}
	}
	require.FailNow(t, "no such workload", name)
	return table{}, workload{}
}

func TestOnRealServers(t *testing.T) {
	s, err := parse(strings.Fields("-max 3 -runs 1 -duration 10ms -warmup 0"))
	require.NoError(t, err)
	lab := newLab(s)
	defer lab.close()

	for _, name := range []string{"acquire/mutex", "handoff/8", "semaphore/1000", "counter", "cache", "redis/wait"} {
		t.Run(name, func(t *testing.T) {
			table, w := find(t, name)
			var out bytes.Buffer
			require.NoError(t, report(t.Context(), lab, table, w, zones, &out))
			assert.Equal(t, 1+len(w.peers), strings.Count(out.String(), w.figure.unit), "a figure for each contender: %s", &out)
			assert.Regexp(t, `(yes|no, by \d+%)\n$`, out.String())
		})
	}

	// A read lock in a room for one is a lock that does not exclude.
	for _, c := range []worker.Contender{worker.Docent, worker.Curator} {
		for _, shape := range []worker.Shape{worker.Cycle, worker.Handoff} {
			t.Run("catches two holders/"+string(c)+"/"+string(shape), func(t *testing.T) {
				broken := workload{job: job{Shape: shape, Kind: worker.Read, Clients: 2, Hold: hold}}
				_, err := lab.runOnce(t.Context(), broken, c, time.Minute)
				assert.ErrorContains(t, err, "exclusion violated")
			})
		}
	}
}

func TestJudgesAgainstTheBestPeer(t *testing.T) {
	runs := map[worker.Contender][]float64{
		worker.Docent: {2, 3, 100}, worker.Curator: {12}, worker.ZK: {6}, worker.Floor: {2.5},
	}
	for _, c := range []struct {
		goal        goal
		figure      figure
		on          network
		target, met string
	}{
		{goal{near: 2, far: 4}, medianTime, loopback, "2x", "yes"},
		{goal{near: 2, far: 4}, medianTime, zones, "4x", "no, by 50%"},
		{noLoss, rate, zones, "1x", "no, by 75%"},
		{goal{floor: true}, medianTime, zones, "floor + 10%", "no, by 10%"},
		{goal{under: 4}, retained, loopback, "under 4 kB", "yes"},
		{goal{}, rate, zones, "", ""},
	} {
		target, met := c.goal.judge(c.figure, c.on, runs)
		assert.Equal(t, []string{c.target, c.met}, []string{target, met})
	}
	assert.Equal(t, "12,000/s ±25%", rate.summary([]float64{15000, 9000, 12000}))
}

func TestPublishReplacesOnlyItsOwnRows(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join("../..", pagePath))
	require.NoError(t, err)
	blank := page(manual)
	for _, table := range tables {
		require.NoError(t, blank.replace(table.name, ""))
	}
	path := filepath.Join(t.TempDir(), "page.md")
	require.NoError(t, os.WriteFile(path, []byte(blank), 0o600))

	put := func(name string, n network, ratio string) {
		table, w := find(t, name)
		row := make([]string, len(table.columns))
		row[slices.Index(table.columns, ratioColumn)] = ratio
		require.NoError(t, publish(path, "Some machine.", table, w, n, [][]string{row}))
	}
	put("handoff/8", zones, "1.11x")
	put("handoff/8", loopback, "2.22x")
	put("acquire/mutex", zones, "0.333x")
	put("counter", zones, "4,444x")
	put("handoff/8", zones, "5.55x")

	text, err := os.ReadFile(path)
	require.NoError(t, err)
	svg, err := os.ReadFile(strings.TrimSuffix(path, "md") + "svg")
	require.NoError(t, err)
	require.NoError(t, xml.Unmarshal(svg, new(struct{})))
	for _, drawn := range []string{string(text), string(svg)} {
		assert.Regexp(t, `(?s)0\.333x.*2\.22x.*5\.55x.*4,444x`, drawn)
		assert.NotContains(t, drawn, "1.11x")
	}
	assert.Contains(t, string(text), "Some machine.")
	assert.Contains(t, string(text), "## Method")
}
