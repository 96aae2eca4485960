package discovery_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/recipes/cache"
	"github.com/docent-go/docent/recipes/discovery"
	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// A site is a registry of a test's own, as a provider behind a relay and a consumer see it.
type site struct {
	t                  *testing.T
	ctx                context.Context
	path               string
	c, other           *framework.Client
	relay              *zktest.Relay
	provider, consumer *discovery.Registry
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{t: t, ctx: testkit.Context(t), path: testkit.Path(), other: testkit.Client(t)}
	s.c, s.relay = testkit.Relayed(t)
	s.provider, s.consumer = discovery.New(s.c, s.path), discovery.New(s.other, s.path+"/")
	return s
}

func (s *site) register(id string, kind discovery.Type) *discovery.Registration {
	s.t.Helper()
	reg, err := s.provider.Register(s.ctx, discovery.Instance{Name: "api", ID: id, Address: "host-" + id, Port: 80, Type: kind})
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = reg.Close() })
	return reg
}

func (s *site) watch(opts ...discovery.Option) *discovery.Service {
	s.t.Helper()
	service, err := s.consumer.Watch(s.ctx, "api", opts...)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = service.Close() })
	return service
}

func (s *site) find() []discovery.Instance {
	s.t.Helper()
	instances, err := s.consumer.Instances(s.ctx, "api")
	require.NoError(s.t, err)
	return instances
}

func (s *site) picks(service *discovery.Service, n int) map[string]int {
	s.t.Helper()
	require.NoError(s.t, service.Sync(s.ctx))
	counts := map[string]int{}
	for range n {
		in, err := service.Pick()
		require.NoError(s.t, err)
		counts[in.ID]++
	}
	return counts
}

func ids(instances []discovery.Instance) string {
	var all []string
	for _, in := range instances {
		all = append(all, in.ID)
	}
	return strings.Join(all, " ")
}

func TestRegisterFindUpdateAndClose(t *testing.T) {
	s := newSite(t)
	names, err := s.consumer.Names(s.ctx)
	require.NoError(t, err)
	require.Empty(t, names)
	require.Empty(t, s.find())

	reg, err := s.provider.Register(s.ctx, discovery.Instance{Name: " api/", Address: " [fd00::1] ", Port: 80, Type: "dynamic"})
	require.NoError(t, err)
	in := reg.Instance()
	assert.Regexp(t, `^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`, in.ID)
	assert.Equal(t, "api [fd00::1]:80", in.Name+" "+in.HostPort())
	assert.WithinDuration(t, time.Now(), in.Registered, testkit.Patience)
	require.Equal(t, []discovery.Instance{in}, s.find())
	names, err = s.consumer.Names(s.ctx)
	require.NoError(t, err)
	require.Equal(t, []string{"api"}, names)

	require.NoError(t, reg.Update(s.ctx, func(in *discovery.Instance) { in.Payload = []byte(`"blue"`) }))
	require.ErrorIs(t, reg.Update(s.ctx, func(in *discovery.Instance) { in.ID = "other" }), zk.ErrBadArguments)
	found, err := s.consumer.Instance(s.ctx, "api", in.ID)
	require.NoError(t, err)
	require.JSONEq(t, `"blue"`, string(found.Payload))

	require.NoError(t, reg.Close())
	_, err = s.consumer.Instance(s.ctx, "api", in.ID)
	require.ErrorIs(t, err, discovery.ErrNoInstance)
}

func TestDefaultAddressIsReachable(t *testing.T) {
	s := newSite(t)
	reg, err := s.provider.Register(s.ctx, discovery.Instance{Name: "api"})
	if err != nil { // The machine has only loopback.
		require.ErrorContains(t, err, "needs an Address")
		return
	}
	defer reg.Close()
	require.True(t, net.ParseIP(reg.Instance().Address).IsGlobalUnicast())
}

