package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/docent-go/docent/test/bench/worker"
)

// A figure is the one number that is taken from a run.
type figure struct {
	unit         string
	of           func(worker.Reply) float64
	moreIsBetter bool
}

var (
	medianTime  = figure{unit: " ms", of: func(r worker.Reply) float64 { return millis(quantile(r.Samples, 0.5)) }}
	p99Time     = figure{unit: " ms", of: func(r worker.Reply) float64 { return millis(quantile(r.Samples, 0.99)) }}
	totalTime   = figure{unit: " ms", of: func(r worker.Reply) float64 { return millis(r.Elapsed) }}
	rate        = figure{unit: "/s", of: func(r worker.Reply) float64 { return float64(r.Count) / r.Elapsed.Seconds() }, moreIsBetter: true}
	retained    = figure{unit: " kB", of: func(r worker.Reply) float64 { return float64(r.Retained) / 1000 / float64(r.Count) }}
	allocations = figure{of: func(r worker.Reply) float64 { return float64(r.Allocations) / float64(r.Count) }}
)

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }

// quantile is by nearest rank.
func quantile[T cmp.Ordered](values []T, q float64) T {
	return slices.Sorted(slices.Values(values))[int(math.Ceil(q*float64(len(values))))-1]
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// summary gives the median of the runs and, as its spread, half their range.
func (f figure) summary(runs []float64) string {
	switch len(runs) {
	case 0:
		return ""
	case 1:
		return number(runs[0]) + f.unit
	}
	return fmt.Sprintf("%s%s ±%.0f%%", number(median(runs)), f.unit, 50*(slices.Max(runs)-slices.Min(runs))/median(runs))
}

// ratio returns how many times better Docent's median is than the best peer's, or 0 if
// either is missing.
func (f figure) ratio(runs map[worker.Contender][]float64) float64 {
	var ratios []float64
	for c, theirs := range runs {
		if ours := runs[worker.Docent]; ours == nil || c == worker.Docent || c == worker.Floor {
			continue
		} else if f.moreIsBetter {
			ratios = append(ratios, median(ours)/median(theirs))
		} else {
			ratios = append(ratios, median(theirs)/median(ours))
		}
	}
	if ratios == nil {
		return 0
	}
	return slices.Min(ratios)
}

// number keeps three significant digits, or all that come before the point.
func number(v float64) string {
	decimals := 0
	for scaled := math.Abs(v); scaled > 0 && scaled < 99.95 && decimals < 3; scaled *= 10 {
		decimals++
	}
	text := strconv.FormatFloat(v, 'f', decimals, 64)
	for i := len(text) - 3; decimals == 0 && v > 0 && i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// A goal is what Docent aims at in a workload.
type goal struct {
	far, near float64 // the ratio to the best peer, between zones and on loopback
	floor     bool    // between zones, within 10% of the floor instead
	under     float64 // a bound on the figure itself
}

// judge states the goal and, if the runs can tell, whether it was met.
func (g goal) judge(f figure, n network, runs map[worker.Contender][]float64) (target, met string) {
	ours, want := runs[worker.Docent], g.near
	if n == zones {
		want = g.far
	}
	switch ratio := f.ratio(runs); {
	case g.under > 0:
		if target = fmt.Sprint("under ", g.under, f.unit); ours != nil {
			met = verdict(median(ours)/g.under - 1)
		}
	case g.floor && n == zones:
		if target = "floor + 10%"; ours != nil && runs[worker.Floor] != nil {
			met = verdict(median(ours)/(1.1*median(runs[worker.Floor])) - 1)
		}
	case want > 0:
		if target = fmt.Sprintf("%.2gx", want); ratio != 0 {
			met = verdict(1 - ratio/want)
		}
	}
	return target, met
}

// verdict takes the fraction by which a target was missed.
func verdict(miss float64) string {
	if miss <= 0 {
		return "yes"
	}
	return fmt.Sprintf("no, by %.0f%%", math.Ceil(100*miss))
}
