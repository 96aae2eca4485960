package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

const pagePath = "docs/performance.md"

// A page is Markdown in which the program owns what stands between <!-- name --> and
// <!-- /name -->. It is the only record of the results, and the chart is drawn from it.
type page string

func (p page) split(name string) (before, inside, after string, err error) {
	opening, closing := "<!-- "+name+" -->\n", "<!-- /"+name+" -->"
	before, rest, _ := strings.Cut(string(p), opening)
	inside, after, found := strings.Cut(rest, closing)
	if !found {
		err = fmt.Errorf("the page lacks the markers of %q", name)
	}
	return before + opening, inside, closing + after, err
}

func (p *page) replace(name, text string) error {
	before, _, after, err := p.split(name)
	if err == nil {
		*p = page(before + text + after)
	}
	return err
}

// rows returns the measured cells of the rows that the page has for a workload on a network.
func (p page) rows(t table, w workload, n network) (rows [][]string) {
	_, inside, _, _ := p.split(t.name)
	for line := range strings.Lines(inside) {
		cells := strings.Split(strings.TrimSuffix(strings.TrimPrefix(line, "| "), " |\n"), " | ")
		if len(cells) == len(t.header()) && strings.HasSuffix(cells[0], "`"+w.name+"`") && cells[1] == string(n) {
			rows = append(rows, cells[2:])
		}
	}
	return rows
}

// publish puts the rows of a workload on a network in the page at path, keeps all other
// rows, and redraws the chart beside it.
func publish(path, hardware string, t table, measured workload, on network, rows [][]string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	p := page(text)
	var body strings.Builder
	line := func(cells []string) { fmt.Fprintln(&body, "|", strings.Join(cells, " | "), "|") }
	line(t.header())
	line(slices.Repeat([]string{"---"}, len(t.header())))
	for _, w := range t.workloads {
		for _, n := range networks {
			current := p.rows(t, w, n)
			if w.name == measured.name && n == on {
				current = rows
			}
			for _, row := range current {
				line(slices.Concat([]string{w.title + " `" + w.name + "`", string(n)}, row))
			}
		}
	}
	if err := errors.Join(p.replace(t.name, "\n"+body.String()+"\n"), p.replace("hardware", hardware+"\n")); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(path, []byte(p), 0o666),
		os.WriteFile(strings.TrimSuffix(path, ".md")+".svg", chart(p), 0o666),
	)
}

func (s settings) hardware() string {
	processor, memory := runtime.GOARCH, ""
	if model := procField("cpuinfo", `model name\s*: (.+)`); model != "" {
		processor = model
	}
	if kB, err := strconv.Atoi(procField("meminfo", `MemTotal:\s*(\d+)`)); err == nil {
		memory = fmt.Sprintf(" and %.0f GiB", float64(kB)/(1<<20))
	}
	return fmt.Sprintf("Measured on %d cores (%s)%s, shared by servers, relays and clients, with %s on %s: %d runs of %v.",
		runtime.NumCPU(), processor, memory, runtime.Version(), runtime.GOOS, s.runs, s.duration)
}

// procField returns the pattern's group from a file of Linux's /proc, or else "".
func procField(file, pattern string) string {
	text, _ := os.ReadFile("/proc/" + file)
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return ""
}
