package liveness

import "time"

// A Tracker follows the requests and answers of one session.
type Tracker struct {
	timeout time.Duration

	// These outlast a connection.
	proven    time.Time // when the latest request was sent of which the leader is known to have heard
	committed time.Time // when the latest commit was answered
	heard     time.Time // when the latest answered request was sent, or a long answer was last arriving

	online bool
	// recent are requests that were answered too recently for the leader to have pinged since.
	recent []exchange
	// aged is when the latest request was sent that is no longer recent.
	aged time.Time
	// reported is when the latest request was sent that the follower is known to have reported.
	reported time.Time
	// synced is when the latest request was sent that the leader has answered.
	synced time.Time

	owed  int       // requests not yet answered
	quiet time.Time // since when an answer has been owed and none has come

	renewalDue time.Time
	sync       attempt
	renewal    attempt
}

type exchange struct{ sent, answered time.Time }

// A Request is what a Tracker needs to know of a request when its answer comes. Apart from
// sent, it has the Tracker's fields of the same names as they were at that time.
type Request struct{ sent, aged, reported, synced time.Time }

// An Answerer says whose word an answer is.
type Answerer uint8

const (
	// Server is the one that the client is connected to, which answers reads by itself.
	Server Answerer = iota
	// Leader answers a Sync, even if it has been deposed.
	Leader
	// Quorum commits a write.
	Quorum
)

// New returns the tracker of a session that asks for timeout and has not connected yet.
func New(timeout time.Duration) Tracker { return Tracker{timeout: timeout} }

// Connect records an answered handshake and the timeout that it granted.
func (t *Tracker) Connect(handshakeSent time.Time, timeout time.Duration) {
	// Servers with different limits grant different timeouts, and a leader may use any of them.
	if !t.heard.IsZero() {
		timeout = min(timeout, t.timeout)
	}
	*t = Tracker{
		timeout:    timeout,
		proven:     t.proven,
		committed:  t.committed,
		heard:      handshakeSent,
		online:     true,
		aged:       handshakeSent,
		reported:   handshakeSent,
		synced:     handshakeSent,
		renewalDue: handshakeSent,
	}
}

// Disconnect records that the connection is broken.
func (t *Tracker) Disconnect() { t.online = false }

// Send records a request.
func (t *Tracker) Send(now time.Time) Request {
	if t.owed == 0 {
		t.quiet = now
	}
	t.owed++
	for len(t.recent) > 0 && now.Sub(t.recent[0].answered) >= t.longestPingInterval() {
		t.aged = t.recent[0].sent
		t.recent = t.recent[1:]
	}
	return Request{sent: now, aged: t.aged, reported: t.reported, synced: t.synced}
}

// longestPingInterval is half a tick when T is the least that a server grants by default,
// two ticks, and a little more for the leader's timer to be late.
func (t *Tracker) longestPingInterval() time.Duration { return t.timeout/4 + t.timeout/64 }

// Progress records that the connection is not to be taken for silent before at, because it is
// busy with a long request.
func (t *Tracker) Progress(at time.Time) { t.quiet = later(t.quiet, at) }

// Receiving records that part of a long answer has arrived. That proves nothing for the deadline,
// but a session that breaks now is worth trying to resume.
func (t *Tracker) Receiving(now time.Time) {
	t.Progress(now)
	t.heard = now
}

// Dismiss records an answer which says that the request was not executed. It proves nothing.
func (t *Tracker) Dismiss(now time.Time) {
	t.owed--
	t.quiet = now
}

// Answer records the answer to a request of the current connection.
func (t *Tracker) Answer(now time.Time, r Request, by Answerer, stake Stake) {
	t.owed--
	t.quiet = now
	t.heard = later(t.heard, r.sent)
	// One request in T/48 is enough to remember, however busy the connection.
	if len(t.recent) == 0 || r.sent.Sub(t.recent[len(t.recent)-1].sent) >= t.timeout/48 {
		t.recent = append(t.recent, exchange{r.sent, now})
	}
	if by == Server {
		return
	}
	t.reported = later(t.reported, r.aged)
	t.synced = later(t.synced, r.sent)

	// A deadline that has passed under a lease stays passed, since others may have acted on it.
	if by == Leader || stake == Held && !now.Before(t.Deadline()) {
		return
	}
	t.proven = later(t.proven, r.reported)
	t.committed = now
	t.renewalDue = r.synced.Add(t.timeout / 8)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Timeout returns the shortest timeout that the session has been granted, or before its
// first connection, the one that it asks for.
func (t *Tracker) Timeout() time.Duration { return t.timeout }

// Online reports whether the session has a connection.
func (t *Tracker) Online() bool { return t.online }

// Silence returns for how long an answer has been owed and nothing has come.
func (t *Tracker) Silence(now time.Time) time.Duration {
	if t.owed == 0 {
		return 0
	}
	return now.Sub(t.quiet)
}

// Deadline is when leases end. It leaves their holders the time of Grace to stop.
func (t *Tracker) Deadline() time.Time { return t.proven.Add(t.timeout - t.Grace()) }

// Grace is how long after the deadline the session is certain to last.
func (t *Tracker) Grace() time.Duration { return t.timeout / 20 }

// Comfortable is how far away the deadline should be. A lease should outlast an outage of T/3, a
// connection attempt of T/12 that began just before its end, and T/20 in which to connect and renew.
func (t *Tracker) Comfortable() time.Duration { return t.timeout/3 + t.timeout/12 + t.timeout/20 }

// Fresh reports whether a lease may be granted now.
func (t *Tracker) Fresh(now time.Time) bool {
	if !t.online {
		return false
	}
	needed := t.Comfortable()
	// On a slow link, or soon after an outage, even a renewal cannot give that much.
	if now.Sub(t.committed) <= t.timeout/48 {
		needed = t.timeout / 4
	}
	return t.Deadline().Sub(now) >= needed
}
