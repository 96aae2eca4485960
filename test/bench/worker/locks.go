package worker

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/mutex"
)

// A room is what a lock guards. It notices when it holds more than its limit.
type room struct{ inside atomic.Int64 }

// shortestHold gives two holders a chance to meet even where the job has no hold.
const shortestHold = 5 * time.Microsecond

// occupy spends a hold in r, which begins with a call of first.
func (t *trial) occupy(r *room, weight int, clock *sleeper, first func()) {
	if r.inside.Add(int64(weight)) > int64(t.Limit) {
		t.fail(errors.New("exclusion violated"))
	}
	first()
	t.ok(clock.sleep(t.Hold))
	for began := time.Now(); time.Since(began) < shortestHold; {
	}
	r.inside.Add(-int64(weight))
}

// turn rests, acquires, holds and releases, and returns how long the acquire took.
func (t *trial) turn(l lock, r *room, weight int, clock *sleeper) (time.Duration, bool) {
	t.ok(clock.sleep(t.Rest))
	wait, ok := t.timed(l.Lock)
	if !ok {
		return 0, false
	}
	t.occupy(r, weight, clock, func() {})
	return wait, t.ok(l.Unlock())
}

func (t *trial) newLock(s session, kind Kind, path string) lock {
	l, err := s.lock(t.ctx, kind, path, t.Limit+t.Standing)
	t.ok(err)
	return l
}

func (t *trial) child(n int) string { return fmt.Sprint(t.Path, "/", n) }

func cycle(t *trial) run {
	if t.Standing > 0 {
		for _, s := range t.connect(1) {
			for range t.Standing {
				t.ok(t.newLock(s, t.Kind, t.child(0)).Lock())
			}
		}
	}
	sessions := t.connect(t.Clients)
	if t.failed() {
		return nil
	}
	type worker struct {
		usual, write lock
		clock        sleeper
		turns        int
	}
	workers, rooms := make([]worker, t.Workers), make([]room, t.Paths)
	for i := range workers {
		w, s, path := &workers[i], sessions[i%t.Clients], t.child(i%t.Paths)
		if t.Kind == Mixed {
			w.usual, w.write = t.newLock(s, Read, path), t.newLock(s, Write, path)
		} else {
			w.usual = t.newLock(s, t.Kind, path)
		}
	}
	return func(r Request) Reply {
		return t.repeat(r.Run, func(i int) (time.Duration, bool) {
			w := &workers[i]
			if w.turns++; w.write != nil && (i+w.turns)%5 == 0 {
				return t.turn(w.write, &rooms[i%t.Paths], t.Limit, &w.clock)
			}
			return t.turn(w.usual, &rooms[i%t.Paths], 1, &w.clock)
		})
	}
}

func fresh(t *trial) run {
	sessions := t.connect(t.Clients)
	var used atomic.Int64
	return func(r Request) Reply {
		last := used.Load() + int64(t.Size)
		return t.repeat(r.Run, func(i int) (time.Duration, bool) {
			n := used.Add(1)
			if n > last {
				return 0, false
			}
			return t.turn(t.newLock(sessions[i%t.Clients], t.Kind, t.child(int(n))), new(room), 1, new(sleeper))
		})
	}
}

// A line passes one lock from worker to worker. Between runs the holder parks with the
// lock in hand, so the line is built once and is full whenever the clock runs.
type line struct {
	room           room
	parked, resume chan struct{}

	mu                 sync.Mutex
	deadline, released time.Time
	samples            []time.Duration
}

func handoff(t *trial) run {
	sessions := t.connect(t.Clients)
	l := &line{parked: make(chan struct{}, 1), resume: make(chan struct{}, 1)}
	// Joining in batches keeps thousands of listings from swamping the server at once.
	for joined, batch := 0, 1+t.Workers/100; joined < t.Workers && !t.failed(); {
		for end := min(joined+batch, t.Workers); joined < end; joined++ {
			mine := t.newLock(sessions[joined%t.Clients], t.Kind, t.Path)
			t.tasks.Go(func() { l.stand(t, mine) })
		}
		for !t.failed() {
			if n, err := sessions[0].(nodes).children(t.ctx, t.Path); !t.ok(err) || n >= joined {
				break
			}
			time.Sleep(time.Millisecond)
		}
	}
	t.await(l.parked)
	return func(r Request) Reply {
		l.mu.Lock()
		l.deadline, l.samples = time.Now().Add(r.Run), nil
		l.mu.Unlock()
		l.resume <- struct{}{}
		t.await(l.parked)
		l.mu.Lock()
		defer l.mu.Unlock()
		return Reply{Count: len(l.samples), Samples: l.samples}
	}
}

func (l *line) stand(t *trial, mine lock) {
	var clock sleeper
	for t.ok(mine.Lock()) {
		granted := time.Now()
		t.occupy(&l.room, 1, &clock, func() {
			l.mu.Lock()
			l.samples = append(l.samples, granted.Sub(l.released))
			over := granted.After(l.deadline)
			l.mu.Unlock()
			if over && !t.failed() {
				l.parked <- struct{}{}
				t.await(l.resume)
			}
		})
		if t.failed() {
			return
		}
		l.mu.Lock()
		l.released = time.Now()
		l.mu.Unlock()
		if !t.ok(mine.Unlock()) {
			return
		}
	}
}

func (t *trial) await(c <-chan struct{}) {
	select {
	case <-c:
	case <-t.ctx.Done():
	}
}

func reset(t *trial) run {
	sessions := t.connect(1)
	if t.failed() {
		return nil
	}
	l := t.newLock(sessions[0], t.Kind, t.Path)
	t.turn(l, new(room), 1, new(sleeper)) // creates the directory
	return func(r Request) Reply {
		resetAt := time.UnixMicro(r.ResetAt)
		err := l.Lock()
		for err != nil && time.Since(resetAt) < sessionTimeout { // zk.Lock leaves retrying to its caller
			err = l.Lock()
		}
		took := time.Since(resetAt)
		if t.ok(err) {
			t.ok(l.Unlock())
		}
		return Reply{Count: 1, Samples: []time.Duration{took}}
	}
}

func try(t *trial) run {
	sessions := t.connect(2)
	if t.failed() {
		return nil
	}
	t.ok(t.newLock(sessions[0], Mutex, t.Path).Lock())
	m := mutex.New(sessions[1].(docent).Client, t.Path)
	refused := func() error {
		switch _, err := m.TryLock(t.ctx); {
		case err == nil:
			return errors.New("exclusion violated")
		case errors.Is(err, lease.ErrBusy):
			return nil
		default:
			return err
		}
	}
	return func(r Request) Reply {
		return t.repeat(r.Run, func(int) (time.Duration, bool) { return t.timed(refused) })
	}
}

func idle(t *trial) run {
	return func(Request) Reply {
		defer t.disconnect()
		before := inUse()
		t.connect(t.Size)
		time.Sleep(Settle)
		return Reply{Count: t.Size, Retained: inUse() - before}
	}
}

func held(t *trial) run {
	return func(Request) Reply {
		defer t.disconnect()
		sessions, locks := t.connect(1), make([]lock, t.Size)
		before := inUse()
		for i := 0; i < t.Size && !t.failed(); i++ {
			locks[i] = t.newLock(sessions[0], t.Kind, t.child(i))
			t.ok(locks[i].Lock())
		}
		time.Sleep(Settle)
		defer runtime.KeepAlive(locks)
		return Reply{Count: t.Size, Retained: inUse() - before}
	}
}