func TestBadInstancesAreRefused(t *testing.T) {
	s := newSite(t)
	for want, spoil := range map[string]func(*discovery.Instance){
		"name is empty":     func(in *discovery.Instance) { in.Name = " " },
		"has a slash":       func(in *discovery.Instance) { in.ID = "a/b" },
		"port goes in Port": func(in *discovery.Instance) { in.Address = "host:80" },
		"out of range":      func(in *discovery.Instance) { in.SSLPort = 70000 },
		"not JSON":          func(in *discovery.Instance) { in.Payload = []byte("blue") },
		"unknown type":      func(in *discovery.Instance) { in.Type = "sticky" },
		"do not match":      func(in *discovery.Instance) { in.URISpec = "{scheme" },
	} {
		in := discovery.Instance{Name: "api", Address: "host"}
		spoil(&in)
		_, err := s.provider.Register(s.ctx, in)
		assert.ErrorIs(t, err, zk.ErrBadArguments)
		assert.ErrorContains(t, err, want)
	}
	require.Empty(t, s.find())
	_, err := s.consumer.Watch(s.ctx, "api", discovery.WithDownPolicy(0, time.Second))
	require.ErrorIs(t, err, zk.ErrBadArguments)
	_, err = discovery.New(s.c, "relative").Instances(s.ctx, "api")
	require.ErrorIs(t, err, zk.ErrInvalidPath)
}

func TestRegistrationsReturnAfterAnExpiry(t *testing.T) {
	s := newSite(t)
	a, b := s.register("a", discovery.Dynamic), s.register("b", discovery.DynamicSequential)
	s.register("c", discovery.Static)
	require.NoError(t, b.Update(s.ctx, func(in *discovery.Instance) { in.Port = 81 }))
	edited := a.Instance()
	edited.Disabled = true
	data, err := json.Marshal(edited)
	require.NoError(t, err)
	_, err = s.other.Set(s.ctx, s.path+"/api/a", data)
	require.NoError(t, err)
	testkit.Until(t, "the operator's edit is seen", func() bool { return a.Instance().Disabled })
	before := s.find()

	next, stop := iter.Pull2(s.watch().Updates(s.ctx))
	defer stop()
	await := func(want string) []discovery.Instance {
		for {
			instances, err, _ := next()
			require.NoError(t, err)
			if ids(instances) == want {
				return instances
			}
		}
	}
	await("a b c")
	s.relay.Refuse(true)
	testkit.Expire(t, s.c)
	await("c")
	testkit.Until(t, "the registration doubts itself", func() bool { return a.Err() != nil })
	s.relay.Heal()
	require.Equal(t, before, await("a b c"))
}

func TestEachReplyOfARegistrationOrQueryMayBeLost(t *testing.T) {
	s := newSite(t)
	s.register("a", discovery.Dynamic)
	for _, kind := range []discovery.Type{discovery.Dynamic, discovery.DynamicSequential, discovery.Permanent} {
		for step := range 5 {
			n := 0
			dropped := s.relay.DropReply(func(r zktest.Request) bool {
				if strings.HasPrefix(r.Path, s.path) && (!r.Watch || !strings.HasSuffix(r.Path, "/a")) {
					n++
				}
				return n > step
			})
			reg := s.register("b", kind)
			instances, err := s.provider.Instances(s.ctx, "api")
			require.NoError(t, err)
			require.Equal(t, "a b", ids(instances))
			testkit.Receive(t, dropped)
			require.NoError(t, reg.Close())
			testkit.Children(t, s.other, s.path+"/api", 1)
		}
	}
}

func TestPermanentInstanceOutlivesItsClient(t *testing.T) {
	s := newSite(t)
	s.register("a", discovery.Permanent)
	s.register("b", discovery.Dynamic)
	require.NoError(t, s.c.Close())
	testkit.Children(t, s.other, s.path+"/api", 1)
	require.Equal(t, "a", ids(s.find()))
	for range 2 {
		require.NoError(t, s.consumer.Remove(s.ctx, "api", "a"))
	}
	require.Empty(t, s.find())
}

