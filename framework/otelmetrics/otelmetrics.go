// Package otelmetrics records a client's events as OpenTelemetry metrics:
//
//	docent.wait.duration   histogram, s   name, outcome: granted, busy, unavailable, cancelled or error
//	docent.hold.duration   histogram, s   name, outcome: released or lost
//	docent.retries         counter        name
//	docent.state.changes   counter        state
//
// name is the kind of lock or the operation. Paths are not attributes, since a
// service with a lock for each key would make a series for each.
package otelmetrics

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/lease"
)

// Observer returns the function to give to [framework.WithObserver]. Clients may share it.
func Observer(provider metric.MeterProvider) (func(framework.Event), error) {
	meter := provider.Meter("github.com/docent-go/docent")
	seconds := metric.WithUnit("s")
	buckets := metric.WithExplicitBucketBoundaries(.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 15, 60, 300, 3600)
	waits, waitsErr := meter.Float64Histogram("docent.wait.duration", seconds, buckets, metric.WithDescription("Time spent acquiring"))
	holds, holdsErr := meter.Float64Histogram("docent.hold.duration", seconds, buckets, metric.WithDescription("Time from a grant to its release or loss"))
	retries, retriesErr := meter.Int64Counter("docent.retries", metric.WithDescription("Operations repeated, and places in line taken again"))
	states, statesErr := meter.Int64Counter("docent.state.changes", metric.WithDescription("Changes of connection state"))
	if err := errors.Join(waitsErr, holdsErr, retriesErr, statesErr); err != nil {
		return nil, err
	}
	return func(e framework.Event) {
		ctx, name := context.Background(), attribute.String("name", e.Name)
		switch e.Kind {
		case framework.Waited:
			waits.Record(ctx, e.Duration.Seconds(), metric.WithAttributes(name, outcome(e.Err, "granted")))
		case framework.Held:
			holds.Record(ctx, e.Duration.Seconds(), metric.WithAttributes(name, outcome(e.Err, "released")))
		case framework.Retried:
			retries.Add(ctx, 1, metric.WithAttributes(name))
		case framework.StateChanged:
			states.Add(ctx, 1, metric.WithAttributes(attribute.Stringer("state", e.State)))
		}
	}, nil
}

func outcome(err error, success string) attribute.KeyValue {
	const key = attribute.Key("outcome")
	switch {
	case err == nil:
		return key.String(success)
	case errors.Is(err, lease.ErrLost):
		return key.String("lost")
	case errors.Is(err, lease.ErrBusy):
		return key.String("busy")
	case errors.Is(err, lease.ErrUnavailable):
		return key.String("unavailable")
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return key.String("cancelled")
	}
	return key.String("error")
}
