package history

import (
	"slices"
	"sync"
	"time"
)

// cuts are the clients that cannot reach a working ensemble now, oldest first.
type cuts struct {
	mu     sync.Mutex
	active []*cut
}

type cut struct {
	clients []string
	from    Time
}

// CutOff must be called once clients have been cut off, and mend before they no longer
// are. Meanwhile it keeps reading the deadlines of live leases.
func (h *History) CutOff(clients ...string) (mend func()) {
	h.cuts.mu.Lock()
	c := &cut{clients, h.Now()}
	h.cuts.active = append(h.cuts.active, c)
	h.cuts.mu.Unlock()

	mended := make(chan struct{})
	var looking sync.WaitGroup
	looking.Go(func() {
		for {
			select {
			case <-mended:
				return
			case <-time.After(100 * time.Millisecond):
				h.look()
			}
		}
	})
	return func() {
		close(mended)
		looking.Wait()
		h.cuts.mu.Lock()
		defer h.cuts.mu.Unlock()
		h.cuts.active = slices.DeleteFunc(h.cuts.active, func(other *cut) bool { return other == c })
	}
}

func (h *History) look() {
	h.mu.Lock()
	lines := h.Lines
	h.mu.Unlock()
	for _, l := range lines {
		l.mu.Lock()
		l.sweep()
		l.mu.Unlock()
	}
}

// lastContact returns the latest time at which the client can have sent a request that
// it knows the ensemble to have heard.
func (h *History) lastContact(client string) Time {
	h.cuts.mu.Lock()
	defer h.cuts.mu.Unlock()
	for _, c := range h.cuts.active {
		if slices.Contains(c.clients, client) {
			return c.from
		}
	}
	return h.Now()
}
