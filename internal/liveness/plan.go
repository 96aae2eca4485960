package liveness

import "time"

// A Stake is how much depends on the deadline.
type Stake uint8

const (
	// Nothing depends on it, so the session costs no writes.
	Nothing Stake = iota
	// Expected means that a lease may be granted at any moment.
	Expected
	// Held means that a lease is live.
	Held
)

// An Action is something that a session has to do.
type Action uint8

const (
	// Wait for the time that Plan returned, or for an answer.
	Wait Action = iota
	// Sync with the leader, between calls of BeginSync and EndSync.
	Sync
	// Renew the deadline by committing a write, between calls of BeginRenewal and EndRenewal.
	Renew
	// HangUp a connection that has gone silent.
	HangUp
	// Expire the session: it can no longer be relied on.
	Expire
)

// An attempt is the latest of the session's own Syncs, or of its renewals.
type attempt struct {
	began    time.Time
	underWay bool
}

// BeginSync records that a Sync which Plan asked for is about to be sent.
func (t *Tracker) BeginSync(now time.Time) { t.sync = attempt{now, true} }

// EndSync records that it has been answered.
func (t *Tracker) EndSync() { t.sync.underWay = false }

// MayRenew reports whether a renewal may be sent ahead of its time, for a lease that is
// waiting to be granted. Renewals never overlap, and are at least T/48 apart.
func (t *Tracker) MayRenew(now time.Time) bool {
	return t.online && !t.renewal.underWay && !now.Before(t.earliestRenewal())
}

func (t *Tracker) earliestRenewal() time.Time { return t.renewal.began.Add(t.timeout / 48) }

// BeginRenewal records that a renewal is about to be sent.
func (t *Tracker) BeginRenewal(now time.Time) { t.renewal = attempt{now, true} }

// EndRenewal records that it has been answered.
func (t *Tracker) EndRenewal() { t.renewal.underWay = false }

// Plan returns what to do now. With Wait it also returns when to ask again at the latest.
//
// The leader is asked for a Sync every T/16, which also keeps the session alive. With
// something at stake, every second Sync is followed by a write. Other writes and Syncs
// take the place of these. That keeps the deadline about T/2 away or more.
func (t *Tracker) Plan(now time.Time, stake Stake) (Action, time.Time) {
	wake := now.Add(t.timeout / 16)
	// due reports whether a time has come. If not, it sees to it that we wake by then.
	due := func(at time.Time) bool {
		if at.After(now) && at.Before(wake) {
			wake = at
		}
		return !at.After(now)
	}

	if stake == Held && due(t.Deadline()) {
		return Expire, now
	}
	if !t.online {
		if due(t.heard.Add(t.timeout)) {
			return Expire, now
		}
		return Wait, wake
	}
	if t.owed > 0 && due(t.quiet.Add(t.patience(stake))) {
		return HangUp, now
	}
	// The time comes before the stake, so that a lease granted while we wait is renewed on time.
	if due(t.renewalDue) && stake != Nothing && !t.renewal.underWay && due(t.earliestRenewal()) {
		// A write proves only what was reported before it was sent, so a Sync goes first.
		if !t.synced.Before(t.renewalDue) {
			return Renew, now
		}
		if !t.sync.underWay && t.sync.began.Before(t.renewalDue) {
			return Sync, now
		}
	}
	if due(later(t.synced, t.sync.began).Add(t.timeout/16)) && !t.sync.underWay {
		return Sync, now
	}
	return Wait, wake
}

// patience is how long a connection may be silent.
func (t *Tracker) patience(stake Stake) time.Duration {
	if stake == Nothing {
		return t.timeout / 3
	}
	return t.timeout / 5
}
