//go:build !race

package liveness

import (
	"fmt"
	"time"
)

// timeout is T. Every grid that the tests use divides it exactly.
const timeout = 232_792_560 * 192 * time.Nanosecond

var epoch = time.Unix(1e9, 0)

// A topology says which servers the client knows.
type topology string

const (
	standalone topology = "standalone"
	// With these two, the client may connect to the leader as well.
	follower topology = "follower"
	observer topology = "observer"
)

// A setting is what all the runs of one search have in common.
type setting struct {
	topology topology
	ticks    int           // T, in the servers' ticks
	grid     time.Duration // the time of one step
	faults   int           // the most in one run
	// locksAtOnce has the program take a lock when it has connected or never, and not at any time.
	locksAtOnce bool
	// lockEvery thins out the times at which it may, on a fine grid.
	lockEvery time.Duration
	// outages replaces the faults by one outage under T/3, which has to cost nothing.
	outages bool
	rule    rule

	seen map[string]bool
}

func (s *setting) String() string {
	return fmt.Sprintf("%s/%d ticks/%d faults", s.topology, s.ticks, s.faults)
}

func (s *setting) tick() time.Duration { return timeout / time.Duration(s.ticks) }

// A world is one client, the servers, and the links between them.
type world struct {
	*setting
	*chooser
	now     time.Time
	history *event

	client client
	servers
	links [4]link

	faultsLeft  int
	outage      *outage
	outageBegan time.Time

	over      bool
	violation string
}

// The links, in the order in which they deliver within a step. The client comes before the
// leader, so that it acts on a commit while a report may still be on its way.
const (
	toLearner = iota
	toClient
	toServer
	toLeader
)

var (
	stalls = [...]string{
		toLearner: "the link from the leader stalls", toClient: "the link to the client stalls",
		toServer: "the link from the client stalls", toLeader: "the link to the leader stalls",
	}
	heals = [...]string{
		toLearner: "the link from the leader heals", toClient: "the link to the client heals",
		toServer: "the link from the client heals", toLeader: "the link to the leader heals",
	}
)

// A link is one direction of a connection. It delivers in order. A stall can begin before any
// message and end at any later step, or never, which is a link that died in silence.
type link struct {
	queue   string // a message is one byte
	stalled bool
}

func newWorld(s *setting) world {
	w := world{setting: s, now: epoch, faultsLeft: s.faults}
	w.client.tracker = New(timeout)
	w.touched, w.pinged = epoch, epoch
	return w
}

func (w *world) note(what string) {
	w.seen[what] = true
	w.history = &event{w.history, w.now.Sub(epoch), what}
}

// fault reports whether a fault strikes here, which it may as long as the run has any left.
func (w *world) fault(what string) bool {
	if w.outages || w.faultsLeft == 0 || !w.maybe() {
		return false
	}
	w.faultsLeft--
	w.note(what)
	return true
}

func (w *world) step() {
	if w.outages {
		w.beginOrEndOutage()
	} else {
		w.injectFaults()
	}
	// The leader's timer and the client's can fire in either order.
	pingFirst := w.pingDue() && w.maybe()
	if pingFirst {
		w.ping()
	}
	w.deliver()
	w.useClient()
	w.run()
	if w.pingDue() {
		w.ping()
		w.run()
	}
	w.expireSession()
	w.now = w.now.Add(w.grid)
}

// run lets the client and the servers act until they all wait.
func (w *world) run() {
	w.keep()
	// In a search of outages, what the client sends arrives in the next step.
	if !w.outages {
		w.deliver()
	}
}

func (w *world) deliver() {
	// early is how many of the client's messages were sent before this call.
	early := len(w.links[toServer].queue)
	for i := 0; i < len(w.links) && !w.over; i++ {
		l := &w.links[i]
		if l.queue == "" || l.stalled || w.outage.stalls(i) {
			continue
		}
		if i == toClient && w.client.paused || i == toServer && w.outages && early == 0 {
			continue
		}
		if w.fault(stalls[i]) {
			l.stalled = true
			continue
		}
		m := message(l.queue[0])
		l.queue = l.queue[1:]
		switch i {
		case toLearner:
			w.learnerReceives(m)
		case toClient:
			w.clientReceives(m)
		case toServer:
			early--
			w.serverReceives(m)
		case toLeader:
			w.leaderReceives(m)
		}
		i = -1 // Start over with the first link.
	}
}

func (w *world) put(link int, m message) { w.links[link].queue += string(rune(m)) }

func (w *world) injectFaults() {
	for i := range w.links {
		if w.links[i].stalled && w.maybe() {
			w.links[i].stalled = false
			w.note(heals[i])
		}
	}
	if w.client.paused && w.maybe() {
		w.client.paused = false
		w.note("the client resumes")
	} else if !w.client.paused && w.fault("the client is paused") {
		w.client.paused = true
	}
	if w.client.tracker.online && w.fault("the connection is reset") {
		w.disconnect()
	}
	if w.topology == standalone {
		return
	}
	if !w.deposed && w.fault("the leader is deposed") {
		w.depose()
	}
	if w.server == learner && w.fault("the learner loses its leader and joins again") {
		w.rejoin()
		w.disconnect()
	}
}

// An outage is a fault of the kind that promise 3 speaks of.
type outage struct {
	name    string
	links   [4]bool // which are silent
	refuses bool
}

var outages = []outage{
	{name: "silence towards the server", links: [4]bool{toServer: true}},
	{name: "silence towards the client", links: [4]bool{toClient: true}},
	{name: "refused connections", refuses: true},
	{name: "silence towards the leader", links: [4]bool{toLeader: true}},
	{name: "silence from the leader", links: [4]bool{toLearner: true}},
}

func (o *outage) stalls(link int) bool { return o != nil && o.links[link] }

func (w *world) beginOrEndOutage() {
	switch {
	case w.outage != nil:
		if w.now.Sub(w.outageBegan)+w.grid >= timeout/3 || w.maybe() {
			w.outage = nil
			w.note("the outage ends")
		}
	case w.faultsLeft > 0 && w.client.tracker.online && w.maybe():
		kinds := outages
		if w.server == leader {
			kinds = outages[:3]
		}
		w.faultsLeft--
		w.outage = &kinds[w.choose(len(kinds))]
		w.outageBegan = w.now
		w.client.decided = true
		w.note(w.outage.name)
		if w.outage.refuses {
			w.disconnect()
		}
	}
}

// violate ends the run with a broken promise.
func (w *world) violate(format string, args ...any) {
	if !w.over {
		w.over = true
		w.violation = fmt.Sprintf(format, args...)
	}
}
