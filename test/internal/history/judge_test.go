package history_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/lease"
	. "github.com/docent-go/docent/test/internal/history" //nolint:revive // The histories read better so.
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// timeout makes a margin of 10.
const timeout = 200

var session = Session{ID: 1, Timeout: time.Second}

// A ruling is the part of a verdict that the cases state.
type ruling struct {
	broken           []Rule
	starved, removed int
}

func rule(h *History) (r ruling) {
	v := h.Judge()
	for _, violation := range v.Violations {
		r.broken = append(r.broken, violation.Rule)
	}
	r.starved, r.removed = v.Starved, v.Removed
	return r
}

func breaks(rule Rule) ruling { return ruling{broken: []Rule{rule}} }

func TestJudgesOfLeases(t *testing.T) {
	// In a line of capacity 3, a weight of 3 is exclusive.
	sole := func(token int64, from, to Time) Attempt {
		return Attempt{Weight: 3, Token: token, Session: Session{token, timeout}, Called: 1, Granted: from, Ended: to}
	}
	some := func(weight int, from, to Time) Attempt {
		return Attempt{Weight: weight, Called: 1, Granted: from, Ended: to}
	}
	due := func(deadline Time, a Attempt) Attempt {
		a.Deadline = deadline
		return a
	}
	seen := func(at Time, a Attempt) Attempt {
		a.Seen, a.Intact = at, true
		return a
	}
	rejoined := func(a Attempt) Attempt {
		a.Intact = false
		return a
	}
	called := func(at Time, a Attempt) Attempt {
		a.Called = at
		return a
	}
	overlap := []Attempt{due(50, sole(1, 10, 200)), due(900, sole(2, 100, 300))}
	pair := []Attempt{some(1, 10, 50), called(15, some(1, 20, 30))}
	overtaken := []Attempt{seen(5, sole(1, 30, 40)), called(6, some(1, 10, 20))}

	for name, c := range map[string]struct {
		attempts []Attempt
		stalls   []Span
		lowered  []Lowering
		removed  map[int]Time
		closed   map[int64]Time
		want     ruling
	}{
		"holders in turn":            {attempts: []Attempt{sole(1, 10, 20), sole(2, 21, 30), some(1, 31, 0)}},
		"two holders":                {attempts: overlap, want: breaks(Exclusion)},
		"a holder that is not told":  {attempts: []Attempt{sole(1, 10, 0), sole(2, 20, 30)}, want: breaks(Exclusion)},
		"a reader beside a writer":   {attempts: []Attempt{some(1, 10, 30), sole(1, 20, 40)}, want: breaks(Exclusion)},
		"permits up to the limit":    {attempts: []Attempt{some(2, 10, 50), some(1, 20, 30), some(1, 31, 50)}},
		"one permit too many":        {attempts: []Attempt{some(2, 10, 50), some(1, 20, 40), some(1, 30, 50)}, want: breaks(Exclusion)},
		"over before it is recorded": {attempts: []Attempt{sole(2, 10, 30), sole(1, 20, 20)}},

		"a lowered limit ignored":         {attempts: pair, lowered: []Lowering{{1, Span{12, 25}}}, want: breaks(Exclusion)},
		"a limit lowered after the call":  {attempts: pair, lowered: []Lowering{{1, Span{16, 25}}}},
		"a limit raised before the grant": {attempts: pair, lowered: []Lowering{{1, Span{12, 19}}}},

		"stalled past the margin":     {attempts: overlap, stalls: []Span{{40, 56}, {70, 74}}, want: ruling{starved: 1}},
		"stalled within the margin":   {attempts: overlap, stalls: []Span{{60, 69}}, want: breaks(Exclusion)},
		"stalled before the deadline": {attempts: overlap, stalls: []Span{{10, 55}}, want: breaks(Exclusion)},
		"stalled after the grant":     {attempts: overlap, stalls: []Span{{95, 190}}, want: breaks(Exclusion)},
		"stalled, and a late deadline": {
			attempts: []Attempt{due(150, sole(1, 10, 200)), due(900, sole(2, 100, 300))}, stalls: []Span{{1, 300}}, want: breaks(Exclusion),
		},
		"node deleted":           {attempts: overlap, removed: map[int]Time{0: 90}, want: ruling{removed: 1}},
		"node deleted too late":  {attempts: overlap, removed: map[int]Time{0: 110}, want: breaks(Exclusion)},
		"session closed":         {attempts: overlap, closed: map[int64]Time{1: 90}, want: ruling{removed: 1}},
		"another session closed": {attempts: overlap, closed: map[int64]Time{7: 90}, want: breaks(Exclusion)},
		"one excuse for three holders": {
			attempts: append([]Attempt{sole(3, 150, 160)}, overlap...), removed: map[int]Time{1: 90},
			want: ruling{broken: []Rule{Exclusion}, removed: 1},
		},

		"a deadline at the margin":     {attempts: []Attempt{{Weight: 1, Granted: 1, Session: Session{1, timeout}, Reach: 190}}},
		"a deadline within the margin": {attempts: []Attempt{{Weight: 1, Granted: 1, Session: Session{1, timeout}, Reach: 191}}, want: breaks(Deadlines)},

		"a token that falls":   {attempts: []Attempt{sole(2, 10, 20), sole(1, 30, 40)}, want: breaks(Fencing)},
		"a token that repeats": {attempts: []Attempt{sole(2, 10, 20), sole(2, 30, 30)}, want: breaks(Fencing)},
		"no token":             {attempts: []Attempt{sole(0, 10, 20)}, want: breaks(Fencing)},
		"a reader's token":     {attempts: []Attempt{{Weight: 1, Token: 1, Granted: 10, Ended: 20}}, want: breaks(Fencing)},
		"an old token on a deleted node": {
			attempts: []Attempt{sole(2, 10, 20), sole(1, 30, 40)}, removed: map[int]Time{1: 5},
		},

		"a reader passes a writer":   {attempts: overtaken, want: breaks(Order)},
		"the writer's node was gone": {attempts: overtaken, removed: map[int]Time{0: 7}},
		"the writer had to rejoin":   {attempts: []Attempt{rejoined(overtaken[0]), overtaken[1]}},
		"they came together":         {attempts: []Attempt{seen(7, overtaken[0]), overtaken[1]}},
		"there was room for both":    {attempts: []Attempt{seen(5, some(2, 30, 40)), overtaken[1]}},
		"small passes large": {
			attempts: []Attempt{seen(3, some(2, 2, 25)), seen(5, some(2, 30, 40)), overtaken[1]}, want: breaks(Order),
		},
	} {
		t.Run(name, func(t *testing.T) {
			line := &Line{Capacity: 3, Removed: c.removed, Lowered: c.lowered}
			for id, a := range c.attempts {
				a.ID = id
				line.Attempts = append(line.Attempts, &a)
			}
			assert.Equal(t, c.want, rule(&History{Stalls: c.stalls, Closed: c.closed, Lines: []*Line{line}}))
		})
	}
}

