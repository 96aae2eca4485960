package wire

import "time"

// liveness decides how long a session is certain to last, and what to send to keep
// it so. It is a function of the events and times that it is told, and does no I/O.
// T below is the negotiated session timeout.
//
// The leader expires a session no sooner than T after it last learnt of a request.
// An answer alone does not show that it learnt: a follower cut off from its leader
// keeps answering reads, and a deposed leader answers Sync. But a follower reports
// its clients every half tick, at most T/4, on the same ordered link that carries
// their writes. So a request counts once a write, sent on the same connection T/4
// or more after that request's reply, has committed. A handshake goes to the leader
// itself, and counts once any later write has.
type liveness struct {
	timeout time.Duration

	proven    time.Time // when the latest request that counts was sent
	committed exchange  // the latest write known to have committed
	heard     time.Time // when the latest answered request was sent

	// The rest describes the current connection.
	online   bool
	ripe     time.Time  // what a write sent now would prove
	ripening []exchange // answered less than T/4 ago
	lastSent time.Time
	owed     int       // requests not yet answered
	quiet    time.Time // since when an answer has been owed and none has come
	renewed  time.Time // when the latest renewal was submitted
	renewing bool
}

type exchange struct{ sent, answered time.Time }

// A stake is how much depends on the deadline.
type stake uint8

const (
	noStake  stake = iota
	expected       // a lease may be granted at any moment
	held
)

type action uint8

const (
	rest action = iota
	ping
	renew  // commit a write
	hangUp // the connection has gone silent
	expire
)

func (v *liveness) connect(timeout time.Duration, handshakeSent time.Time) {
	*v = liveness{
		timeout: timeout, proven: v.proven, committed: v.committed, heard: handshakeSent,
		online: true, ripe: handshakeSent, lastSent: handshakeSent, ripening: v.ripening[:0],
	}
}

func (v *liveness) disconnect() { v.online = false }

// send records a request.
func (v *liveness) send(now time.Time) {
	if v.owed++; v.owed == 1 {
		v.quiet = now
	}
	v.lastSent = now
}

// vouch returns the send time that a write sent now will prove if it commits.
func (v *liveness) vouch(now time.Time) time.Time {
	for len(v.ripening) > 0 && now.Sub(v.ripening[0].answered) >= v.timeout/4 {
		v.ripe, v.ripening = v.ripening[0].sent, v.ripening[1:]
	}
	return v.ripe
}

// answer records a reply.
func (v *liveness) answer(e exchange) {
	v.owed--
	v.quiet, v.heard = e.answered, e.sent
	v.vouch(e.answered)
	// One sample in T/48 is enough, however busy the connection.
	if n := len(v.ripening); n == 0 || e.sent.Sub(v.ripening[n-1].sent) >= v.timeout/48 {
		v.ripening = append(v.ripening, e)
	}
}

// commit records that a write committed. A deadline that has passed under a lease
// stays passed, since others may have acted on it.
func (v *liveness) commit(e exchange, vouched time.Time, s stake) {
	if s == held && !e.answered.Before(v.deadline()) {
		return
	}
	v.committed = e
	if vouched.After(v.proven) {
		v.proven = vouched
	}
}

// deadline is when leases end. It keeps T/20 in hand for holders to stop.
func (v *liveness) deadline() time.Time { return v.proven.Add(v.timeout - v.grace()) }

func (v *liveness) grace() time.Duration { return v.timeout / 20 }

// fresh reports whether a lease granted now would be as well covered against an
// outage as one that has been renewed all along.
func (v *liveness) fresh(now time.Time) bool {
	return v.online && now.Sub(v.committed.answered) <= v.timeout/6 && v.deadline().Sub(now) >= v.timeout/4
}

// plan returns what to do now. With rest it also returns when to ask again.
//
// Pings every T/16 and commits every T/8 keep proven younger than T/2. That leaves
// room for an outage of T/3 and one more connection attempt of T/12.
func (v *liveness) plan(now time.Time, s stake) (action, time.Time) {
	wake := now.Add(v.timeout / 16)
	due := func(at time.Time) bool {
		if at.After(now) && at.Before(wake) {
			wake = at
		}
		return !at.After(now)
	}
	if s == held && due(v.deadline()) {
		return expire, now
	}
	if !v.online {
		if due(v.heard.Add(v.timeout)) {
			return expire, now
		}
		return rest, wake
	}
	patience := v.timeout / 5
	if s == noStake {
		patience = v.timeout / 3
	}
	if v.owed > 0 && due(v.quiet.Add(patience)) {
		return hangUp, now
	}
	// due comes before the stake so that a lease granted during the rest is served on time.
	if due(v.committed.sent.Add(v.timeout/8)) && s != noStake && !v.renewing && due(v.renewed.Add(v.timeout/48)) {
		return renew, now
	}
	if due(v.lastSent.Add(v.timeout/16)) && v.owed == 0 {
		return ping, now
	}
	return rest, wake
}
