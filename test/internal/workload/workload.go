// Package workload keeps each recipe at work while faults are injected, and judges it by its
// own guarantees. It knows nothing of the servers or the faults, so the same workloads run on
// real servers in test/faults and on zkfake in test/whole.
package workload

import (
	"context"
	"testing"
	"time"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/queue"
)

const (
	// Timeout is the session timeout of the clients that suffer faults.
	Timeout = 2 * time.Second
	// LongTimeout outlasts every fault.
	LongTimeout = time.Minute
)

// A Stage is what a round gives a workload.
type Stage struct {
	// Clients suffer the faults. They are connected, and stay open until verify has returned.
	Clients []*framework.Client
	// Observer has a long session and no relay, so only the ensemble's own faults reach it.
	Observer *framework.Client
	// Root is a persistent, empty node for this workload alone.
	Root string
	// Seed fixes the workload's choices.
	Seed uint64
	Pace Pace
}

// A Pace is how hard the workloads work.
type Pace struct {
	Pause      time.Duration // the longest pause of a client between writes
	Think      time.Duration // the longest pause of a contender between attempts
	Throng     int           // goroutines of one client on a busy lock
	ThrongHold time.Duration // their longest hold
}

// A Workload is called before the first fault. run is called on a goroutine of its own, so it
// reports with assert, not require; its context ends once the last fault has healed.
// verify is called on the test's goroutine after run has returned.
//
// On real servers a round lasts from half a minute to a few, and shares two cores with three
// servers: keep to some tens of requests a second there, by pausing as the stage's Pace says.
type Workload func(t *testing.T, s Stage) (run, verify func(context.Context))

// All has every workload by name, except [Locks], which some faults need a handle on.
var All = map[string]Workload{
	"barrier":         barrierWorkload(barrierGate),
	"cache":           cacheWorkload(remakeNode),
	"cache-new-names": cacheWorkload(replaceNode),
	"counter":         startCounter,
	"discovery":       startDiscovery,
	"double-barrier":  barrierWorkload(barrierDouble),
	"group":           startGroup,
	"node":            startNodes,
	// Redelivery would hide a repeated put, so that is judged where there is none.
	"queue":              queueWorkload(func(deliveries int) bool { return deliveries >= 1 }),
	"queue-at-most-once": queueWorkload(func(deliveries int) bool { return deliveries <= 1 }, queue.WithAtMostOnce()),
	"shared":             startShared,
	"writes":             startWrites,
}