func TestStrayNodesHideNoInstance(t *testing.T) {
	s := newSite(t)
	s.register("a", discovery.Dynamic)
	for i, data := range []string{"", "notes", "null", "{}", `{"id":"x","port":"80"}`} {
		_, err := s.other.Create(s.ctx, fmt.Sprintf("%s/api/%d", s.path, i), []byte(data))
		require.NoError(t, err)
	}
	_, err := s.other.Create(s.ctx, s.path+"/api/secret", []byte(`{"id":"x"}`), framework.NodeACL(zk.WorldACL(zk.PermAdmin)...))
	require.NoError(t, err)
	require.Equal(t, "a", ids(s.find()))
	require.Equal(t, "a", ids(s.watch().Instances()))
	_, err = s.consumer.Instance(s.ctx, "api", "1")
	require.ErrorContains(t, err, "not an instance")
}

func TestPickPassesOverTheUnavailable(t *testing.T) {
	s := newSite(t)
	service := s.watch(discovery.WithDownPolicy(2, time.Hour), discovery.WithFilter(func(in discovery.Instance) bool { return in.ID != "d" }))
	_, err := service.Pick()
	require.ErrorIs(t, err, discovery.ErrNoInstance)

	a, b, c := s.register("a", ""), s.register("b", ""), s.register("c", "")
	s.register("d", "")
	require.Equal(t, map[string]int{"a": 2, "b": 2, "c": 2}, s.picks(service, 6))
	require.NoError(t, c.Update(s.ctx, func(in *discovery.Instance) { in.Disabled = true }))
	service.ReportError(a.Instance())
	require.Equal(t, map[string]int{"a": 3, "b": 3}, s.picks(service, 6))
	service.ReportError(a.Instance())
	require.NoError(t, a.Update(s.ctx, func(in *discovery.Instance) { in.Payload = []byte("1") }))
	require.Equal(t, map[string]int{"b": 6}, s.picks(service, 6))
	require.Equal(t, "b", ids(service.Available()))
	require.Equal(t, "a b c d", ids(service.Instances()))

	service.ReportError(b.Instance())
	service.ReportError(b.Instance())
	_, err = service.Pick()
	require.ErrorIs(t, err, discovery.ErrNoInstance)
	require.ErrorContains(t, err, "all 4 are down")

	require.NoError(t, a.Update(s.ctx, func(in *discovery.Instance) { in.Registered = in.Registered.Add(time.Second) }))
	require.Equal(t, map[string]int{"a": 1}, s.picks(service, 1), "as after a restart")
	require.NoError(t, service.Close())
	_, err = service.Pick()
	require.ErrorIs(t, err, cache.ErrClosed)
}

func TestDownInstanceIsTriedAgain(t *testing.T) {
	s := newSite(t)
	a := s.register("a", "")
	service := s.watch(discovery.WithDownPolicy(1, 50*time.Millisecond), discovery.WithPicker(discovery.Sticky(discovery.Random())))
	service.ReportError(a.Instance())
	testkit.Until(t, "it is picked again", func() bool {
		_, err := service.Pick()
		return !errors.Is(err, discovery.ErrNoInstance)
	})
}

func TestPickGoesOnThroughAnOutage(t *testing.T) {
	s := newSite(t)
	s.provider, s.consumer = s.consumer, s.provider
	a := s.register("a", "")
	service := s.watch()
	s.relay.Refuse(true)
	testkit.Expire(t, s.c)
	require.NoError(t, a.Close())
	s.register("b", "")
	in, err := service.Pick()
	require.NoError(t, err)
	require.Equal(t, "a", in.ID)
	s.relay.Heal()
	require.Equal(t, map[string]int{"b": 2}, s.picks(service, 2))
}
