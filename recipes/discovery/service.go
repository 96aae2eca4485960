package discovery

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/cache"
)

// A Service is a view of one service's instances that keeps itself up to date. During an
// outage it goes on with those that it last saw. Only [Service.Sync] does I/O.
type Service struct {
	registry *Registry
	dir      string
	cache    *cache.Cache
	filters  []func(Instance) bool

	mu        sync.Mutex
	picker    Picker
	errors    downList
	revision  uint64             // of the cache, when the next two were built
	nodes     map[string]decoded // by path
	all       []Instance         // replaced, never modified
	available []Instance
}

// decoded is what one write to a node left there.
type decoded struct {
	mzxid    int64
	instance Instance
	err      error
}

// An Option configures a [Service].
type Option func(*Service)

// WithPicker sets how [Service.Pick] chooses. The default is [RoundRobin].
func WithPicker(p Picker) Option { return func(s *Service) { s.picker = p } }

// WithFilter makes only the instances that keep accepts available. It may be given more
// than once. keep is asked when the instances change, not on each pick, so it must go by
// the instance alone.
func WithFilter(keep func(Instance) bool) Option {
	return func(s *Service) { s.filters = append(s.filters, keep) }
}

// WithDownPolicy marks an instance down, for period, once so many of its errors have been
// reported within period of the first. The defaults are Curator's: 2 errors and 30 s.
func WithDownPolicy(errors int, period time.Duration) Option {
	return func(s *Service) { s.errors.threshold, s.errors.period = errors, period }
}

// Watch returns a view of a service, which need not have instances yet. It waits, through
// any outage, until they are known. ctx bounds only that wait.
func (r *Registry) Watch(ctx context.Context, name string, opts ...Option) (*Service, error) {
	s := &Service{
		registry: r, picker: RoundRobin(),
		errors: downList{threshold: 2, period: 30 * time.Second, strikes: map[identity]strikes{}},
	}
	for _, opt := range opts {
		opt(s)
	}
	var err error
	if s.errors.threshold < 1 || s.errors.period <= 0 {
		err = fmt.Errorf("%w: a down policy needs at least one error and a positive period", zk.ErrBadArguments)
	} else if s.picker == nil {
		err = fmt.Errorf("%w: the picker is nil", zk.ErrBadArguments)
	} else {
		s.dir, _, err = r.directory(name)
	}
	if err != nil {
		return nil, r.fail("watch service", err)
	}
	if s.cache, err = cache.Start(ctx, r.client, s.dir, cache.WithDepth(1)); err != nil {
		return nil, err
	}
	return s, nil
}

// Pick chooses among the available instances, or fails with [ErrNoInstance]. Pick anew
// for each request, and tell [Service.ReportError] of those that fail.
func (s *Service) Pick() (Instance, error) {
	if err := s.cache.Err(); err != nil {
		return Instance{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refresh(); len(s.available) > 0 {
		return s.available[s.picker(s.available)].clone(), nil
	}
	err := ErrNoInstance
	if len(s.all) > 0 {
		err = fmt.Errorf("%w: all %d are down, disabled or filtered out", err, len(s.all))
	}
	return Instance{}, &framework.Error{Op: "pick", Path: s.dir, Err: err}
}

// ReportError counts a failed use of an instance; see [WithDownPolicy]. Only this view
// marks it down, and an instance that restarts has a clean slate.
func (s *Service) ReportError(in Instance) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refresh(); s.errors.note(in.identity(), time.Now()) {
		s.filter()
	}
}

// Instances returns all instances, in the order of their nodes' names.
func (s *Service) Instances() []Instance { return s.copyOf(&s.all) }

// Available returns the instances that are not disabled, down or filtered out.
func (s *Service) Available() []Instance { return s.copyOf(&s.available) }

func (s *Service) copyOf(list *[]Instance) []Instance {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refresh()
	instances := make([]Instance, len(*list))
	for i, in := range *list {
		instances[i] = in.clone()
	}
	return instances
}

// Updates yields [Service.Instances] now and after each change. A slow loop skips to the latest.
//
// The sequence ends with an error: the context's, cache.ErrClosed or framework.ErrClosed.
func (s *Service) Updates(ctx context.Context) iter.Seq2[[]Instance, error] {
	return func(yield func([]Instance, error) bool) {
		var shown uint64
		loaded := false
		for e, err := range s.cache.Events(ctx) {
			if err != nil {
				yield(nil, err)
				return
			}
			now := s.cache.Revision()
			if e.Type == cache.Loaded || loaded && e.Node.Path != s.dir && now != shown {
				if loaded, shown = true, now; !yield(s.Instances(), nil) {
					return
				}
			}
		}
	}
}

// Sync waits until the view shows all that happened before the call.
func (s *Service) Sync(ctx context.Context) error { return s.cache.Sync(ctx) }

// Close stops the view, after which Pick fails. The error is always nil.
func (s *Service) Close() error { return s.cache.Close() }

// refresh brings the lists up to date. Usually there is nothing to do.
func (s *Service) refresh() {
	revived := len(s.errors.strikes) > 0 && s.errors.sweep(time.Now())
	if revision := s.cache.Revision(); revision != s.revision {
		s.revision = revision
		s.load()
	} else if !revived {
		return
	}
	s.filter()
}

func (s *Service) load() {
	children := s.cache.Children(s.dir)
	nodes := make(map[string]decoded, len(children))
	s.all = make([]Instance, 0, len(children))
	for _, n := range children {
		d := s.nodes[n.Path]
		if d.mzxid != n.Stat.Mzxid {
			d.mzxid = n.Stat.Mzxid
			if d.instance, d.err = decode(n.Data); d.err != nil {
				s.registry.leftOut(n.Path, d.err)
			}
		}
		if nodes[n.Path] = d; d.err == nil {
			s.all = append(s.all, d.instance)
		}
	}
	s.nodes = nodes
}

func (s *Service) filter() {
	s.available = slices.DeleteFunc(slices.Clone(s.all), func(in Instance) bool {
		return in.Disabled || s.errors.down(in.identity()) ||
			slices.ContainsFunc(s.filters, func(keep func(Instance) bool) bool { return !keep(in) })
	})
}
