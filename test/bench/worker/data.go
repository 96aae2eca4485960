package worker

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/docent-go/docent/recipes/cache"
	"github.com/docent-go/docent/recipes/counter"
	"github.com/docent-go/docent/recipes/queue"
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

// add returns how many there now are.
func (t *tally) add(n int64) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.seen[n] {
		return 0, fmt.Errorf("%d turned up twice", n)
	}
	t.seen[n] = true
	return len(t.seen), nil
}

func (t *tally) len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.seen)
}

func count(t *trial) run {
	sessions := t.connect(1)
	if t.failed() {
		return nil
	}
	c, values := counter.NewInt64(sessions[0].(docent).Client, t.Path), tally{seen: map[int64]bool{}}
	add := func() error {
		value, err := c.Add(t.ctx, 1)
		if err == nil {
			_, err = values.add(value)
		}
		return err
	}
	return func(r Request) Reply {
		reply := t.repeat(r.Run, func(int) (time.Duration, bool) { return t.timed(add) })
		if total, err := c.Get(t.ctx); t.ok(err) && total != int64(values.len()) {
			t.fail(fmt.Errorf("the counter is %d after %d adds", total, values.len()))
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

// drain counts the items that are gone from the server, since one that has been delivered
// may still await its acknowledgement. A further session does the counting.
func drain(t *trial) run {
	return func(r Request) Reply {
		defer t.disconnect()
		sessions := t.connect(t.Clients + 1)
		if t.failed() {
			return Reply{}
		}
		ctx, stop := context.WithCancel(t.ctx)
		var consumers sync.WaitGroup
		defer consumers.Wait()
		defer stop()

		items, delivered := tally{seen: map[int64]bool{}}, make(chan struct{})
		handle := func(_ context.Context, m queue.Message) error {
			n, err := items.add(int64(binary.BigEndian.Uint64(m.Data)))
			if err == nil && n == t.Size {
				close(delivered)
			}
			return err
		}
		watch := startWatch()
		for _, s := range sessions[1:] {
			consumers.Go(func() {
				if err := queue.New(s.(docent).Client, t.Path).Consume(ctx, handle); ctx.Err() == nil {
					t.fail(err)
				}
			})
		}
		select {
		case <-delivered:
		case <-time.After(r.Run):
		case <-t.ctx.Done():
		}
		for {
			left, err := sessions[0].(nodes).children(t.ctx, t.Path)
			if !t.ok(err) || left == 0 || time.Since(watch.began) >= r.Run {
				if items.len() < t.Size-left {
					t.fail(errors.New("items went undelivered"))
				}
				return watch.stop(t.Size - left)
			}
		}
	}
}
