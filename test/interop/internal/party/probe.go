package party

import (
	"context"
	"slices"
	"testing"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/zktest"
)

// A Probe is a session behind a relay, which shows without any sleeping that a contender
// has decided to wait: it has set a watch, and has not been granted.
type Probe struct {
	Session
	relay *zktest.Relay
}

// Probe returns a new session on the shared server, of the library that recipe belongs to.
func (h *Hosts) Probe(t testing.TB, recipe Recipe) *Probe {
	t.Helper()
	relay := zktest.NewRelay(t, testkit.Server(t).Addr())
	return &Probe{h.Connect(t, recipe, relay.Addr()), relay}
}

// An Arrival is a contender whose Acquire has been called.
type Arrival struct {
	Contender
	*testkit.Future[struct{}]
	probe *Probe
	spec  Spec
}

// Arrive starts a contender, and returns once it holds, has failed or waits.
// A probe follows only its latest arrival.
func (p *Probe) Arrive(t testing.TB, spec Spec) *Arrival {
	t.Helper()
	a := &Arrival{Contender: p.Open(t, spec), probe: p, spec: spec}
	a.Reconsider(t, func() {
		a.Future = testkit.Go(t, func(ctx context.Context) (struct{}, error) { return struct{}{}, a.Acquire(ctx) })
	})
	return a
}

// Reconsider calls wake, which must make the contender look at the line, and returns once
// it holds, has failed or waits anew.
func (a *Arrival) Reconsider(t testing.TB, wake func()) {
	t.Helper()
	a.probe.relay.Record()
	wake()
	testkit.Until(t, "the contender holds or waits", func() bool {
		return a.Done() || a.waits(t)
	})
}

func (a *Arrival) waits(t testing.TB) bool {
	watches := slices.ContainsFunc(a.probe.relay.Traffic().Under(a.spec.Path), func(m zktest.Message) bool {
		// A watch on the path itself is that of Docent's semaphore, which looks out for locks there.
		return m.Kind == zktest.KindReply && m.Watch && m.Code == 0 && m.Path != a.spec.Path
	})
	// Curator's semaphore sets its watch before it knows whether it has to wait, so ask the JVM.
	if watches && (a.spec.Recipe == CuratorSemaphore || a.spec.Recipe == CuratorSemaphoreMutex) {
		r := a.Contender.(Remote)
		return Remote{r.host, r.name + "?"}.Do(t, "awaits-permit", r.name)[0] == "true"
	}
	return watches
}
