// Package whole runs each recipe whole, with real clients, on a zkfake ensemble under
// testing/synctest while seeded random faults overlap. The workloads and their judges are
// those that test/faults runs on real servers. It consists of tests.
//
//	go test ./test/whole -run TestRecipes/queue/ -rounds=100 -seed=7
//
// A seed fixes the latencies' range, each track's faults and each workload's choices. It does
// not fix how goroutines interleave, nor the clients' own random choices, so a failure may take
// many runs of its seed to come back: add -count.
package whole
