package workload

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/election"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/recipes/rwlock"
	"github.com/docent-go/docent/recipes/semaphore"
	"github.com/docent-go/docent/test/internal/dice"
	"github.com/docent-go/docent/test/internal/history"
)

// A recipe is a kind of lock, with its leases as weights within a capacity.
type recipe struct {
	name         string
	capacity     int
	subdirectory string
	// choose returns the name and weight of a random claim.
	choose func(dice.Dice) (string, int)
	// open returns a lock for a claim of that weight, whose nodes will hold id.
	open func(c *framework.Client, path, id string, weight int) lease.Locker
}

const (
	permits = 3
	writer  = 1000 // outweighs any number of readers
)

var recipes = []*recipe{
	{
		name: "mutex", capacity: 1,
		choose: func(dice.Dice) (string, int) { return "mutex", 1 },
		open: func(c *framework.Client, path, id string, _ int) lease.Locker {
			return mutex.New(c, path, mutex.WithData([]byte(id)))
		},
	},
	{
		name: "rwlock", capacity: writer,
		choose: func(d dice.Dice) (string, int) {
			if d.Percent(50) {
				return "write", writer
			}
			return "read", 1
		},
		open: func(c *framework.Client, path, id string, weight int) lease.Locker {
			rw := rwlock.New(c, path, rwlock.WithData([]byte(id)))
			if weight == writer {
				return rw
			}
			return rw.RLocker()
		},
	},
	{
		name: "semaphore", capacity: permits, subdirectory: "/leases",
		choose: func(d dice.Dice) (string, int) { return "semaphore", dice.Pick(d, []int{1, 1, 2, permits}) },
		open: func(c *framework.Client, path, id string, weight int) lease.Locker {
			return semaphore.New(c, path, permits, semaphore.WithData([]byte(id))).Locker(weight)
		},
	},
	{
		name: "election", capacity: 1,
		choose: func(dice.Dice) (string, int) { return "election", 1 },
		open: func(c *framework.Client, path, id string, _ int) lease.Locker {
			return candidate{election.New(c, path, id)}
		},
	},
}

// A candidate is an election as a Locker. Elections have no try, so both methods wait.
type candidate struct{ *election.Election }

func (c candidate) Lock(ctx context.Context) (*lease.Lease, error)    { return c.Campaign(ctx) }
func (c candidate) TryLock(ctx context.Context) (*lease.Lease, error) { return c.Campaign(ctx) }

// A habit is how a contender behaves.
type habit struct {
	think, hold time.Duration // the longest of each
	// thorough is the percentage of turns with the steps that cost round trips: a look
	// at the line before joining it, and a guarded write.
	thorough int
}

// A contender is one goroutine that takes one lock again and again.
type contender struct {
	habit
	locks *Locks
	lane  *lane
	site  site
	dice  dice.Dice
}

// run works while faulty lasts. patient bounds the waits that nothing else does, so its
// end means that a waiter was never served.
func (c *contender) run(faulty, patient context.Context) {
	for c.dice.Percent(40) && faulty.Err() == nil || testkit.Rest(faulty, c.dice.UpTo(c.think)) {
		c.take(faulty, patient, c.dice.Fork())
	}
	c.take(faulty, patient, c.dice.Fork())
}

// impatient returns a context that now and then ends: at once, within a round trip or
// two, or well into a wait. Once the faults have stopped it does not.
func impatient(faulty, ctx context.Context, d dice.Dice) (context.Context, context.CancelFunc) {
	if d.Percent(80) || faulty.Err() != nil {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, d.UpTo(dice.Pick(d, []time.Duration{0, time.Millisecond, 10 * time.Millisecond, Timeout})))
}

func (c *contender) take(faulty, patient context.Context, d dice.Dice) {
	l, client := c.lane, c.site.client
	// Reading a node shows, whatever the recipes believe, that its attempt came before this one.
	if d.Percent(c.thorough) {
		if _, id, found := l.sample(faulty, client, newest); found {
			l.See(id)
		}
	}
	name, weight := l.recipe.choose(d)
	session := client.SessionID()
	a := l.Call(c.site.name, name, weight)
	lock := l.recipe.open(client, l.Path, strconv.Itoa(a.ID), weight)

	acquire, allowed := lock.Lock, []error{context.DeadlineExceeded}
	if d.Percent(15) && faulty.Err() == nil {
		acquire, allowed = lock.TryLock, append(allowed, lease.ErrBusy, lease.ErrUnavailable)
	}
	ctx, cancel := impatient(faulty, patient, d)
	held, err := acquire(ctx)
	cancel()
	if err != nil {
		l.Fail(a, err)
		c.expect(patient, a, err, allowed...)
		return
	}
	l.Grant(a, held, SessionOf(client))
	c.locks.grants.Add(1)
	c.work(faulty, patient, held, d)

	if rw, ok := lock.(*rwlock.RWLock); ok && d.Percent(50) {
		ctx, cancel := impatient(faulty, patient, d)
		read, err := rw.Downgrade(ctx, held)
		cancel()
		if err == nil {
			write := a
			a, held = l.Downgrade(write, read, SessionOf(client)), read
			l.Finish(write, client.SessionID() == session)
			c.work(faulty, patient, held, d)
		}
		c.expect(patient, a, err, context.DeadlineExceeded, lease.ErrLost)
	}

	ctx, cancel = impatient(faulty, patient, d)
	defer cancel()
	c.expect(patient, a, held.Release(ctx), lease.ErrLost)
	l.Finish(a, session != 0 && client.SessionID() == session)
}

// expect fails the test for an error that the call had no right to.
func (c *contender) expect(patient context.Context, a *history.Attempt, err error, allowed ...error) {
	if err == nil {
		return
	}
	for _, reason := range allowed {
		if errors.Is(err, reason) && patient.Err() == nil {
			return
		}
	}
	if patient.Err() != nil {
		c.locks.t.Errorf("#%d of %s was not served after the faults had stopped: %v", a.ID, a.Client, err)
	} else {
		c.locks.t.Errorf("#%d of %s failed: %v", a.ID, a.Client, err)
	}
}

// work holds a lease for a while. An exclusive holder updates the stores, and goes
// through with that even if its lease has ended meanwhile.
func (c *contender) work(faulty, patient context.Context, held *lease.Lease, d dice.Dice) {
	l, client := c.lane, c.site.client
	if token := held.Token(); token != 0 {
		from, read := c.locks.history.Now(), l.store.read(token)
		defer func() { l.Update(tokenStore, from, read, l.store.write(token, read+1)) }()
		if d.Percent(c.thorough) {
			if read, err := ReadNumber(held.Context(), client, l.counter); err == nil {
				defer func() {
					ctx, cancel := impatient(faulty, patient, d)
					defer cancel()
					l.Update(guardedStore, from, read, WriteGuarded(ctx, client, held, l.counter, read+1))
				}()
			}
		}
	}
	if c.hold > 0 && d.Percent(70) {
		select {
		case <-time.After(d.UpTo(c.hold)):
		case <-held.Context().Done():
		case <-faulty.Done():
		}
	}
}
