package machine

import (
	"github.com/docent-go/docent/internal/line/contender"
	"github.com/docent-go/docent/internal/wire"
)

// A write that a listing showed to be lost can still land later. It may be stuck between a
// follower and its leader, and behind a load balancer the session cannot tell which follower
// that is. Its nodes would be orphans, and block the line for as long as the session lives.
// So the view lists its directory now and then, and deletes any node that has the write's id.

const (
	// scansPerTimeout is how many times a view lists in one session timeout.
	scansPerTimeout = 4
	// scans is how many times an id is looked for. A follower gives up its link to the leader, and the
	// writes in it, after syncLimit ticks. By default that is at most two and a half session timeouts.
	scans = 6*scansPerTimeout + 1
)

// An orphanScan is a view's search for the nodes of lost writes.
type orphanScan struct {
	// scansLeft has the ids of those writes.
	scansLeft map[string]int
	// found are orphans that a listing has shown, and whose deletes have not been sent.
	found []string
	// due means that it is time for a listing.
	due      bool
	interval timer
}

func (s *orphanScan) active() bool { return len(s.scansLeft) > 0 }

// scanForOrphans starts looking for nodes with an id that no ticket has any more.
func (v *view) scanForOrphans(id string) {
	if v.orphans.scansLeft == nil {
		v.orphans.scansLeft = map[string]int{}
	}
	v.orphans.scansLeft[id] = scans
}

func (v *view) scheduleOrphanScan() {
	s := &v.orphans
	if !s.active() || s.due || s.interval.running() {
		return
	}
	v.machine.timers.start(&s.interval, v.machine.session.Timeout()/scansPerTimeout, v.scanNow)
}

func (v *view) scanNow() {
	v.machine.timers.stop(&v.orphans.interval)
	v.orphans.due = true
	v.changed()
}

// collect reports whether a node in a listing is an orphan, and if so notes it for deletion.
func (s *orphanScan) collect(c *contender.Contender) bool {
	left, lost := s.scansLeft[c.ID]
	if lost {
		s.found = append(s.found, c.Name)
		// The delete may fail, so the id is kept until a later scan has not found it.
		s.scansLeft[c.ID] = max(left, 2)
	}
	return lost
}

// countListing counts the listing being read as a scan, if one was due.
func (s *orphanScan) countListing() {
	if !s.due {
		return
	}
	s.due = false
	for id := range s.scansLeft {
		s.scansLeft[id]--
		if s.scansLeft[id] == 0 {
			delete(s.scansLeft, id)
		}
	}
}

func (v *view) deleteOrphans() {
	for _, name := range v.orphans.found {
		// The next scan shows whether the delete has to be repeated. After a broken connection that need not wait.
		v.machine.send(DeleteOrphan, wire.Atomic(deleteOp(wire.Join(v.dir, name))), func(r *wire.Reply) {
			if interrupted(r) {
				v.scanNow()
			}
		})
	}
	v.orphans.found = nil
}
