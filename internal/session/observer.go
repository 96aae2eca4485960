package session

import "time"

// An ObservationKind says what an Observation reports. Package framework documents them.
type ObservationKind uint8

// The kinds of observation.
const (
	Waited ObservationKind = iota + 1
	Held
	Retried
	StateChanged
)

// An Observation is one thing that a client did or suffered.
type Observation struct {
	Kind     ObservationKind
	Name     string // the recipe or the operation
	Path     string
	Duration time.Duration
	Err      error
	State    State
}

// observerBacklog is how far the user's function may fall behind before it misses observations.
const observerBacklog = 4096

// An observer calls the user's function on a goroutine of its own, so that it can
// never hold up a lease.
type observer struct {
	queue      chan Observation
	quit, done chan struct{}
}

func (o *observer) start(observe func(Observation)) {
	if observe == nil {
		return
	}
	o.queue, o.quit, o.done = make(chan Observation, observerBacklog), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(o.done)
		for {
			select {
			case next := <-o.queue:
				observe(next)
			case <-o.quit:
				for range len(o.queue) {
					observe(<-o.queue)
				}
				return
			}
		}
	}()
}

func (o *observer) stop() {
	if o.queue != nil {
		close(o.quit)
		<-o.done
	}
}

// Observe reports o to the user's observer, if there is one. It never blocks.
func (p *Pool) Observe(o Observation) {
	select {
	case p.observer.queue <- o:
	default:
	}
}
