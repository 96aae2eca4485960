package cache

import (
	"container/list"
	"context"
	"fmt"
	"iter"
	"sync"

	"github.com/docent-go/docent/recipes/internal/presence"
)

// An EventType says what an [Event] reports.
type EventType uint8

const (
	// Created reports a node that the loop has not seen before.
	Created EventType = iota + 1
	// Changed reports a write to a node.
	Changed
	// Deleted reports that a node is gone. One that was deleted and made again, even
	// unseen during an outage, gives Deleted and then Created.
	Deleted
	// Loaded follows the nodes that the cache held when the loop began. It has no node.
	Loaded
)

func (t EventType) String() string {
	if t < Created || t > Loaded {
		return fmt.Sprintf("EventType(%d)", uint8(t))
	}
	return [...]string{"created", "changed", "deleted", "loaded"}[t-Created]
}

// An Event is one step in the history of a cache's contents.
type Event struct {
	Type EventType
	// Node is the node as it is now or, for Deleted, as the loop last saw it.
	Node Node
	// Old is, for Changed, the node as the loop last saw it.
	Old Node
}

// Events yields Created for each node in the cache, then Loaded, and then each change,
// so a loop that applies them in order keeps an exact copy. A parent is created before
// its children and deleted after them.
//
// A slow loop delays nobody. The changes that it has yet to see are merged, so at most
// two wait for each path, and none for a node that came and went in the meantime.
//
// The sequence ends with an error: the context's, or that of [Cache.Err].
func (c *Cache) Events(ctx context.Context) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		f, present := c.tree.subscribe()
		defer c.tree.unsubscribe(f)
		deliver := func(e Event) bool {
			if err := ctx.Err(); err != nil {
				yield(Event{}, c.fail(err))
				return false
			}
			return yield(e, nil)
		}
		for n := range sorted(present) {
			if !deliver(Event{Type: Created, Node: n}) {
				return
			}
		}
		for e := (Event{Type: Loaded}); deliver(e); {
			var err error
			if e, err = c.next(ctx, f); err != nil {
				yield(Event{}, err)
				return
			}
		}
	}
}

// next waits for an event. Those of a cache that has stopped come before its error.
func (c *Cache) next(ctx context.Context, f *feed) (Event, error) {
	for {
		stopped := c.Err()
		if ch, ok := f.pop(); ok {
			return ch.event(), nil
		} else if stopped != nil {
			return Event{}, stopped
		}
		select {
		case <-f.ready:
		case <-c.done:
		case <-ctx.Done():
			return Event{}, c.fail(ctx.Err())
		}
	}
}

// subscribe returns the present nodes, and a feed of the changes to them.
func (t *tree) subscribe() (*feed, []*Node) {
	f := &feed{open: map[string]*list.Element{}, ready: make(chan struct{}, 1)}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.feeds[f] = struct{}{}
	return f, t.nodes()
}

func (t *tree) unsubscribe(f *feed) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.feeds, f)
}

// A change takes a path from one node to another. Either may be nil.
type change struct{ from, to *Node }

func (ch change) event() Event {
	switch {
	case ch.from == nil:
		return Event{Type: Created, Node: ch.to.clone()}
	case ch.to == nil:
		return Event{Type: Deleted, Node: ch.from.clone()}
	}
	return Event{Changed, ch.to.clone(), ch.from.clone()}
}

// A feed holds the changes that one loop has yet to see.
type feed struct {
	ready chan struct{}

	mu    sync.Mutex
	queue list.List                // of change
	open  map[string]*list.Element // by path, the queued change that leaves a node there
}

func (f *feed) push(ch change) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if ch.from != nil {
		if earlier := f.open[ch.from.Path]; earlier != nil {
			path := ch.from.Path
			ch.from = earlier.Value.(change).from
			if ch.to != nil {
				earlier.Value = ch
				return
			}
			// A deletion goes to the back, behind those of the node's children.
			f.queue.Remove(earlier)
			delete(f.open, path)
		}
	}
	if ch.to != nil {
		f.open[ch.to.Path] = f.queue.PushBack(ch)
	} else if ch.from != nil {
		f.queue.PushBack(ch)
	}
	presence.Signal(f.ready)
}

func (f *feed) pop() (ch change, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.queue.Len() == 0 {
		return ch, false
	}
	if ch = f.queue.Remove(f.queue.Front()).(change); ch.to != nil {
		delete(f.open, ch.to.Path)
	}
	return ch, true
}
