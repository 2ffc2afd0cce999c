package controller

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/dovetail/dovetail/internal/controller/options"
)

// leastThreads lets a small CPU request burst.
const leastThreads = 4

// tuneRuntime fits Go to the container. Without a CPU limit it would keep
// threads, and memory for each, for every core of a large node.
func tuneRuntime(o *options.Options) {
	if !o.EnableProfiling {
		runtime.MemProfileRate = 0
	}
	if o.MemoryLimit > 0 {
		debug.SetMemoryLimit(o.MemoryLimit / 10 * 9)
	}
	if threads := threadsFor(o.CPURequests); os.Getenv("GOMAXPROCS") == "" && threads < runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(threads)
	}
}

func threadsFor(millicores int64) int { return max(int((millicores+999)/1000), leastThreads) }
