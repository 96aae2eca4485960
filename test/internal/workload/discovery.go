package workload

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/discovery"
)

// startDiscovery has every client register an instance and keep changing it, and half of
// them watch the service. In the end these must find each instance once, as last written.
func startDiscovery(t *testing.T, s Stage) (run, verify func(context.Context)) {
	types := []discovery.Type{discovery.Dynamic, discovery.DynamicSequential, discovery.Static}
	var registrations []*discovery.Registration
	var services []*discovery.Service
	for i, c := range s.Clients {
		registry := discovery.New(c, s.Root)
		in := discovery.Instance{Name: "api", ID: fmt.Sprintf("%02d-", i), Address: "host", Type: types[i%len(types)]}
		reg := testkit.Must(registry.Register(t.Context(), in))(t)
		t.Cleanup(func() { _ = reg.Close() })
		registrations = append(registrations, reg)
		if i%2 == 0 {
			service := testkit.Must(registry.Watch(t.Context(), "api"))(t)
			t.Cleanup(func() { _ = service.Close() })
			services = append(services, service)
		}
	}
	var last []int
	run = func(ctx context.Context) {
		last = keepSetting(ctx, t, s, func(ctx context.Context, i, _ int) error {
			return registrations[i].Update(ctx, func(in *discovery.Instance) { in.Port++ })
		})
	}
	verify = func(ctx context.Context) {
		var want []discovery.Instance
		for i, reg := range registrations {
			want = append(want, reg.Instance())
			assert.Equal(t, last[i], want[i].Port, "updates of instance %d", i)
		}
		for _, service := range services {
			reaches(ctx, t, want, "the available instances", service.Available)
		}
		for _, reg := range registrations {
			if err := reg.Close(); err != nil {
				assert.ErrorIs(t, err, lease.ErrUnavailable)
			}
		}
		for _, service := range services {
			reaches(ctx, t, []discovery.Instance{}, "instances left behind", service.Instances)
			assert.NoError(t, service.Close())
		}
	}
	return run, verify
}
