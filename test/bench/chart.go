package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"slices"
	"strconv"
	"strings"
)

// The chart has no background, so its colours are mid-tones that stand out from both white and black.
const ink = "#79818b"

var legend = map[network]struct{ label, colour string }{
	zones:    {"2 ms round trip", "#2f81f7"},
	loopback: {"loopback", "#d9770b"},
}

var chartedTables = []string{"targets", "wide", "recipes"}

// A group is one workload's ratios.
type group struct {
	title  string
	ratios map[network]float64
}

func groups(p page) (all []group) {
	for _, t := range tables {
		if !slices.Contains(chartedTables, t.name) {
			continue
		}
		for _, w := range t.workloads {
			g := group{w.title, map[network]float64{}}
			for _, n := range networks {
				for _, row := range p.rows(t, w, n) {
					cell := strings.NewReplacer("x", "", ",", "").Replace(row[slices.Index(t.columns, ratioColumn)])
					if ratio, _ := strconv.ParseFloat(cell, 64); ratio > 0 {
						g.ratios[n] = ratio
					}
				}
			}
			if len(g.ratios) > 0 {
				all = append(all, g)
			}
		}
	}
	return all
}

// chart draws each ratio on the page as a bar from 1x, on a logarithmic scale.
func chart(p page) []byte {
	const width, left, right, top, pitch, bar = 820, 330, 760, 78, 30, 11
	all, low, high := groups(p), 1.0, 10.0
	for _, g := range all {
		for _, ratio := range g.ratios {
			low, high = min(low, ratio), max(high, ratio)
		}
	}
	x := func(ratio float64) int { return left + int((right-left)*math.Log(ratio/low)/math.Log(high/low)) }
	bottom := top + pitch*len(all)

	var svg bytes.Buffer
	text := func(x, y, size int, anchor, s string) {
		fmt.Fprintf(&svg, `<text x="%d" y="%d" font-size="%d" text-anchor="%s" fill="%s">%s</text>`+"\n", x, y, size, anchor, ink, html.EscapeString(s))
	}
	rect := func(x, y, w, h int, colour string, opacity float64) {
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s" fill-opacity="%g"/>`+"\n", x, y, w, h, colour, opacity)
	}
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif">`+"\n", width, bottom+10)
	text(width/2, 22, 16, "middle", "Docent's speed as a multiple of the best peer's, on the same ZooKeeper")
	for i, n := range networks {
		rect(left+110*i, 36, bar, bar, legend[n].colour, 1)
		text(left+110*i+16, 46, 13, "start", legend[n].label)
	}
	for _, tick := range []float64{0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000} {
		if low <= tick && tick <= high {
			rect(x(tick), top-4, 1, bottom-top+4, ink, 0.25)
			text(x(tick), top-9, 12, "middle", fmt.Sprint(tick, "x"))
		}
	}
	for i, g := range all {
		y := top + pitch*i
		text(left-50, y+bar+5, 13, "end", g.title)
		for j, n := range networks {
			ratio, measured := g.ratios[n]
			if !measured {
				continue
			}
			from, to, y := x(min(ratio, 1)), x(max(ratio, 1)), y+j*(bar+1)
			rect(from, y, max(to-from, 1), bar, legend[n].colour, 1)
			if ratio < 1 {
				text(from-4, y+bar-1, 11, "end", number(ratio)+"x")
			} else {
				text(to+5, y+bar-1, 11, "start", number(ratio)+"x")
			}
		}
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}
