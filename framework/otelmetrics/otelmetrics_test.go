package otelmetrics_test

import (
	"context"
	"log"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/framework/otelmetrics"
	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/recipes/mutex"
	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func ExampleObserver() {
	observe, err := otelmetrics.Observer(otel.GetMeterProvider())
	if err != nil {
		log.Fatal(err)
	}
	client, err := framework.New("zk1,zk2,zk3", framework.WithObserver(observe))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
}

func TestEveryKindOfEventIsCounted(t *testing.T) {
	ctx, reader := testkit.Context(t), metric.NewManualReader()
	observe, err := otelmetrics.Observer(metric.NewMeterProvider(metric.WithReader(reader)))
	require.NoError(t, err)
	c, relay := testkit.Relayed(t, framework.WithObserver(observe))
	m := mutex.New(c, testkit.Path())

	relay.DropReply(zktest.Is(zktest.OpExists))
	_, _, err = c.Exists(ctx, "/")
	require.NoError(t, err)
	require.NoError(t, lease.Do(ctx, m, func(context.Context) error {
		_, err := m.TryLock(ctx)
		assert.ErrorIs(t, err, lease.ErrBusy)
		return nil
	}))
	_, err = m.Lock(ctx)
	require.NoError(t, err)
	require.NoError(t, c.Close())

	var collected metricdata.ResourceMetrics
	require.NoError(t, reader.Collect(ctx, &collected))
	counts := map[string]int{}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, p := range data.DataPoints {
				counts[m.Name+" "+p.Attributes.Encoded(attribute.DefaultEncoder())] = int(p.Value)
			}
		case metricdata.Histogram[float64]:
			for _, p := range data.DataPoints {
				counts[m.Name+" "+p.Attributes.Encoded(attribute.DefaultEncoder())] = int(p.Count)
			}
		}
	}
	assert.Equal(t, map[string]int{
		"docent.wait.duration name=mutex,outcome=granted":  2,
		"docent.wait.duration name=mutex,outcome=busy":     1,
		"docent.hold.duration name=mutex,outcome=released": 1,
		"docent.hold.duration name=mutex,outcome=lost":     1,
		"docent.retries name=exists":                       1,
		"docent.state.changes state=connected":             1,
		"docent.state.changes state=suspended":             1,
		"docent.state.changes state=reconnected":           1,
		"docent.state.changes state=closed":                1,
	}, counts)
}
