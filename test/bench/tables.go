package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/docent-go/docent/test/bench/worker"
	"github.com/docent-go/docent/zktest"
)

// A table is a set of workloads that are measured and shown in the same way.
type table struct {
	name      string   // in the page's markers
	columns   []string // after those of the workload and the network
	measure   func(context.Context, *lab, workload, network) (rows [][]string, err error)
	workloads []workload
}

func (t table) header() []string { return append([]string{"Workload", "Network"}, t.columns...) }

const ratioColumn = "Ratio"

// comparison returns a table with a column for Docent and for each of the peers.
func comparison(name string, peers []worker.Contender, workloads []workload) table {
	t := table{name: name, workloads: workloads}
	shown := append([]worker.Contender{worker.Docent}, peers...)
	for _, c := range shown {
		t.columns = append(t.columns, contenderNames[c])
	}
	t.columns = append(t.columns, ratioColumn, "Target", "Met")
	t.measure = func(ctx context.Context, l *lab, w workload, n network) ([][]string, error) {
		runs, err := l.interleave(ctx, w, n)
		if err != nil {
			return nil, err
		}
		var row []string
		for _, c := range shown {
			row = append(row, w.figure.summary(runs[c]))
		}
		ratio := ""
		if r := w.figure.ratio(runs); r != 0 {
			ratio = number(r) + "x"
		}
		target, met := w.goal.judge(w.figure, n, runs)
		return [][]string{append(row, ratio, target, met)}, nil
	}
	return t
}

var backgroundColumns = []string{"Library", "Holder", "Next in line", "Further back", "Idle"}

// background counts what a parked line sends. Clients connect and join in order, so a
// relay's connections are in the order of the columns. The contenders wait side by side.
func background(ctx context.Context, l *lab, w workload, n network) (rows [][]string, err error) {
	addrs, err := l.addresses(ctx, worker.OnZooKeeper)
	if err != nil {
		return nil, err
	}
	var relays []*zktest.Relay
	for _, c := range l.field(w) {
		relay, err := zktest.RunRelay(addrs[0])
		if err != nil {
			return nil, err
		}
		defer relay.Close()
		t, err := l.open(ctx, w, c, n, relay.Addr())
		if err != nil {
			return nil, err
		}
		defer t.close(ctx)
		relays = append(relays, relay)
	}
	time.Sleep(worker.Settle)
	for _, relay := range relays {
		relay.Record()
	}
	window := l.lengthOf(w)
	select {
	case <-time.After(window):
	case <-ctx.Done():
	}
	for i, c := range l.field(w) {
		traffic, row := relays[i].Traffic(), []string{contenderNames[c]}
		for conn := 1; conn < len(backgroundColumns); conn++ {
			requests := traffic.Filter(func(m zktest.Message) bool { return m.Kind == zktest.KindRequest && m.Conn == conn })
			writes := requests.Filter(func(m zktest.Message) bool { return m.Write })
			row = append(row, fmt.Sprintf("%.2f (%.2f)", float64(len(requests))/window.Seconds(), float64(len(writes))/window.Seconds()))
		}
		rows = append(rows, row)
	}
	return rows, nil
}

var growthColumns = []string{"Size", "Time each", "Allocated each", "Kept each", "Linear"}

// linear is how much dearer an item may be at ten times the size.
const linear = 1.5

// growth runs Docent at the workload's size and at ten times that, after a warm-up.
func growth(ctx context.Context, l *lab, w workload, _ network) (rows [][]string, err error) {
	size := &w.job.Size
	if *size == 0 {
		size = &w.job.Workers
	}
	var costs [][]float64
	for _, factor := range []int{1, 1, 10} {
		*size *= factor
		r, err := l.runOnce(ctx, w, worker.Docent, l.lengthOf(w))
		if err != nil {
			return nil, err
		}
		each := func(total float64) float64 { return total / float64(r.Count) }
		cost := []float64{each(1000 * millis(r.Elapsed)), each(float64(r.Allocated)), each(float64(r.Retained))}
		row := []string{strconv.Itoa(*size), number(cost[0]) + " µs", number(cost[1]) + " B", "", ""}
		if r.Retained > 0 {
			row[3] = number(cost[2]) + " B"
		}
		costs, rows = append(costs, cost), append(rows, row)
	}
	var misses []float64
	for i, usual := range costs[1] {
		if usual > 0 {
			misses = append(misses, costs[2][i]/(linear*usual)-1)
		}
	}
	rows[2][4] = verdict(slices.Max(misses))
	return rows[1:], nil
}
