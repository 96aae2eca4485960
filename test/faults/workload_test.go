package faults

import (
	"context"
	"testing"

	"github.com/docent-go/docent/framework"
)

// A stage is what a round gives a workload.
type stage struct {
	// Clients suffer the faults. They are connected, and stay open until verify has returned.
	Clients []*framework.Client
	// Observer has a long session and no relay, so only the ensemble's own faults reach it.
	Observer *framework.Client
	// Root is a persistent, empty node for this workload alone. The round deletes it.
	Root string
	// Seed is the round's.
	Seed uint64
}

// A workload takes part in every round, beside the locks. Add one from a file of its own:
//
//	func init() { workloads["counter"] = startCounter }
//
// It is called before the first fault. run is called on a goroutine of its own, so it
// reports with assert, not require; its context ends once the last fault has healed.
// verify is called on the test's goroutine after run has returned.
//
// A round lasts from half a minute to a few, and shares two cores with three servers:
// keep to some tens of requests a second.
type workload func(t *testing.T, s stage) (run, verify func(context.Context))

var workloads = map[string]workload{}
