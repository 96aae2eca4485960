package interop_test

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/semaphore"
	"github.com/docent-go/docent/test/interop/internal/party"
	"github.com/docent-go/docent/zktest"
)

const crowdLimit = 8

// Ten clients of each side die, at least one of them holding: Curator's with their JVM,
// and Docent's with their network. Every survivor is served before, between and after.
func TestSemaphoreAdmitsExactlyItsLimitOfAMixedCrowd(t *testing.T) {
	t.Parallel()
	server, path := testkit.Server(t), testkit.Path()
	hosts, doomedHosts, doomedNetwork := party.Start(t), party.Start(t), zktest.NewTCPRelay(t, server.Addr())

	c := &crowd{t: t, random: rand.New(rand.NewPCG(1, 2)), grants: make(chan *crowdMember, 200)}
	join := func(n int, hosts *party.Hosts, recipe party.Recipe, servers string) []*crowdMember {
		for range n {
			session := hosts.Connect(t, recipe, servers)
			contender := session.Open(t, party.Spec{Recipe: recipe, Path: path, Limit: crowdLimit})
			c.members = append(c.members, &crowdMember{Contender: contender, session: session.ID(), leave: make(chan struct{}, 1)})
		}
		return slices.Clone(c.members[len(c.members)-n:])
	}
	join(90, hosts, party.Semaphore, server.Addr())
	join(90, hosts, party.CuratorSemaphore, server.Addr())
	doomedGo := join(10, hosts, party.Semaphore, doomedNetwork.Addr())
	doomedJava := join(10, doomedHosts, party.CuratorSemaphore, server.Addr())
	c.start()
	onlooker := semaphore.New(testkit.Client(t), path, crowdLimit)
	testkit.Until(t, "everyone is in line", func() bool { return len(participantData(t, onlooker.Participants)) == len(c.members) })
	c.fill()

	c.serveEveryone()
	c.kill(doomedJava, doomedHosts.KillJVM)
	c.serveEveryone()
	c.kill(doomedGo, func() { doomedNetwork.Refuse(true) })
	c.serveEveryone()
}

// A crowd keeps a semaphore full. Its holders stay until it sends them away, and it does that
// only with all permits out, so one permit too few stalls it and one too many shows at once.
type crowd struct {
	t       *testing.T
	random  *rand.Rand
	members []*crowdMember
	grants  chan *crowdMember
	inside  []*crowdMember
}

type crowdMember struct {
	party.Contender
	session int64
	leave   chan struct{}
	dead    atomic.Bool
	served  bool
}

func (c *crowd) start() {
	var running sync.WaitGroup
	c.t.Cleanup(running.Wait)
	c.random.Shuffle(len(c.members), func(i, j int) { c.members[i], c.members[j] = c.members[j], c.members[i] })
	for _, m := range c.members {
		running.Go(func() {
			var err error
			for err == nil {
				err = takeTurns(c.t.Context(), m, 1, func() error {
					c.grants <- m
					select {
					case <-m.leave:
						return nil
					case <-c.t.Context().Done():
						return c.t.Context().Err()
					}
				})
			}
			if !m.dead.Load() && c.t.Context().Err() == nil {
				assert.NoError(c.t, err)
			}
		})
	}
}

// turn sends up to three holders away, not in order of arrival, and waits for as many to enter.
func (c *crowd) turn() {
	for range min(len(c.inside), 1+c.random.IntN(3)) {
		i := c.random.IntN(len(c.inside))
		c.inside[i].leave <- struct{}{}
		c.inside = slices.Delete(c.inside, i, i+1)
	}
	c.fill()
}

func (c *crowd) fill() {
	for len(c.inside) < crowdLimit || len(c.grants) > 0 {
		if m := testkit.Receive(c.t, c.grants); !m.dead.Load() {
			c.inside, m.served = append(c.inside, m), true
		}
	}
	require.Len(c.t, c.inside, crowdLimit, "too many holders")
}

// serveEveryone goes on until each live member has had a new grant. Order is first come,
// first served within each route, so that takes few more grants than there are members.
func (c *crowd) serveEveryone() {
	for _, m := range c.members {
		m.served = false
	}
	c.until("every client is served", func() bool {
		return !slices.ContainsFunc(c.members, func(m *crowdMember) bool { return !m.served && !m.dead.Load() })
	})
}

func (c *crowd) until(what string, condition func() bool) {
	for turns := 0; !condition(); turns++ {
		require.Less(c.t, turns, 2*len(c.members), "starvation: gave up waiting until %s", what)
		c.turn()
	}
}

// kill crashes the victims once one of them holds. It then ends their sessions, in place of the timeout.
func (c *crowd) kill(victims []*crowdMember, crash func()) {
	victim := func(m *crowdMember) bool { return slices.Contains(victims, m) }
	c.until("a victim holds", func() bool { return slices.ContainsFunc(c.inside, victim) })
	for _, m := range victims {
		m.dead.Store(true)
	}
	crash()
	c.inside = slices.DeleteFunc(c.inside, victim)
	for _, m := range victims {
		require.NoError(c.t, testkit.Server(c.t).Expire(m.session))
	}
	c.fill()
}
