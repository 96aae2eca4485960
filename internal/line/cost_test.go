package line_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/semaphore"
	"github.com/docent-go/docent/zktest"
)

// Holding back every reply from the create's on shows what was sent without waiting for one;
// holding back every later request shows that the grant needed no more.
func TestAnUncontendedLockTakesOneRoundTrip(t *testing.T) {
	eachRecipe(t, func(s scene) {
		_, err := s.onlooker.Create(s.Context(), s.dir, nil, framework.PersistentParents())
		require.NoError(s, err)
		c, relay := testkit.Relayed(s)
		relay.Record()
		created, answer := relay.HoldReply(s.nth(0))
		waiter := s.ask(c)
		testkit.Receive(s, created)
		testkit.Until(s, "the listing follows", func() bool { return relay.Traffic().Under(s.dir).Count() == 2 })
		_, pass := relay.HoldRequest(func(zktest.Request) bool { return true })
		defer pass()
		session := c.SessionID()
		answer()
		waiter.Must(s)
		assert.Equal(s, framework.Connected, c.State())
		assert.Equal(s, session, c.SessionID())
	})
}

func TestAHandOverTakesNoRead(t *testing.T) {
	t.Parallel()
	for _, r := range recipes[:3] {
		s := newScene(t, r)
		c, relay := testkit.Relayed(t)
		first := s.hold(s.onlooker)
		second, third := s.join(testkit.Client(t), 2), s.join(c, 3)
		s.release(first)
		held := second.Must(t)
		s.settle(c)
		relay.Record()
		s.release(held)
		third.Must(t)
		traffic := relay.Traffic().Under(s.path)
		assert.Len(t, traffic.Events(), 1, traffic)
		assert.Empty(t, traffic.Requests())
	}
}

func TestGoroutinesOfOneClientHandOverWithoutTheServer(t *testing.T) {
	eachRecipe(t, func(s scene) {
		c, relay := testkit.Relayed(s)
		held := s.hold(c)
		waiter := s.join(c, 2)
		s.settle(c)
		_, pass := relay.HoldRequest(s.nth(0))
		defer pass()
		require.NoError(s, held.Release(cancelled()))
		waiter.Must(s)
		s.line(2)
		assert.Equal(s, framework.Connected, c.State())
	})
}

// ownWatches counts the connections that have read the node that they created.
func ownWatches(traffic zktest.Traffic) int {
	created, watching := map[int]string{}, map[int]bool{}
	for _, m := range traffic.Requests(zktest.OpCreate, zktest.OpGetData) {
		if m.Write {
			created[m.Conn] = m.Path
		} else if strings.HasPrefix(m.Path, created[m.Conn]) {
			watching[m.Conn] = true
		}
	}
	return len(watching)
}

func TestWorkPerReleaseDoesNotGrowWithTheLine(t *testing.T) {
	const releases = 8
	relay := zktest.NewRelay(t, testkit.Server(t).Addr())
	clients := make([]*framework.Client, 501)
	for i := range clients {
		clients[i] = testkit.Connect(t, relay.Addr(), framework.WithSessionTimeout(time.Minute))
	}
	cost := func(r recipe, waiting int) (requests, events int) {
		s := newScene(t, r)
		relay.Record()
		held := s.hold(clients[0])
		ctx, leave := context.WithCancel(testkit.Context(t))
		defer leave()
		var waiters []*testkit.Future[*lease.Lease]
		for i, c := range clients[1 : waiting+1] {
			waiters = append(waiters, testkit.Go(t, func(context.Context) (*lease.Lease, error) { return r.open(c, s.path)(ctx) }))
			if i < 20 { // The order of the rest does not matter.
				s.line(i + 2)
			}
		}
		s.line(waiting + 1)
		testkit.Until(t, "all watch their own nodes", func() bool { return ownWatches(relay.Traffic().Under(s.dir)) > waiting })
		s.settle(clients[:waiting+1]...)
		relay.Record()
		for _, next := range waiters[:releases] {
			s.release(held)
			held = next.Must(t)
			s.settle(clients[:21]...)
		}
		traffic := relay.Traffic().Under(s.path)
		return traffic.Count(), len(traffic.Events())
	}
	permit := recipe{"semaphore", "/leases", 1, func(c *framework.Client, path string) lockFunc { return semaphore.New(c, path, 1).Lock }}
	for _, r := range append(recipes[:3:3], permit) {
		requests, events := cost(r, 20)
		moreRequests, moreEvents := cost(r, 500)
		t.Logf("%s: %d requests and %d events for %d releases", r.name, requests, events, releases)
		assert.Equal(t, requests, moreRequests, r.name)
		assert.Equal(t, events, moreEvents, r.name)
	}
}
