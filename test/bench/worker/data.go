package worker

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/docent-go/docent/recipes/cache"
	"github.com/docent-go/docent/recipes/counter"
)

// plain reads or writes a node that exists.
func plain(t *trial) run {
	sessions, payload := t.connect(t.Clients), make([]byte, PayloadSize)
	return func(r Request) Reply {
		return t.repeat(r.Run, func(i int) (time.Duration, bool) {
			s := sessions[i%t.Clients].(nodes)
			if t.Shape == Set {
				return t.timed(func() error { return s.set(t.ctx, t.Path, payload) })
			}
			return t.timed(func() error { return s.get(t.ctx, t.Path) })
		})
	}
}

// A tally holds numbers, each of which should turn up only once.
type tally struct {
	mu   sync.Mutex
	seen map[int64]bool
}

func (t *tally) add(n int64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.seen[n] {
		return fmt.Errorf("%d turned up twice", n)
	}
	t.seen[n] = true
	return nil
}

func count(t *trial) run {
	sessions := t.connect(1)
	if t.failed() {
		return nil
	}
	c, values := counter.NewInt64(sessions[0].(docent).Client, t.Path), tally{seen: map[int64]bool{}}
	add := func() error {
		value, err := c.Add(t.ctx, 1)
		if err != nil {
			return err
		}
		return values.add(value)
	}
	return func(r Request) Reply {
		reply := t.repeat(r.Run, func(int) (time.Duration, bool) { return t.timed(add) })
		if total, err := c.Get(t.ctx); t.ok(err) && total != int64(len(values.seen)) {
			t.fail(fmt.Errorf("the counter is %d after %d adds", total, len(values.seen)))
		}
		return reply
	}
}

// load has a new session for each run, which has none of the last run's watches.
func load(t *trial) run {
	return func(Request) Reply {
		defer t.disconnect()
		sessions := t.connect(1)
		if t.failed() {
			return Reply{}
		}
		before, watch := inUse(), startWatch()
		c, err := cache.Start(t.ctx, sessions[0].(docent).Client, t.Path)
		if !t.ok(err) {
			return Reply{}
		}
		defer c.Close()
		reply := watch.stop(c.Len())
		if reply.Retained = inUse() - before; reply.Count != t.Size {
			t.fail(fmt.Errorf("the cache has %d of %d nodes", reply.Count, t.Size))
		}
		return reply
	}
}

func drain(t *trial) run { t.fail(errors.New("todo")); return nil }