func TestJudgeOfUpdates(t *testing.T) {
	type step struct {
		read    int64
		outcome Outcome
	}
	for name, c := range map[string]struct {
		steps []step // one after another
		want  ruling
	}{
		"counting up":               {steps: []step{{0, Applied}, {1, Applied}, {2, ReadOnly}}},
		"a stale write refused":     {steps: []step{{0, Applied}, {0, Refused}, {1, ReadOnly}}},
		"a stale write applied":     {steps: []step{{0, Applied}, {0, Applied}, {1, ReadOnly}}, want: breaks(Updates)},
		"an applied write vanishes": {steps: []step{{0, Applied}, {0, ReadOnly}}, want: breaks(Updates)},
		"a refused write appears":   {steps: []step{{0, Refused}, {1, ReadOnly}}, want: breaks(Updates)},
		"unknown, and applied":      {steps: []step{{0, Unknown}, {1, Applied}, {2, ReadOnly}}},
		"unknown, and not applied":  {steps: []step{{0, Unknown}, {0, Applied}, {1, ReadOnly}}},
		"unknown, and set back":     {steps: []step{{0, Applied}, {1, Applied}, {0, Unknown}, {1, ReadOnly}}, want: breaks(Updates)},
	} {
		t.Run(name, func(t *testing.T) {
			line := new(Line)
			for i, s := range c.steps {
				line.Updates = append(line.Updates, Update{Read: s.read, Outcome: s.outcome, Span: Span{Time(2 * i), Time(2*i + 1)}})
			}
			assert.Equal(t, c.want, rule(&History{Lines: []*Line{line}}))
		})
	}
}

type fakeLease struct {
	ctx   context.Context
	end   context.CancelCauseFunc
	token int64
}

func newLease(token int64) fakeLease {
	ctx, end := context.WithCancelCause(context.Background())
	return fakeLease{ctx, end, token}
}

func (l fakeLease) Context() context.Context { return l.ctx }
func (l fakeLease) Token() int64             { return l.token }
func (fakeLease) ValidUntil() time.Time      { return time.Now().Add(session.Timeout / 2) }

// In a bubble no time passes between events, so the verdicts on overlaps rest on their order alone.
func TestRecorderGoesByContexts(t *testing.T) {
	write := func(l *Line, token int64) (*Attempt, fakeLease) {
		a, held := l.Call("", "write", l.Capacity), newLease(token)
		l.Grant(a, held, session)
		return a, held
	}
	var h *History
	holdThroughCut := func(l *Line, client string) {
		write(l, 1)
		mend := h.CutOff(client)
		time.Sleep(session.Timeout)
		mend()
	}
	for name, c := range map[string]struct {
		play func(*Line)
		want ruling
	}{
		"told first, but slow to say so": {play: func(l *Line) {
			a, held := write(l, 1)
			held.end(lease.ErrLost)
			write(l, 2)
			l.Finish(a, true)
		}},
		"told afterwards": {want: breaks(Exclusion), play: func(l *Line) {
			a, held := write(l, 1)
			write(l, 2)
			held.end(lease.ErrLost)
			l.Finish(a, true)
		}},
		"renewed while cut off":            {want: breaks(Deadlines), play: func(l *Line) { holdThroughCut(l, "") }},
		"renewed while another is cut off": {play: func(l *Line) { holdThroughCut(l, "another") }},
		"a downgrade": {play: func(l *Line) {
			a, held := write(l, 1)
			held.end(lease.ErrReleased)
			l.Grant(l.Call("", "read", 1), newLease(0), session)
			l.Downgrade(a, newLease(0), session)
		}},
		"a writer slips into a downgrade": {want: breaks(Exclusion), play: func(l *Line) {
			a, held := write(l, 1)
			held.end(lease.ErrReleased)
			_, intruder := write(l, 2)
			intruder.end(lease.ErrReleased)
			l.Downgrade(a, newLease(0), session)
		}},
		"a write lease outlives its downgrade": {want: breaks(Exclusion), play: func(l *Line) {
			a, _ := write(l, 1)
			l.Downgrade(a, newLease(0), session)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h = New()
				c.play(h.Line("/", 3))
				h.Close()
				assert.Equal(t, c.want, rule(h))
			})
		})
	}
}
