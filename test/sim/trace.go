package main

import (
	"fmt"
	"hash/crc32"
	"io"
	"regexp"
	"strings"
	"time"
)

// A trace is all that happens in a schedule. It is kept as a digest, and printed if there is a timeline.
type trace struct {
	timeline io.Writer // may be nil
	digest   uint64
	scratch  []byte
}

// A CRC is enough to tell whether two runs differ, and the processor computes this one.
var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (t *trace) add(at time.Duration, who string, words ...string) {
	t.scratch = append(t.scratch[:0], who...)
	for _, word := range words {
		t.scratch = append(append(t.scratch, ' '), word...)
	}
	const fnvPrime = 1099511628211
	t.digest = (t.digest ^ uint64(at)) * fnvPrime
	t.digest = (t.digest ^ uint64(crc32.Checksum(t.scratch, castagnoli))) * fnvPrime
	if t.timeline != nil {
		text := strings.Join(strings.Fields(string(t.scratch[len(who):])), " ")
		fmt.Fprintf(t.timeline, "%10.4f  %-9s %s\n", at.Seconds(), who, readable(text))
	}
}

// newID returns a protection prefix that is the nth of its schedule. Its UUID's version tells Docent's from Curator's.
func newID(n int, version byte) string {
	id := []byte("_c_00000000-0000-?000-8000-000000000000-")
	id[len("_c_00000000-0000-")] = version
	for at := len(id) - 2; n > 0; at-- {
		id[at] = '0' + byte(n%10)
		n /= 10
	}
	return string(id)
}

var (
	longID     = regexp.MustCompile(`_c_0{8}-0000-.000-8000-0*(\d+)-`)
	longNumber = regexp.MustCompile(`([-_])0{4,}(\d+)`)
)

// readable shortens the names of nodes in text, as in "#12-lock-3".
func readable(text string) string {
	return longNumber.ReplaceAllString(longID.ReplaceAllString(text, "#$1-"), "$1$2")
}
