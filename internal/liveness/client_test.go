//go:build !race

package liveness

import "time"

// A client drives a real Tracker as package session does.
type client struct {
	tracker  Tracker
	stake    Stake
	inFlight []sent

	decided bool // the program will ask for no lock from now on
	locking bool // a lock's create is under way
	wanted  bool // a lease is granted as soon as the deadline is fresh
	paused  bool

	dialling bool
	dialled  time.Time // when the latest attempt to connect began
}

type sent struct {
	Request
	purpose purpose
}

type purpose uint8

const (
	forUser purpose = iota
	forLock
	forSync
	forRenewal
)

// A rule is the real one, or a weaker one in which the search has to find a flaw.
type rule uint8

const (
	realRule rule = iota
	// releasedRule takes a request to be reported once T/4 has passed, and pings where the real rule syncs.
	releasedRule
	// noWaitRule does not wait for the leader's next ping.
	noWaitRule
	// noWriteRule takes the answer to a Sync for a commit.
	noWriteRule
)

func (w *world) send(m message, p purpose) {
	c := &w.client
	r := c.tracker.Send(w.now)
	switch {
	case w.rule == releasedRule && m == syncing:
		m = read
	case w.rule == releasedRule:
		r.reported = r.aged
	case w.rule == noWaitRule:
		r.aged = c.tracker.heard
	}
	c.inFlight = append(c.inFlight, sent{r, p})
	w.put(toServer, m)
}

// useClient does what a program may do at any time.
func (w *world) useClient() {
	c := &w.client
	if c.paused || !c.tracker.online {
		return
	}
	if !c.decided && w.now.Sub(c.tracker.heard)%max(w.lockEvery, w.grid) == 0 {
		w.maybeLock()
		c.decided = c.decided || w.locksAtOnce
	}
	// Other requests put off the client's own, and so shift their timing.
	if w.fault("the program reads") {
		w.send(read, forUser)
	}
	if w.fault("the program writes") {
		w.send(write, forUser)
	}
}

// maybeLock takes one lock in a run: a free one, or one that is handed over with or without warning.
func (w *world) maybeLock() {
	c := &w.client
	switch w.choose(4) {
	case 1:
		w.note("the client asks for a free lock")
		c.decided, c.locking = true, true
		w.send(write, forLock)
	case 2:
		c.decided = true
		w.hold()
	case 3:
		if c.stake == Nothing {
			w.note("the client is next in line")
			c.stake = Expected
		}
	}
}

// hold grants a lease, or sees to it that one can be granted soon.
func (w *world) hold() {
	c := &w.client
	c.wanted = !c.tracker.Fresh(w.now)
	if !c.wanted {
		w.note("a lease is granted")
		c.stake = Held
		w.judgeDeadline()
		return
	}
	c.stake = Expected
	if c.tracker.MayRenew(w.now) {
		w.renew()
	}
}

func (w *world) renew() {
	w.client.tracker.BeginRenewal(w.now)
	w.send(write, forRenewal)
}

// keep carries out the plan.
func (w *world) keep() {
	c := &w.client
	for !c.paused && !w.over {
		if c.tracker.heard.IsZero() { // There is nothing to plan before the first connection.
			w.dial()
			return
		}
		switch next, _ := c.tracker.Plan(w.now, c.stake); next {
		case Wait:
			w.dial()
			return
		case Sync:
			c.tracker.BeginSync(w.now)
			w.send(syncing, forSync)
		case Renew:
			w.renew()
		case HangUp:
			w.note("the client hangs up")
			w.disconnect()
		case Expire:
			w.note("the client gives up its session")
			w.judgeLoss()
			w.over = true
		}
	}
}

func (w *world) disconnect() {
	c := &w.client
	c.tracker.Disconnect()
	c.inFlight = nil
	c.dialling = false
	w.dropConnection()
}

// attemptTime is how long the client spends on a server that does not answer, with the pause after it.
func (w *world) attemptTime() time.Duration {
	if w.client.stake == Nothing {
		return timeout/3 + timeout/12
	}
	return timeout/12 + timeout/48
}

// dial begins an attempt to connect, unless one is under way.
func (w *world) dial() {
	c := &w.client
	if c.tracker.online || c.dialling && w.now.Sub(c.dialled) < w.attemptTime() {
		return
	}
	w.disconnect()
	c.dialling = true
	c.dialled = w.now
	if w.outage != nil {
		return // At worst, the attempt fails only when its time is up.
	}
	w.server = leader
	if w.topology != standalone && w.maybe() {
		w.server = learner
	}
	if w.deposed && w.maybe() {
		w.note("the client finds the new leader's side")
		w.deposed = false
		w.rejoin()
	}
	w.put(toServer, handshake)
}

func (w *world) clientReceives(m message) {
	c := &w.client
	if m == handshake {
		w.note([...]string{leader: "the client is connected to the leader", learner: "the client is connected to the learner"}[w.server])
		c.dialling = false
		c.tracker.Connect(c.dialled, timeout)
		// A write with nothing at stake lets a later hand-over meet a deadline of any age.
		if c.stake != Nothing || w.outages {
			w.renew()
		}
		if c.locking {
			w.send(write, forLock)
		}
		return
	}
	r := c.inFlight[0]
	c.inFlight = c.inFlight[1:]
	by := Server
	switch {
	case m == write, r.purpose == forSync && w.rule == noWriteRule:
		by = Quorum
	case r.purpose == forSync:
		by = Leader
	}
	c.tracker.Answer(w.now, r.Request, by, c.stake)
	w.judgeDeadline()

	switch r.purpose {
	case forSync:
		c.tracker.EndSync()
	case forRenewal:
		c.tracker.EndRenewal()
	case forLock:
		c.locking = false
		w.judgeFirstLock()
		c.wanted = true
	case forUser:
	}
	if c.wanted && by == Quorum {
		w.hold()
	}
	w.keep()
}
