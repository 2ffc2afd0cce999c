package controller

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/dovetail/dovetail/internal/controller/options"
)

const (
	// leastThreads lets a small CPU request burst.
	leastThreads = 4
	// The heap may double between collections until that takes ampleGarbage bytes,
	// and may always grow by leastGCPercent.
	ampleGarbage, leastGCPercent = 48 << 20, 35
)

// tuneRuntime fits Go to the container. Without a CPU limit it would keep
// threads, and memory for each, for every core of a large node.
func tuneRuntime(o *options.Options) {
	if !o.EnableProfiling {
		runtime.MemProfileRate = 0
	}
	if o.MemoryLimit > 0 {
		debug.SetMemoryLimit(o.MemoryLimit / 10 * 9)
	}
	if os.Getenv("GOGC") == "" {
		paceCollections(100)
	}
	if threads := threadsFor(o.CPURequests); os.Getenv("GOMAXPROCS") == "" && threads < runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(threads)
	}
}

func threadsFor(millicores int64) int { return max(int((millicores+999)/1000), leastThreads) }

// paceCollections keeps a large cluster's caches, which hardly change, from
// being matched by as much garbage. It looks again after each collection.
func paceCollections(current int) {
	percent := gcPercentFor(liveHeap())
	if percent != current {
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*int), paceCollections, percent)
}

func gcPercentFor(live int64) int {
	return int(min(max(100*ampleGarbage/max(live, 1), leastGCPercent), 100))
}

// liveHeap is in bytes, as of the last collection.
func liveHeap() int64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
