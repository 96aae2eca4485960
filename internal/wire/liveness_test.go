package wire

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	timeout = 4800 * time.Millisecond
	step    = 5 * time.Millisecond
)

// A world plays a liveness against a follower and its leader, a step at a time.
// The follower is as slow to report as it may be: once every T/4.
type world struct {
	liveness
	stake     stake
	roundTrip time.Duration
	offset    time.Duration // of the follower's reports

	now      time.Time
	silent   bool // nothing passes between client and follower
	cutOff   bool // nor between follower and leader
	pending  []request
	dialled  time.Time // when the attempt under way began
	touched  bool      // the follower has heard from the client since its last report
	leaderAt time.Time // when the leader last learnt of the session
	expired  bool
	sent     [expire + 1]int
}

type request struct {
	sent, vouches time.Time
	write         bool
}

var epoch = time.Unix(1e9, 0)

func newWorld(s stake, roundTrip, offset time.Duration) *world {
	w := &world{stake: s, roundTrip: roundTrip, offset: offset, now: epoch, leaderAt: epoch}
	w.connect(timeout, epoch)
	w.request(true)
	w.stake = noStake // until the create's reply
	w.run(roundTrip + step)
	w.stake = s
	return w
}

func (w *world) request(write bool) {
	w.pending = append(w.pending, request{w.now, w.vouch(w.now), write})
	w.send(w.now)
	w.touched = w.touched || !w.silent
	if write {
		w.renewing, w.renewed = true, w.now
	}
}

func (w *world) run(d time.Duration) {
	for end := w.now.Add(d); w.now.Before(end) && !w.expired; w.now = w.now.Add(step) {
		if (w.now.Sub(epoch)+w.offset)%(timeout/4) == 0 && w.touched && !w.cutOff {
			w.leaderAt, w.touched = w.now, false
		}
		w.network()
		next, _ := w.plan(w.now, w.stake)
		w.sent[next]++
		switch next {
		case ping, renew:
			w.request(next == renew)
		case hangUp:
			w.disconnect()
			w.pending = nil
		case expire:
			w.expired = true
		case rest:
		}
	}
}

func (w *world) network() {
	switch down := w.silent || w.cutOff; {
	case w.online:
		if len(w.pending) == 0 || w.silent || w.now.Sub(w.pending[0].sent) < w.roundTrip || w.cutOff && w.pending[0].write {
			return
		}
		r := w.pending[0]
		w.pending = w.pending[1:]
		if w.answer(exchange{r.sent, w.now}); r.write {
			w.renewing = false
			w.commit(exchange{r.sent, w.now}, r.vouches, w.stake)
		}
	case w.now.Sub(w.dialled) < timeout/12: // An attempt that began in the outage runs its course.
	case down:
		w.dialled = w.now
	default:
		w.leaderAt = w.now
		w.connect(timeout, w.now)
		w.request(true)
	}
}

// eachPhase runs test in worlds that have been holding for various times.
func eachPhase(test func(*world)) {
	for _, roundTrip := range []time.Duration{step, 5 * step} {
		for offset := time.Duration(0); offset < timeout/4; offset += timeout / 12 {
			for age := time.Duration(0); age < timeout; age += 19 * step {
				w := newWorld(held, roundTrip, offset)
				w.run(age)
				test(w)
			}
		}
	}
}

func TestLeasesEndBeforeTheLeaderCanExpireTheSession(t *testing.T) {
	for _, cut := range []func(*world){
		func(w *world) { w.silent = true },
		func(w *world) { w.cutOff = true }, // Pings are still answered.
	} {
		eachPhase(func(w *world) {
			cut(w)
			w.run(2 * timeout)
			require.True(t, w.expired)
			require.LessOrEqual(t, w.now.Sub(w.leaderAt), timeout-w.grace()+step)
		})
	}
}

func TestAnOutageOfAThirdIsSurvived(t *testing.T) {
	eachPhase(func(w *world) {
		w.silent = true
		w.run(timeout / 3)
		w.silent = false
		w.run(timeout)
		require.False(t, w.expired)
	})
}

func TestOnlyAStakeCostsWrites(t *testing.T) {
	for s, writes := range map[stake]int{noStake: 0, expected: 80, held: 80} {
		w := newWorld(s, step, 0)
		w.run(10 * timeout)
		assert.InDelta(t, writes, w.sent[renew], 1)
		assert.InDelta(t, 160, w.sent[renew]+w.sent[ping], 2)
		assert.Equal(t, s != noStake, w.fresh(w.now))
	}
}

func TestAPassedDeadlineStaysPassed(t *testing.T) {
	w := newWorld(held, step, 0)
	w.run(timeout)
	w.request(true)
	w.now = w.deadline() // The process was paused, and finds the reply waiting.
	w.run(step)
	assert.True(t, w.expired)
}
