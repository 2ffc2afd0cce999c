package engine_test

import (
	"fmt"
	"testing"

	"github.com/dovetail/dovetail/internal/engine"
	"github.com/dovetail/dovetail/internal/engine/enginetest"
)

func BenchmarkFamilies(b *testing.B) { benchmarkSolve(b, enginetest.Families()) }

func BenchmarkHardShapes(b *testing.B) { benchmarkSolve(b, enginetest.HardShapes()) }

func benchmarkSolve(b *testing.B, workloads []enginetest.Workload) {
	b.Helper()
	for _, workload := range workloads {
		for _, pods := range []int{100, 1000, 10_000, 150_000} {
			b.Run(fmt.Sprintf("%s/pods=%d", workload.Name, pods), func(b *testing.B) {
				snapshot := workload.Snapshot(pods, 1)
				var plan *engine.Plan
				b.ReportAllocs()
				for b.Loop() {
					plan = engine.Solve(snapshot)
				}
				if len(plan.Unplaced) > 0 {
					b.Fatalf("pods are left out: %s", plan.Unplaced[0].Reason())
				}
				b.ReportMetric(plan.Price(), "USD/h")
				b.ReportMetric(float64(len(plan.Launches)), "nodes")
			})
		}
	}
}

func BenchmarkNewCatalog(b *testing.B) {
	shapes := enginetest.Catalog().Shapes()
	b.ReportAllocs()
	for b.Loop() {
		engine.NewCatalog(shapes)
	}
}
