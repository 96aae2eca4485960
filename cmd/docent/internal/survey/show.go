package survey

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf16"
	"unicode/utf8"
)

// Printable replaces by Go's escapes whatever a terminal would not show as itself:
// control characters, changes of writing direction, and bytes that are not UTF-8.
func Printable(text string) string {
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r != utf8.RuneError && strconv.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		}
		text = text[size:]
	}
	return b.String()
}

// Clip shortens text to at most width characters.
func Clip(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:max(width-1, 0)]) + "…"
	}
	return text
}

// cell makes a node's data, which may be a megabyte of anything, fit a table.
func cell(text string) string {
	const width = 64
	return cmp.Or(Clip(Printable(text[:min(len(text), 8*width)]), width), "-")
}

// String names the contender for a sentence.
func (c Contender) String() string {
	switch {
	case c.PID != 0:
		return fmt.Sprintf("%s (pid %d)", cell(c.Host), c.PID)
	case c.Host+c.Data != "":
		return cell(c.Host + c.Data)
	}
	return "a " + c.Client + " client"
}

// Names names the first few contenders.
func Names(contenders []Contender) string {
	const few = 3
	var names []string
	for _, c := range contenders[:min(len(contenders), few)] {
		names = append(names, c.String())
	}
	if len(contenders) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(contenders)-few)
	}
	return strings.Join(names, ", ")
}

// Table returns a row for each contender.
func Table(locks []Lock, now time.Time) string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "PATH\tKIND\tSTATE\tHOST\tPID\tAGE\tTOKEN\tCLIENT\tDATA")
	for _, l := range locks {
		row := func(state string, c Contender) {
			kind := l.Kind
			switch {
			case c.Mode != "":
				kind += " " + c.Mode
			case c.Permits != 0 && l.Limit != 0:
				kind += fmt.Sprintf(" %d/%d", c.Permits, l.Limit)
			}
			if c.Revoked {
				state = "revoked"
			}
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%v\t%s\t%s\t%s\n", Printable(l.Path), kind, state, cell(c.Host),
				number(int64(c.PID)), max(now.Sub(c.Since), 0).Truncate(time.Second), number(c.Token), c.Client, cell(c.Data))
		}
		for _, c := range l.Holders {
			row("holding", c)
		}
		for _, c := range l.Waiters {
			row("waiting", c)
		}
	}
	_ = w.Flush()
	return b.String()
}

func number(n int64) string {
	if n == 0 {
		return "-"
	}
	return strconv.FormatInt(n, 10)
}

// JSON returns the locks as an array on one line. It escapes more than JSON requires,
// because it is read on terminals too.
func JSON(locks []Lock) string {
	text, _ := json.Marshal(append([]Lock{}, locks...))
	var b strings.Builder
	for _, r := range string(text) {
		if strconv.IsGraphic(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String() + "\n"
}
