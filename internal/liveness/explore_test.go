//go:build !race

package liveness

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The model check is left out under the race detector, which has nothing to find in it and
// makes it ten times slower. "make test" runs it separately.

// A chooser makes a step's nondeterministic choices. The step is repeated until every
// combination of them has been made.
type chooser struct {
	made []choice
	next int
}

type choice struct{ taken, of int }

// choose returns a number below n.
func (c *chooser) choose(n int) int {
	if c.next == len(c.made) {
		c.made = append(c.made, choice{0, n})
	}
	c.next++
	return c.made[c.next-1].taken
}

func (c *chooser) maybe() bool { return c.choose(2) == 1 }

// advance moves on to the next combination, and reports whether there is one.
func (c *chooser) advance() bool {
	c.next = 0
	for len(c.made) > 0 {
		last := &c.made[len(c.made)-1]
		last.taken++
		if last.taken < last.of {
			return true
		}
		c.made = c.made[:len(c.made)-1]
	}
	return false
}

// A report is the outcome of a search.
type report struct {
	states int
	// violation is "", or the broken promise and a shortest run that breaks it.
	violation string
	// seen has the events that happened in some run.
	seen map[string]bool
}

// explore visits every state that a world can reach. Times count from the present in a
// state's key, so a run that has no faults left comes back to a known state, and the search
// covers runs of any length.
func explore(s *setting) report {
	s.seen = map[string]bool{}
	visited := map[string]struct{}{}
	var key []byte
	for frontier := []world{newWorld(s)}; len(frontier) > 0; {
		var next []world
		for i := range frontier {
			for c, more := new(chooser), true; more; more = c.advance() {
				w := frontier[i].clone(c)
				w.step()
				if w.violation != "" {
					return report{len(visited), w.violation + "\n" + w.history.String(), s.seen}
				}
				if w.over {
					continue
				}
				key = w.appendKey(key[:0])
				if _, known := visited[string(key)]; !known {
					visited[string(key)] = struct{}{}
					next = append(next, w)
				}
			}
		}
		frontier = next
	}
	return report{len(visited), "", s.seen}
}

// clone returns a world whose next step changes nothing in w.
func (w *world) clone(c *chooser) world {
	other := *w
	other.chooser = c
	other.client.tracker.recent = slices.Clip(w.client.tracker.recent)
	other.client.inFlight = slices.Clip(w.client.inFlight)
	return other
}

// trackerFields is how many fields of a Tracker appendKey knows of.
const trackerFields = 14

// appendKey encodes all that the world's future depends on. A time that has no effect once
// it is old enough is cut off there.
func (w *world) appendKey(key []byte) []byte {
	number := func(n int) { key = binary.AppendVarint(key, int64(n)) }
	age := func(at time.Time, most time.Duration) { number(int(min(w.now.Sub(at), most+w.grid) / w.grid)) }
	flags := func(flags ...bool) {
		bits := 0
		for i, set := range flags {
			if set {
				bits |= 1 << i
			}
		}
		number(bits)
	}
	text := func(s string) { key = append(append(key, s...), 0) }

	c, t := &w.client, &w.client.tracker
	age(t.proven, timeout)
	age(t.committed, timeout/48)
	age(t.heard, timeout)
	flags(t.online, w.noted, w.deposed, c.paused, c.decided, c.locking, c.wanted, c.dialling)
	if t.online {
		for _, at := range []time.Time{t.aged, t.reported, t.synced, t.renewalDue} {
			age(at, timeout)
		}
		age(t.sync.began, timeout/4)
		age(t.renewal.began, timeout/48)
		flags(t.sync.underWay, t.renewal.underWay)
		number(int(t.Silence(w.now) / w.grid))
		number(len(t.recent))
		for _, e := range t.recent {
			age(e.sent, timeout)
			age(e.answered, timeout)
		}
	} else {
		age(c.dialled, timeout)
	}
	number(len(c.inFlight))
	for _, r := range c.inFlight {
		number(int(r.purpose))
		for _, at := range []time.Time{r.sent, r.aged, r.reported, r.synced} {
			age(at, timeout)
		}
	}
	for _, l := range w.links {
		text(l.queue)
		flags(l.stalled)
	}
	text(w.pending)
	text(w.uncommitted)
	age(w.touched, 2*timeout)
	age(w.pinged, timeout)
	if w.outage != nil {
		text(w.outage.name)
		age(w.outageBegan, timeout)
	}
	number(int(c.stake))
	number(int(w.server))
	number(w.faultsLeft)
	return key
}

// An event is the latest of those that led to a state.
type event struct {
	before *event
	at     time.Duration
	what   string
}

func (e *event) String() string {
	var lines []string
	for ; e != nil; e = e.before {
		lines = append(lines, fmt.Sprintf("  %.3f T: %s", float64(e.at)/float64(timeout), e.what))
	}
	slices.Reverse(lines)
	return strings.Join(lines, "\n")
}
