package interop_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/recipes/discovery"
)

func (s *presenceSite) register(in discovery.Instance) *discovery.Registration {
	s.t.Helper()
	in.Name, in.Address, in.Registered = "api", "go.test", time.UnixMilli(1700000000123)
	reg, err := discovery.New(s.c, s.path).Register(s.ctx, in)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = reg.Close() })
	return reg
}

func discoveryByCurator(t *testing.T, s *presenceSite) {
	a := s.register(discovery.Instance{ID: "a", Port: 80, URISpec: "{scheme}://{address}:{port}/{service-type}"})
	b := s.register(discovery.Instance{ID: "b", Port: 81, SSLPort: 443, Type: discovery.DynamicSequential})
	s.register(discovery.Instance{ID: "c", Type: discovery.Static, Disabled: true})
	s.register(discovery.Instance{ID: "d", Port: 83, Type: discovery.Permanent})
	require.Equal(t, "[api]", s.ask("names", s.path))
	defer s.ask("close", s.path)
	require.Equal(t, []string{
		"a api go.test 80 null 1700000000123 DYNAMIC true http://go.test:80/dynamic",
		"b api go.test 81 443 1700000000123 DYNAMIC_SEQUENTIAL true null",
		"c api go.test null null 1700000000123 STATIC false null",
		"d api go.test 83 null 1700000000123 PERMANENT true null",
	}, strings.Split(s.ask("instances", s.path), "; "))

	s.ask("provide", s.path)
	s.await("a:80 b:81 d:83", "provided", s.path)
	require.NoError(t, s.server.Expire(s.c.SessionID()))
	require.NoError(t, a.Update(s.ctx, func(in *discovery.Instance) { in.Port = 90 }))
	s.await("a:90 b:81 d:83", "provided", s.path)
	require.NoError(t, b.Close())
	s.await("a:90 d:83", "provided", s.path)
}

func discoveryOfCurators(t *testing.T, s *presenceSite) {
	registry := discovery.New(s.c, s.path)
	service, err := registry.Watch(s.ctx, "api")
	require.NoError(t, err)
	defer service.Close()

	var want []discovery.Instance
	for i, c := range []struct {
		kind          discovery.Type
		payload, json string
	}{
		{discovery.Dynamic, "none", ""},
		{discovery.DynamicSequential, "string", `"héllo"`},
		{discovery.Static, "class", `{"@class":"PresencePeer$Details","zone":"east"}`},
		{discovery.Permanent, "map", `{"@class":"java.util.HashMap","zone":"east"}`},
		{discovery.Dynamic, "list", `["a","b"]`},
	} {
		in := discovery.Instance{
			Name: "api", ID: fmt.Sprint("j", i), Address: "java.test", Port: 80, SSLPort: 443, Type: c.kind, Disabled: i == 0,
			Registered: time.UnixMilli(1700000000123), URISpec: "{scheme}://{address}:{ssl-port}/{name}/{[}{id}{]}",
		}
		if c.json != "" {
			in.Payload = []byte(c.json)
		}
		s.ask("register", s.path, in.ID, string(c.kind), c.payload, fmt.Sprint(!in.Disabled))
		want = append(want, in)
	}
	found, err := registry.Instances(s.ctx, "api")
	require.NoError(t, err)
	require.Equal(t, want, found)
	require.NoError(t, service.Sync(s.ctx))
	require.Equal(t, want[1:], service.Available())

	uri, err := found[0].URI(nil)
	require.NoError(t, err)
	require.Contains(t, s.ask("instances", s.path), " false "+uri+";")
}

func discoveryPayloads(t *testing.T, s *presenceSite) {
	reg := s.register(discovery.Instance{ID: "a"})
	for payload, want := range map[string]string{
		``:                  "null",
		`"héllo <&>"`:       "String héllo <&>",
		`7`:                 "Integer 7",
		`12345678901`:       "Long 12345678901",
		`1.5`:               "Double 1.5",
		`true`:              "Boolean true",
		`{}`:                "LinkedHashMap {}",
		`{"a":[1,{"b":2}]}`: "LinkedHashMap {a=[1, {b=2}]}",
		`[]`:                "ArrayList []",
		`[1,2]`:             "ArrayList [1, 2]",
		`["a","b"]`:         "ArrayList [a, b]",

		`["java.lang.Long",5]`:                            "Long 5",
		`{"zone":"west","@class":"PresencePeer$Details"}`: "Details Details(west)",
	} {
		require.NoError(t, reg.Update(s.ctx, func(in *discovery.Instance) { in.Payload = []byte(payload) }))
		assert.Equal(t, want, s.ask("payload", s.path, "a"))
		if payload != "" {
			assert.JSONEq(t, payload, string(reg.Instance().Payload))
		}
	}
}
