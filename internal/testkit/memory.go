package testkit

import "runtime"

// Heap returns the size of all live objects. A test that calls it must not be parallel.
func Heap() int { return int(memStats().HeapAlloc) }

// Memory is like Heap, and adds the goroutines' stacks.
func Memory() int {
	stats := memStats()
	return int(stats.HeapAlloc + stats.StackInuse)
}

func memStats() *runtime.MemStats {
	runtime.GC()
	runtime.GC() // The first only moves what is in a sync.Pool.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return &stats
}
